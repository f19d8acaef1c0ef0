"""Learn a prior from a catalogue."""

import logging
from typing import TYPE_CHECKING, Any, Literal, Unpack

import numpy as np

from rankprior.arrays import Seed
from rankprior.catalogue.result import INDISTINGUISHABLE, PriorFit
from rankprior.counts.catalogue import Catalogue
from rankprior.counts.reading.options import GroupOptions, PriorOptions
from rankprior.counts.reading.read import Expected, read_expecting
from rankprior.errors import InputError, require_choice
from rankprior.io.options import given_options, split_list
from rankprior.io.sources import Source

if TYPE_CHECKING:
    from rankprior.inference.fitting import Method
    from rankprior.inference.hyperpriors import Hyperpriors

log = logging.getLogger(__name__)

type Family = Literal["auto", "mixture", "dirichlet"]


def fit_prior(
    source: Source,
    method: "Method" = "auto",
    seed: Seed = 0,
    *,
    family: Family = "auto",
    hyperpriors: "Hyperpriors | None" = None,
    nodes: int | None = None,
    subsample: bool = True,
    **options: Unpack[PriorOptions],
) -> PriorFit:
    """Fit the hierarchical prior of a catalogue with PyMC.

    Parameters
    ----------
    source
        A path, a data frame or a `Catalogue`.
    method
        `"auto"` tries importance sampling and falls through to NUTS; `"importance"` and
        `"nuts"` use only that.
    seed
        Fixes every random choice.
    family
        `"dirichlet"` is the textbook prior, a Beta for two levels. `"mixture"` lets a hidden
        quality tilt it. `"auto"` takes the Beta for two levels and the mixture for more.
    hyperpriors
        By name: text such as `"HalfNormal(sigma=1)"`, a PyMC `.dist()`, or a fixed value.
    nodes
        The size of the mixture's grid. By default 41, or more where the data can resolve it.
    subsample
        Whether a catalogue with very many distinct rows may be fitted to a balanced sample.
    **options
        `group`, `covariates` and `by_count`, and those of `read_ratings`.

    Raises
    ------
    ConvergenceError
        If no sampler converged.
    """
    require_choice("family", family, ("auto", "mixture", "dirichlet"))
    catalogue, grouping = read_for_fit(source, options, remote=True)
    return learn(catalogue, grouping, seed, method, family, hyperpriors, nodes, subsample)


def learn(
    catalogue: Catalogue,
    grouping: GroupOptions,
    seed: Seed,
    method: "Method" = "auto",
    family: Family = "auto",
    hyperpriors: "Hyperpriors | None" = None,
    nodes: int | None = None,
    subsample: bool = True,
) -> PriorFit:
    if not catalogue.counts.any():
        raise InputError("There are no ratings to learn a prior from. Rank with a saved prior.")

    from rankprior.catalogue.learner import Learner

    mixture = family == "mixture" or (family == "auto" and len(catalogue.scale) > 2)
    learner = Learner(catalogue, mixture, nodes, subsample, np.random.default_rng(seed))
    fit = (
        learner.grouped(grouping, hyperpriors, method)
        if grouping
        else learner.plain(hyperpriors, method)
    )
    log.info("%s", fit.description)
    if not fit.distinguishable:
        log.warning(INDISTINGUISHABLE)
    return fit


def read_for_fit(
    source: Source, options: PriorOptions, remote: bool = False
) -> tuple[Catalogue, GroupOptions]:
    """Read a catalogue, and return the options that are about the prior instead."""
    reading, grouping = split_options(options)
    columns = [
        name for kind in ("group", "covariates") for name in split_list(grouping.get(kind, ()))
    ]
    return read_expecting(source, Expected(remote=columns if remote else None), reading), grouping


def split_options(options: PriorOptions) -> tuple[Any, Any]:
    """Return the options for reading, and those for grouping if any of them asks for it."""
    reading = given_options(options, PriorOptions)
    grouping = {name: reading.pop(name) for name in GroupOptions.__annotations__ if name in reading}
    asked = any(grouping.get(name) for name in ("group", "covariates", "by_count"))
    return reading, grouping if asked else {}
