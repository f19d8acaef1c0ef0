"""Fit a model of few parameters: by importance sampling where that works, else by NUTS."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pymc as pm
import xarray as xr

from rankprior.arrays import Floats
from rankprior.errors import InputError
from rankprior.inference.density import Density
from rankprior.inference.diagnostics import ConvergenceError, Diagnostics
from rankprior.inference.idata import as_tree, flat_draws
from rankprior.inference.importance import find_modes, importance_sample
from rankprior.progress import reporting

log = logging.getLogger(__name__)

type Method = Literal["auto", "importance", "nuts"]


@dataclass(frozen=True)
class Sampled:
    """A converged posterior. `weighted` and `weights` hold it without the noise of resampling."""

    idata: xr.DataTree
    diagnostics: Diagnostics
    weighted: dict[str, Floats]
    weights: Floats


class Fitter:
    """Fits one model. Its mode can be inspected before paying for draws.

    `also_from` names a variable that may have a second mode, and where else to start looking for
    it, as a step on its unconstrained scale. `start` has values at which to begin the search.
    """

    def __init__(
        self,
        model: pm.Model,
        also_from: tuple[str, float] | None = None,
        start: Mapping[str, Floats] | None = None,
    ) -> None:
        if not model.free_RVs:
            raise InputError("Every hyperprior is fixed, so there is nothing to fit.")
        self.model, self.density = model, Density(model, start)
        if not np.isfinite(self.density.value_and_gradient(self.density.start)[0]):
            raise InputError("The hyperpriors are invalid, or allow values the model does not.")
        starts = [self.density.start, *(self.density.starts_along(*also_from) if also_from else ())]
        with reporting("Finding the mode"):
            self.modes = find_modes(self.density, starts)

    @property
    def mode(self) -> dict[str, Floats]:
        """The variables at the mode or, if none was found, where the search began."""
        point = self.modes[0].centre if self.modes else self.density.start
        return {name: values[0] for name, values in self.density.variables(point[None]).items()}


@dataclass(frozen=True)
class Collapsed:
    """A model with its latent variables integrated out on a number of quadrature nodes.

    `work` is roughly the array elements that one evaluation touches, and `nodes_needed` says from
    the mode how many nodes would be enough.
    """

    model: pm.Model
    work: int
    nodes_needed: Callable[[Mapping[str, Floats]], int]


def fit_collapsed(
    collapse: Callable[[int], Collapsed],
    nodes: int,
    method: Method,
    rng: np.random.Generator,
    also_from: tuple[str, float] | None = None,
    start: Mapping[str, Floats] | None = None,
) -> tuple[Sampled, int]:
    """Refine the quadrature, whose error no diagnostic notices, and sample. Return its size too."""
    while True:
        collapsed = collapse(nodes)
        fitter = Fitter(collapsed.model, also_from, start)
        if (needed := collapsed.nodes_needed(fitter.mode)) <= nodes:
            return fit_model(fitter, method, rng, collapsed.work), nodes
        nodes = needed


def fit_by_nuts(model: pm.Model, rng: np.random.Generator) -> tuple[xr.DataTree, Diagnostics]:
    """Sample a model that a user has changed, or raise."""
    from rankprior.inference.nuts import sample_nuts

    idata, diagnostics = sample_nuts(model, rng)
    if not diagnostics.converged:
        advice = "Check that the data can tell the model's terms apart, or narrow their priors."
        raise ConvergenceError(diagnostics, idata, advice)
    return idata, diagnostics


def fit_model(fitter: Fitter, method: Method, rng: np.random.Generator, work: int) -> Sampled:
    """Sample a model or raise. `work` is roughly the array elements that one evaluation touches."""
    sampled = None if method == "nuts" else _by_importance(fitter, rng, work)
    if method == "nuts" or (method == "auto" and not (sampled and sampled.diagnostics.converged)):
        if method == "auto":
            log.info("Importance sampling fell short, so NUTS takes over.")
        sampled = _by_nuts(fitter.model, rng)
    if sampled is None:
        raise ConvergenceError(Diagnostics("importance", 0, 0), None, "No mode was found.")
    if not sampled.diagnostics.converged:
        advice = 'Try `method="nuts"`.' if method == "importance" else "Narrow the `hyperpriors=`."
        raise ConvergenceError(sampled.diagnostics, sampled.idata, advice)
    return sampled


def _by_importance(fitter: Fitter, rng: np.random.Generator, work: int) -> Sampled | None:
    model, density = fitter.model, fitter.density
    if not fitter.modes:
        return None
    with reporting("Importance sampling"):
        draws, weights, diagnostics = importance_sample(density, fitter.modes, work, rng)
    draws, weights = draws[weights > 1e-12], weights[weights > 1e-12]
    weighted = density.variables(draws)

    # One chain, since these are no Markov chains. A draw's repeats lie side by side, so that
    # ArviZ's effective sample size allows for them.
    size, order = int(np.clip(diagnostics.ess, 1000, 2000)), rng.permutation(len(weights))
    steps = (np.arange(size) + rng.random()) / size
    picks = order[np.searchsorted(np.cumsum(weights[order]) / weights.sum(), steps)]
    chain = {name: values[picks[None]] for name, values in weighted.items()}
    idata = as_tree(chain, model.named_vars_to_dims, model.coords)
    return Sampled(idata, diagnostics, weighted, weights / weights.sum())


def _by_nuts(model: pm.Model, rng: np.random.Generator) -> Sampled:
    from rankprior.inference.nuts import sample_nuts

    idata, diagnostics = sample_nuts(model, rng)
    draws = flat_draws(idata, map(str, idata["posterior"].data_vars))
    return Sampled(idata, diagnostics, draws, np.full(diagnostics.draws, 1 / diagnostics.draws))
