"""Saved fits too large for JSON: arrays and tables in NetCDF, with settings as a JSON attribute."""

import json
from collections.abc import Mapping
from typing import Any

import pandas as pd
import xarray as xr

from rankprior.io.atomic import PathLike, replacing
from rankprior.storage import cut_short


def write_netcdf(
    path: PathLike, kind: str, version: int, settings: Any, groups: Mapping[str, xr.Dataset]
) -> None:
    """Write groups atomically."""
    header = xr.Dataset(
        attrs={"format": kind, "version": version, "settings": json.dumps(settings)}
    )
    tree = xr.DataTree.from_dict({"/": header, **groups})
    # HDF5 does not recover from a full disk, so it writes to memory and Python writes the file.
    content = tree.to_netcdf(engine="h5netcdf")
    with replacing(path) as draft:
        draft.write_bytes(content)


def read_netcdf(path: PathLike) -> xr.DataTree:
    """Read a whole file into memory and close it."""
    try:
        with xr.open_datatree(path, engine="h5netcdf", decode_times=False) as tree:
            return tree.load()
    except (OSError, ValueError, KeyError, RuntimeError) as error:
        raise cut_short(path) from error


def table_as_dataset(table: pd.DataFrame) -> xr.Dataset:
    """Store numbers as they are and anything else as text."""
    columns = {
        name: values.to_numpy()
        if values.dtype.kind in "biuf"
        else values.astype("str").to_numpy(object)
        for name, values in table.items()
    }
    return xr.Dataset({name: ("row", values) for name, values in columns.items()})


def dataset_as_table(group: Any) -> pd.DataFrame:
    return pd.DataFrame({name: values.to_numpy() for name, values in group.data_vars.items()})
