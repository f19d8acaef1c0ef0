"""Draws that are computed when first read, as those in a file are loaded.

Draws for each item or person outnumber the rest by far, and most uses never read them.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pymc as pm
import xarray as xr
from xarray.backends import BackendArray
from xarray.core import indexing

from rankprior.arrays import Floats
from rankprior.errors import InputError
from rankprior.inference.idata import Deferred, as_dataset, with_data

MOST_VALUES = 500_000_000

type Makers = Mapping[str, Callable[[], Floats]]


class _Computed(BackendArray):
    def __init__(self, shape: tuple[int, ...], values: Deferred[Floats]) -> None:
        self.shape, self.dtype, self.values = shape, np.dtype(float), values

    def __getitem__(self, key: Any) -> Any:
        if np.prod(self.shape) > MOST_VALUES:
            raise InputError(
                f"These draws would hold {np.prod(self.shape):,} values, and the limit is "
                f"{MOST_VALUES:,}. Select other variables, or fit a sample of the data."
            )
        read = self.values.value.reshape(self.shape).__getitem__
        return indexing.explicit_indexing_adapter(
            key, self.shape, indexing.IndexingSupport.BASIC, read
        )


def with_integrated_out(
    tree: xr.DataTree,
    model: pm.Model,
    dim: str = "",
    latent: Makers | None = None,
    log_likelihood: Makers | None = None,
) -> xr.DataTree:
    """Add to a collapsed model's draws what the full `model` has besides.

    That is its data, latent variables, and a log likelihood for each unit along `dim`.
    """
    tree, posterior = with_data(tree, model), tree["posterior"].to_dataset()
    for group, makers in (("posterior", latent), ("log_likelihood", log_likelihood)):
        if makers:
            along = {
                name: model.named_vars_to_dims[name][0] if makers is latent else dim
                for name in makers
            }
            draws = (posterior.sizes["chain"], posterior.sizes["draw"])
            arrays = {
                name: indexing.LazilyIndexedArray(
                    _Computed((*draws, len(model.coords[along[name]])), Deferred(make))
                )
                for name, make in makers.items()
            }
            added = as_dataset(
                arrays, {name: (each,) for name, each in along.items()}, model.coords
            )
            tree[group] = posterior.assign(added) if group == "posterior" else added
    return tree
