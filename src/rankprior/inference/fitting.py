"""Fit a model of few parameters: by importance sampling where that works, else by NUTS."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pymc as pm
import xarray as xr

from rankprior.arrays import Floats
from rankprior.errors import InputError, require_choice
from rankprior.inference.density import Density
from rankprior.inference.diagnostics import CHAINS, ConvergenceError, Diagnostics
from rankprior.inference.draws import as_tree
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


def fit_model(fitter: Fitter, method: Method, rng: np.random.Generator, work: int) -> Sampled:
    """Sample a model or raise. `work` is roughly the array elements that one evaluation touches."""
    require_choice("method", method, ("auto", "importance", "nuts"))
    sampled = None if method == "nuts" else _by_importance(fitter, rng, work)
    if method == "nuts" or (method == "auto" and not (sampled and sampled.diagnostics.converged)):
        if method == "auto":
            log.info("Importance sampling fell short, so NUTS takes over.")
        sampled = _by_nuts(fitter.model, rng)
    if sampled is None:
        raise ConvergenceError(Diagnostics("importance", 0, 0), None, "No mode was found.")
    if not sampled.diagnostics.converged:
        advice = "Try --method nuts." if method == "importance" else "Try narrower --hyperpriors."
        raise ConvergenceError(sampled.diagnostics, sampled.idata, advice)
    return sampled


def _by_importance(fitter: Fitter, rng: np.random.Generator, work: int) -> Sampled | None:
    model, density = fitter.model, fitter.density
    if not fitter.modes:
        return None
    with reporting("Importance sampling"):
        points, weights, diagnostics = importance_sample(density, fitter.modes, work, rng)
    points, weights = points[weights > 1e-12], weights[weights > 1e-12]
    weighted = density.variables(points)

    per_chain = int(np.clip(diagnostics.ess / CHAINS, 250, 500))
    steps = (np.arange(CHAINS * per_chain) + rng.random()) / (CHAINS * per_chain)
    picks = rng.permutation(np.searchsorted(np.cumsum(weights) / weights.sum(), steps))
    draws = {name: values[picks.reshape(CHAINS, -1)] for name, values in weighted.items()}
    idata = as_tree(draws, model.named_vars_to_dims, model.coords)
    return Sampled(idata, diagnostics, weighted, weights / weights.sum())


def _by_nuts(model: pm.Model, rng: np.random.Generator) -> Sampled:
    from rankprior.inference.nuts import sample_nuts

    idata, diagnostics = sample_nuts(model, rng)
    draws = {
        str(name): values.to_numpy().reshape(-1, *values.shape[2:])
        for name, values in idata["posterior"].data_vars.items()
    }
    return Sampled(idata, diagnostics, draws, np.full(diagnostics.draws, 1 / diagnostics.draws))
