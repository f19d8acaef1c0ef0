"""A PyMC model's log density as plain functions of one vector."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.initial_point import make_initial_point_expression

from rankprior.arrays import Floats
from rankprior.inference.graphs import building, evaluate, over_rows, substitute, with_gradient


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
            (self._logp,) = substitute([model.logp()], self._parts)
        self._with_gradient = with_gradient(self._vector, self._logp, self.start)

    def starts_along(self, name: str, step: float) -> list[Floats]:
        """Return the start with one variable moved, or nothing if that variable is not free."""
        if name not in self._places:
            return []
        return [self.start + step * (np.arange(len(self.start)) == self._places[name])]

    def value_and_gradient(self, point: Floats) -> tuple[float, Floats]:
        with np.errstate(all="ignore"):
            value, gradient = self._with_gradient(point)
        return float(value), gradient.copy()

    def values(self, points: Floats, batch: int) -> Floats:
        """Evaluate many points, `batch` at a time. An impossible point gives minus infinity."""
        values = np.empty(len(points))
        with np.errstate(all="ignore"):
            for at in range(0, len(points), batch):
                values[at : at + batch] = self._batched(points[at : at + batch])[0]
        return np.where(np.isfinite(values), values, -np.inf)

    def variables(self, points: Floats) -> dict[str, Floats]:
        """Return the model's named variables at each point."""
        return {
            variable.name: np.broadcast_to(
                value.copy(), (len(points), *value.shape[value.ndim - variable.ndim :])
            )
            for variable, value in zip(self._named, self._named_values(points), strict=True)
        }

    @cached_property
    def _batched(self) -> Callable[..., Any]:
        return over_rows(self._vector, [self._logp], self.start)

    @cached_property
    def _named_values(self) -> Callable[..., Any]:
        with building():
            graphs = substitute(self._model.replace_rvs_by_values(self._named), self._parts)
        return over_rows(self._vector, graphs, self.start)
