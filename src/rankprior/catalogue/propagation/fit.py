"""Fit the grouped model: expectation propagation inside Laplace's approximation."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pymc as pm

from rankprior.arrays import Floats
from rankprior.catalogue.groups.design import GroupedDesign
from rankprior.catalogue.groups.grouping import Grouping
from rankprior.catalogue.model import add_hyperparameters
from rankprior.catalogue.propagation.draws import DRAWS, EffectDraws
from rankprior.catalogue.propagation.summarising import grouping_of, settled, typical
from rankprior.catalogue.propagation.sweeps import Propagation, State, Values
from rankprior.catalogue.sample import Sample
from rankprior.errors import InputError
from rankprior.inference.ascent import Ascent
from rankprior.inference.density import Density
from rankprior.inference.diagnostics import ConvergenceError, Diagnostics
from rankprior.inference.graphs import evaluate
from rankprior.inference.hyperpriors import Hyperpriors, add_variable, is_fixed
from rankprior.inference.idata import Deferred
from rankprior.inference.specification import new_model
from rankprior.progress import reporting

# The step of the differences that carry a gradient to the unconstrained scale.
TINY = 1e-6
# A free variable that nothing depends on, for a model in which only the effects are unknown.
STAND_IN = "stand_in"


@dataclass(frozen=True)
class GroupedFit:
    """`draws` are of the hyperparameters. `small` and `large` make the first `DRAWS`' effects."""

    draws: dict[str, Floats]
    grouping: Grouping
    diagnostics: Diagnostics
    small: Deferred[dict[str, Floats]]
    large: Mapping[str, Callable[[], Floats]]


def normal_slopes(design: GroupedDesign, hyperpriors: Hyperpriors) -> dict[str, Floats] | None:
    """Return each slope's prior mean and sd, or None if one is neither normal nor fixed."""
    found = {}
    with new_model({}):
        for name in (variable.name for variable in design.variables if not variable.sd):
            slope = add_variable(name, hyperpriors[name])
            if is_fixed(hyperpriors[name]):
                found[name] = np.array([hyperpriors[name], 0.0], float)
            elif isinstance(slope.owner.op, pm.Normal.rv_type):
                found[name] = np.ravel(evaluate(slope.owner.op.dist_params(slope.owner)))
            else:
                return None
    return found


@reporting("Expectation propagation")
def fit_grouped(
    design: GroupedDesign,
    part: GroupedDesign,
    whole: Sample,
    hyperpriors: Hyperpriors,
    slopes: Values,
    nodes: int | None,
    rng: np.random.Generator,
) -> GroupedFit:
    """Fit the hyperparameters to `part` of the items, which may be all, and the effects to all."""
    density = _hyperprior(design, whole, hyperpriors)
    start = {name: each[0] for name, each in density.variables(density.start[None]).items()}
    propagation = Propagation(part, slopes, start, nodes)
    draws, mode = _hyperparameters(propagation, density, start, rng)
    if part is not design:
        propagation = Propagation(design, slopes, typical(draws), nodes)
    values, state = settled(propagation, draws, mode if part is design else None)
    samplers = [
        EffectDraws(effects, solution, values, slopes, draws, int(rng.integers(2**63)))
        for effects, solution in propagation.parts(state)
    ]
    return GroupedFit(
        draws,
        grouping_of(propagation, state, draws),
        Diagnostics("propagation", DRAWS, DRAWS),
        Deferred(lambda: {name: found for each in samplers for name, found in each.small.items()}),
        {name: partial(each.large, name) for each in samplers for name in each.large_names},
    )


def _hyperparameters(
    propagation: Propagation, prior: Density, start: Values, rng: np.random.Generator
) -> tuple[dict[str, Floats], State]:
    """Return draws of the hyperparameters, and the state at their mode."""
    nearby = TINY * np.eye(len(prior.start) + 1, len(prior.start), -1)

    def sweep_at(point: Floats) -> Callable[[State, float], tuple[Floats, Floats, State]]:
        draws = prior.variables(point + nearby)
        values, logs = {name: each[0] for name, each in draws.items()}, propagation.logs(draws)
        jacobian, of_prior = (logs[1:] - logs[0]) / TINY, prior.value_and_gradient(point)[1]

        def sweep(state: State, pace: float) -> tuple[Floats, Floats, State]:
            gradient, after = propagation.sweep(values, state, pace)
            return jacobian @ gradient + of_prior, after.since(state), after

        return sweep

    scale = 3 / np.sqrt(propagation.size + 100)
    with np.errstate(all="ignore"), suppress(np.linalg.LinAlgError):
        ascent = Ascent(sweep_at, propagation.refine, prior.start, propagation.start(start), scale)
        if ascent.converged:
            draws = prior.variables(ascent.draw(4 * DRAWS, rng))
            if all(np.isfinite(each).all() for each in draws.values()):
                draws.pop(STAND_IN, None)
                return draws, ascent.mode.state
    advice = 'Narrow the `hyperpriors=`, or try `method="nuts"`.'
    raise ConvergenceError(Diagnostics("propagation", 0, 0), None, advice)


def _hyperprior(design: GroupedDesign, whole: Sample, hyperpriors: Hyperpriors) -> Density:
    """Return the hyperparameters' prior. The search starts at usual values, if they allow them."""
    scale = design.catalogue.scale
    with new_model({"level": scale.levels}) as model:
        add_hyperparameters(whole, scale, hyperpriors)
        sds = [sd for *_, sd in design.variables if sd]
        for name in sds:
            add_variable(name, hyperpriors[name], positive=True)
        if not model.free_RVs:
            pm.Normal(STAND_IN)
    pooled = whole.pooled / whole.pooled.sum()
    usual: dict[str, Any] = {"shares": pooled, "spread": 0.7, **dict.fromkeys(sds, 0.3)}
    usual["concentration"] = 100.0 if "spread" in hyperpriors else 10.0
    for guess in (usual, None):
        density = Density(model, guess)
        if np.isfinite(density.value_and_gradient(density.start)[0]):
            return density
    raise InputError("The hyperpriors are invalid, or allow values the model does not.")
