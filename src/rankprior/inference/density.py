"""A PyMC model's log density as plain functions of one vector."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.initial_point import make_initial_point_expression

from rankprior.arrays import Floats, in_blocks, threads
from rankprior.inference.graphs import building, evaluate, over_rows, substitute, with_gradient

# Fewer would not repay the making of another function.
BATCHES_PER_THREAD = 50


class Density:
    """The log posterior over a model's unconstrained parameters."""

    def __init__(self, model: pm.Model, start: Mapping[str, Floats] | None = None) -> None:
        """`start` has values, by name, to use in place of the model's own initial ones."""
        given = {rv: start[rv.name] for rv in model.free_RVs if start and rv.name in start}
        self._model, self._named = model, [*model.free_RVs, *model.deterministics]
        with building():
            values = evaluate(
                make_initial_point_expression(
                    free_rvs=model.free_RVs,
                    rvs_to_transforms=model.rvs_to_transforms,
                    initval_strategies=model.rvs_to_initial_values | given,
                    return_transformed=True,
                )
            )
            self.start: Floats = np.concatenate([np.ravel(value) for value in values])
            self._vector = pt.vector(shape=self.start.shape)
            ends = np.cumsum([value.size for value in values])
            self._places = {rv.name: end - 1 for end, rv in zip(ends, model.free_RVs, strict=True)}
            self._parts = {
                variable: self._vector[slice(end - value.size, end) if value.ndim else end - 1]
                for variable, value, end in zip(model.value_vars, values, ends, strict=True)
            }
            self._prior, self._likelihood = substitute([model.varlogp, model.datalogp], self._parts)
            total = self._prior + self._likelihood
        self._with_gradient = with_gradient(self._vector, total, self.start)
        self._batched: list[Callable[..., Any]] = []

    def starts_along(self, name: str, step: float) -> list[Floats]:
        """Return the start with one variable moved, or nothing if that variable is not free."""
        if name not in self._places:
            return []
        return [self.start + step * (np.arange(len(self.start)) == self._places[name])]

    def value_and_gradient(self, point: Floats) -> tuple[float, Floats]:
        with np.errstate(all="ignore"):
            value, gradient = self._with_gradient(point)
        return float(value), gradient.copy()

    def values(self, draws: Floats, batch: int) -> Floats:
        """Evaluate many draws, `batch` at a time. An impossible one gives minus infinity."""
        values, starts = np.empty(len(draws)), range(0, len(draws), batch)
        # A function keeps its temporaries, so each thread needs one to itself.
        workers = min(threads(), len(starts) // BATCHES_PER_THREAD + 1)
        while len(self._batched) < workers:
            self._batched.append(over_rows(self._vector, [self._likelihood], self.start))

        def fill(worker: slice) -> None:
            function = self._batched[worker.start]
            with np.errstate(all="ignore"):
                for at in starts[worker.start :: workers]:
                    values[at : at + batch] = function(draws[at : at + batch])[0]

        in_blocks(fill, workers, 1)
        with np.errstate(all="ignore"):
            values += self._priors(draws)[0]
        return np.where(np.isfinite(values), values, -np.inf)

    def variables(self, draws: Floats) -> dict[str, Floats]:
        """Return the model's named variables at each draw."""
        return {
            variable.name: np.broadcast_to(
                value.copy(), (len(draws), *value.shape[value.ndim - variable.ndim :])
            )
            for variable, value in zip(self._named, self._named_values(draws), strict=True)
        }

    @cached_property
    def _priors(self) -> Callable[..., Any]:
        """Many small operations, which cost little more for all draws than for one batch."""
        return over_rows(self._vector, [self._prior], self.start)

    @cached_property
    def _named_values(self) -> Callable[..., Any]:
        with building():
            graphs = substitute(self._model.replace_rvs_by_values(self._named), self._parts)
        return over_rows(self._vector, graphs, self.start)
