"""Open anything that rankprior saved."""

from rankprior.catalogue.prior.result import PriorFit, load_prior
from rankprior.catalogue.prior.value import Prior
from rankprior.inference.storage import read_json
from rankprior.tables.atomic import PathLike


def load(path_or_name: PathLike) -> Prior | PriorFit:
    """Return what was saved at a path. Loading runs no code from the file and needs no PyMC."""
    return load_prior(path_or_name, read_json(path_or_name))
