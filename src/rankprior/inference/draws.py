"""Posterior draws as ArviZ expects them."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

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
