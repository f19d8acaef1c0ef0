"""Learn a prior from a catalogue."""

import logging
from dataclasses import fields
from typing import TYPE_CHECKING, Any, Literal, Unpack

import numpy as np

from rankprior.arrays import Seed
from rankprior.catalogue.groups.design import GroupedDesign
from rankprior.catalogue.groups.options import grouping_among, read_for_fit
from rankprior.catalogue.result import INDISTINGUISHABLE, PriorFit
from rankprior.counts.catalogue import Catalogue
from rankprior.counts.reading.options import GroupOptions, PriorOptions
from rankprior.counts.reading.remote import RemoteCatalogue
from rankprior.errors import InputError, require_choice
from rankprior.inference.diagnostics import METHODS
from rankprior.inference.importing import import_pymc
from rankprior.io.sources import Source
from rankprior.signatures import with_options

if TYPE_CHECKING:
    import pymc as pm

    from rankprior.catalogue.learner import Learner
    from rankprior.inference.fitting import Method
    from rankprior.inference.hyperpriors import Hyperpriors

log = logging.getLogger(__name__)

type Family = Literal["auto", "mixture", "dirichlet"]


@with_options
def fit_prior(
    source: Source,
    method: "Method" = "auto",
    seed: Seed = 0,
    *,
    model: "pm.Model | None" = None,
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
        `"nuts"` use only that. With groups or covariates, the first two mean expectation
        propagation.
    seed
        Fixes every random choice.
    model
        A model from `prior_model` for the same source, which you may have changed. If more than
        its hyperpriors differ, NUTS samples it.
    family
        `"dirichlet"` is the textbook prior, a Beta for two levels. `"mixture"` lets a hidden
        quality tilt it. `"auto"` takes the Beta for two levels and the mixture for more.
    hyperpriors
        By name: text such as `"HalfNormal(sigma=1)"`, a PyMC `.dist()`, or a fixed value.
    nodes
        How many quadrature nodes quality gets. By default 41, or with groups 7 for each item,
        and more where the data need them.
    subsample
        Whether a very large catalogue's hyperparameters may be fitted to a balanced sample.
    **options
        `group`, `covariates` and `by_count`, and those of `read_ratings`.

    Returns
    -------
    PriorFit
        The `prior` to rank with, and its `diagnostics`, `idata` and `model`.

    Raises
    ------
    ConvergenceError
        If no sampler converged.

    Examples
    --------
    >>> import rankprior as rp
    >>> fit = rp.fit_prior("examples/thermoses.csv")
    >>> round(fit.prior.mean, 1), fit.diagnostics.converged
    (4.6, True)
    """
    require_choice("method", method, METHODS)
    if model is None:
        catalogue, grouping = read_for_fit(source, options, remote=[])
        learner = _learner(catalogue, grouping, family, seed, method, nodes, subsample)
        return _reported(learner.fit(hyperpriors or {}))

    from rankprior.inference.specification import require_model

    require_model(model, hyperpriors, "prior_model")
    catalogue, grouping = read_for_fit(source, options)
    grouping = grouping_among(model.named_vars, catalogue) | grouping
    if family == "auto":
        family = "mixture" if "spread" in model.named_vars else "dirichlet"
    learner = _learner(catalogue, grouping, family, seed, method, nodes, subsample)
    return _reported(learner.fit_model(model))


@with_options
def prior_model(
    source: Source,
    *,
    family: Family = "auto",
    hyperpriors: "Hyperpriors | None" = None,
    **options: Unpack[PriorOptions],
) -> "pm.Model":
    """Return a catalogue's PyMC model, unfitted, to check, sample or change.

    Parameters
    ----------
    source
        A path, a data frame or a `Catalogue`.
    family
        `"dirichlet"`, `"mixture"` or `"auto"`, as for `fit_prior`.
    hyperpriors
        By name: text such as `"HalfNormal(sigma=1)"`, a PyMC `.dist()`, or a fixed value.
    **options
        Groups, covariates, and how to read the source.

    Returns
    -------
    pymc.Model
        It observes each item's `counts` by level, `up` votes or `mean`. To add a term, replace
        its `offset` with `pm.do`, and pass the new model to `fit_prior`.

    Examples
    --------
    >>> import rankprior as rp
    >>> rp.prior_model("examples/thermoses.csv").free_RVs
    [shares, concentration, spread, quality]
    """
    learner = _learner(*read_for_fit(source, options), family, 0)
    from rankprior.catalogue.model import build_model

    return build_model(learner.catalogue, learner.design, learner.hyperpriors(hyperpriors or {}))


def learn(catalogue: Catalogue, grouping: GroupOptions, seed: Seed) -> PriorFit:
    """Fit the default prior to a catalogue that has been read."""
    return _reported(_learner(catalogue, grouping, "auto", seed).fit({}))


def _learner(
    catalogue: Catalogue, grouping: GroupOptions, family: Family, seed: Seed, *choices: Any
) -> "Learner":
    require_choice("family", family, ("auto", "mixture", "dirichlet"))
    if not catalogue.counts.any():
        raise InputError("There are no ratings to learn a prior from. Rank with a saved prior.")

    import_pymc()
    from rankprior.catalogue.learner import Learner

    if isinstance(catalogue, RemoteCatalogue):  # a fit keeps its counts, and Spark does not pickle
        catalogue = Catalogue(*(getattr(catalogue, field.name) for field in fields(Catalogue)))
    mixture = family == "mixture" or (family == "auto" and len(catalogue.scale) > 2)
    design = GroupedDesign(catalogue, grouping) if grouping else None
    return Learner(catalogue, design, mixture, np.random.default_rng(seed), *choices)


def _reported(fit: PriorFit) -> PriorFit:
    log.info("%s", fit.description)
    if not fit.distinguishable:
        log.warning(INDISTINGUISHABLE)
    return fit
