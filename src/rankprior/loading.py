"""Open anything that rankprior saved."""

from typing import Any

from rankprior.catalogue.prior import Prior
from rankprior.catalogue.result import load_prior
from rankprior.choice.result import FORMAT as CHOICE_FORMAT
from rankprior.choice.result import load_choice
from rankprior.io.atomic import PathLike
from rankprior.storage import HDF5_MARK, PARQUET_MARK, read_bytes, read_json


def load(path_or_name: PathLike) -> Any:
    """Open what rankprior saved. Loading runs no code from the file and needs no PyMC.

    Parameters
    ----------
    path_or_name
        A saved file, or the name of a shipped model, such as `"reference_stars"`.

    Returns
    -------
    Prior, PriorFit, Posterior, RaterFit, SplitFit or ChoiceFit
        Whichever was saved.

    Examples
    --------
    >>> import rankprior as rp
    >>> rp.load("reference_stars").scale.levels
    (1.0, 2.0, 3.0, 4.0, 5.0)
    """
    opening = read_bytes(path_or_name, len(HDF5_MARK))
    if opening == PARQUET_MARK:
        from rankprior.ranking.posterior import posterior_of
        from rankprior.ranking.storage import load_posterior

        return posterior_of(*load_posterior(path_or_name, Prior.from_dict))
    if opening != HDF5_MARK:
        document = read_json(path_or_name)
        decode = load_choice if document.get("format") == CHOICE_FORMAT else load_prior
        return decode(path_or_name, document)
    from rankprior.raters.split import load_raters

    return load_raters(path_or_name)
