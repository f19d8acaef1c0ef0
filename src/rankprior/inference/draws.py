"""Posterior draws as ArviZ expects them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from rankprior.errors import interval_tails

if TYPE_CHECKING:
    import xarray as xr


def as_tree(
    draws: Mapping[str, ArrayLike], dims: Mapping[str, Sequence[str]], coords: Mapping[str, Any]
) -> "xr.DataTree":
    """Label arrays whose first axes are chain and draw."""
    import xarray as xr

    def axes(name: str) -> Sequence[str]:
        return dims.get(name) or [f"{name}_dim_{at}" for at in range(np.ndim(draws[name]) - 2)]

    posterior = xr.Dataset(
        {name: (("chain", "draw", *axes(name)), own) for name, own in draws.items()}
    )
    labels = {
        dim: np.arange(size) if coords.get(str(dim)) is None else list(coords[str(dim)])
        for dim, size in posterior.sizes.items()
    }
    return xr.DataTree.from_dict({"posterior": posterior.assign_coords(labels)})


def parameter_table(tree: "xr.DataTree", names: Iterable[str], interval: float) -> pd.DataFrame:
    """Return the mean and interval of each named variable, with a row per entry of a vector."""
    tails, rows = interval_tails(interval), []
    for name in names:
        draws: Any = tree["posterior"][name]
        labels = [f"{name}[{_label(each)}]" for dim in draws.dims[2:] for each in draws[dim].data]
        columns = draws.to_numpy().reshape(-1, len(labels) or 1).T
        rows += [
            (label, own.mean(), *np.quantile(own, tails))
            for label, own in zip(labels or [name], columns, strict=True)
        ]
    return pd.DataFrame(rows, columns=["parameter", "mean", "lower", "upper"])


def _label(value: object) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)
