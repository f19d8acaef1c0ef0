"""Open anything that rankprior saved."""

from typing import Any

from rankprior.catalogue.result import load_prior
from rankprior.choice.result import FORMAT as CHOICE_FORMAT
from rankprior.choice.result import load_choice
from rankprior.io.atomic import PathLike
from rankprior.storage import HDF5_MARK, PARQUET_MARK, read_bytes, read_json


def load(path_or_name: PathLike) -> Any:
    """Return what was saved at a path. Loading runs no code from the file and needs no PyMC."""
    opening = read_bytes(path_or_name, len(HDF5_MARK))
    if opening == PARQUET_MARK:
        from rankprior.ranking.storage import load_posterior

        return load_posterior(path_or_name)
    if opening != HDF5_MARK:
        document = read_json(path_or_name)
        decode = load_choice if document.get("format") == CHOICE_FORMAT else load_prior
        return decode(path_or_name, document)
    from rankprior.raters.result import load_raters

    return load_raters(path_or_name)
