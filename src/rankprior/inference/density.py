"""A PyMC model's log density as plain functions of one vector, without compiling anything."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.initial_point import make_initial_point_expression
from pytensor.graph.replace import graph_replace, vectorize_graph

from rankprior.arrays import Floats
from rankprior.inference.interpreter import flattened, interpret, interpreted
from rankprior.inference.sparse_rows import with_sparse_products


class Density:
    """The log posterior over a model's unconstrained parameters."""

    def __init__(self, model: pm.Model, start: Mapping[str, Floats] | None = None) -> None:
        """`start` has values, by name, to use in place of the model's own initial ones."""
        given = {rv: start[rv.name] for rv in model.free_RVs if start and rv.name in start}
        self._model, self._named = model, [*model.free_RVs, *model.deterministics]
        with interpreted():
            starts = make_initial_point_expression(
                free_rvs=model.free_RVs,
                rvs_to_transforms=model.rvs_to_transforms,
                initval_strategies=model.rvs_to_initial_values | given,
                return_transformed=True,
            )
            values = interpret([], starts)()
            self.start: Floats = np.concatenate([np.ravel(value) for value in values])
            self._point = pt.vector("point", shape=self.start.shape)
            ends = np.cumsum([value.size for value in values])
            self._places = [
                (end - 1, rv.name) for end, rv in zip(ends, model.free_RVs, strict=True)
            ]
            self._parts = {
                variable: variable.type.filter_variable(
                    self._point[end - value.size : end] if value.ndim else self._point[end - 1]
                )
                for variable, value, end in zip(model.value_vars, values, ends, strict=True)
            }
            self._logp = with_sparse_products(graph_replace(model.logp(), self._parts))

    def starts_along(self, name: str, step: float) -> list[Floats]:
        """Return the start with one variable moved, or nothing if that variable is not free."""
        moved = [
            self.start + step * (np.arange(len(self.start)) == at)
            for at, own in self._places
            if own == name
        ]
        return moved[:1]

    def value_and_gradient(self, point: Floats) -> tuple[float, Floats]:
        with np.errstate(all="ignore"):
            value, gradient = self._with_gradient(point)
        return float(value), gradient

    def values(self, points: Floats, batch: int) -> Floats:
        """Evaluate many points, `batch` at a time. An impossible point gives minus infinity."""
        with np.errstate(all="ignore"):
            parts = [
                self._batched(points[at : at + batch])[0] for at in range(0, len(points), batch)
            ]
        values = np.concatenate(parts)
        return np.where(np.isfinite(values), values, -np.inf)

    def variables(self, points: Floats) -> dict[str, Floats]:
        """Return the model's named variables at each point."""
        named, values = self._named, self._named_values(points)
        return {
            variable.name: np.broadcast_to(
                value, (len(points), *value.shape[value.ndim - variable.ndim :])
            )
            for variable, value in zip(named, values, strict=True)
        }

    @cached_property
    def _with_gradient(self) -> Callable[..., Any]:
        with interpreted():
            return interpret([self._point], [self._logp, pt.grad(self._logp, self._point)])

    @cached_property
    def _batched(self) -> Callable[..., Any]:
        return self._over_points([self._logp])

    @cached_property
    def _named_values(self) -> Callable[..., Any]:
        with interpreted():
            graphs = self._model.replace_rvs_by_values(self._named)
            return self._over_points(graph_replace(graphs, self._parts, strict=False))

    def _over_points(self, graphs: list[Any]) -> Callable[..., Any]:
        points = pt.matrix("points", shape=(None, len(self.start)))
        with interpreted():
            return interpret([points], vectorize_graph(flattened(graphs), {self._point: points}))
