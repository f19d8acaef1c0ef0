"""Draws and data as ArviZ expects them."""

import pickle
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from rankprior.arrays import Floats
from rankprior.errors import interval_tails

if TYPE_CHECKING:
    import pymc as pm
    import xarray as xr

SAMPLE_DIMS = ("chain", "draw")

type Dims = Mapping[str, Sequence[str]]


class Deferred[T]:
    """A value that is made on first use. It pickles, though PyMC models and closures do not."""

    def __init__(self, make: Callable[[], T] | bytes) -> None:
        self._make = make

    @cached_property
    def value(self) -> T:
        return (pickle.loads(self._make) if isinstance(self._make, bytes) else self._make)()

    def __reduce__(self) -> tuple[Any, ...]:
        import cloudpickle

        packed = self._make if isinstance(self._make, bytes) else cloudpickle.dumps(self._make)
        return Deferred, (packed,)


def as_dataset(
    arrays: Mapping[str, Any],
    dims: Dims,
    coords: Mapping[str, Any],
    leading: Sequence[str] = SAMPLE_DIMS,
) -> "xr.Dataset":
    """Label arrays whose first axes are `leading`. Axes without labels are numbered."""
    import xarray as xr

    def axes(name: str) -> list[str]:
        named = dims.get(name) or [""] * (np.ndim(arrays[name]) - len(leading))
        return [*leading, *(dim or f"{name}_dim_{at}" for at, dim in enumerate(named))]

    dataset = xr.Dataset({name: (axes(name), values) for name, values in arrays.items()})
    labels = {
        dim: np.arange(size) if coords.get(str(dim)) is None else list(coords[str(dim)])
        for dim, size in dataset.sizes.items()
    }
    return dataset.assign_coords(labels).assign_attrs(sample_dims=list(leading))


def as_tree(draws: Mapping[str, ArrayLike], dims: Dims, coords: Mapping[str, Any]) -> "xr.DataTree":
    """Return a posterior, from arrays whose first axes are chain and draw."""
    import xarray as xr

    return xr.DataTree.from_dict({"posterior": as_dataset(draws, dims, coords)})


def with_data(tree: "xr.DataTree", model: "pm.Model") -> "xr.DataTree":
    """Return draws together with a model's observed and constant data."""
    from pymc.backends.arviz import find_constants, find_observations

    tree = tree.copy()
    for group, find in (("observed_data", find_observations), ("constant_data", find_constants)):
        if arrays := find(model):
            tree[group] = as_dataset(arrays, model.named_vars_to_dims, model.coords, ())
    return tree


def flat_draws(tree: Any, names: Iterable[str]) -> dict[str, Floats]:
    """Return those of the variables that are there, with chains and draws on one axis.

    One that was held fixed, and so lies among the constant data, is repeated for every draw.
    """
    posterior, found = tree["posterior"], {}
    constants = tree["constant_data"].data_vars if "constant_data" in tree else {}
    size = posterior.sizes["chain"] * posterior.sizes["draw"]
    for name in names:
        if name in posterior.data_vars:
            values = posterior[name].transpose(*SAMPLE_DIMS, ...).to_numpy()
            found[name] = values.reshape(size, *values.shape[2:])
        elif name in constants:
            # ArviZ stores a scalar as a vector of one.
            values = constants[name].to_numpy().squeeze()
            found[name] = np.broadcast_to(values, (size, *values.shape))
    return found


def parameter_table(tree: "xr.DataTree", names: Iterable[str], interval: float) -> pd.DataFrame:
    """Return the mean and interval of each named variable, with a row per entry of a vector."""
    tails, rows = interval_tails(interval), []
    for name in names:
        draws: Any = tree["posterior"][name]
        cells = list(product([name], *(draws[dim].data for dim in draws.dims[2:])))
        columns = draws.to_numpy().reshape(-1, len(cells)).T
        rows += [
            (_label(*cell), column.mean(), *np.quantile(column, tails))
            for cell, column in zip(cells, columns, strict=True)
        ]
    return pd.DataFrame(rows, columns=["parameter", "mean", "lower", "upper"])


def _label(name: str, *coords: object) -> str:
    texts = (f"{value:g}" if isinstance(value, float) else str(value) for value in coords)
    return f"{name}[{', '.join(texts)}]" if coords else name
