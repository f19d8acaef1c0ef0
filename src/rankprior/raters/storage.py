"""Rater fits as NetCDF: draws and tables in groups, with settings as a JSON attribute."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from rankprior.inference.diagnostics import Diagnostics
from rankprior.inference.idata import Deferred
from rankprior.inference.importing import import_pymc
from rankprior.io.atomic import PathLike, replacing
from rankprior.raters.design import Design
from rankprior.raters.options import Settings
from rankprior.raters.panel import FACTORS, Panel
from rankprior.raters.sampling import Sampling, held
from rankprior.raters.screening import Screened
from rankprior.raters.terms import TERMS
from rankprior.scale import Scale
from rankprior.storage import cut_short, decoding

if TYPE_CHECKING:
    import pymc as pm
    import xarray as xr

FORMAT, VERSION = "rankprior.raters", 2
TABLES = ("tasks", "workers", "shift", "conditions", "effects", "ratings", "gold")


@dataclass(frozen=True, eq=False, repr=False)
class Fitted:
    """The contents of a fit. A file holds all but the model, which it can describe."""

    tasks: pd.DataFrame
    workers: pd.DataFrame
    shift: pd.DataFrame | None
    conditions: pd.DataFrame | None
    effects: pd.DataFrame | None
    diagnostics: Diagnostics
    notes: tuple[str, ...]
    interval: float
    screened: Screened
    design: Design
    sampling: Sampling
    _draws: "xr.DataTree"
    _model: "Deferred[pm.Model]"


def save_parts(parts: Mapping[Any, Fitted], column: str | None, path: PathLike) -> None:
    """Write one fit at the root, where ArviZ finds it, or each part in a separate group."""
    import xarray as xr

    groups = {
        _root(column, at) + name: group
        for at, fit in enumerate(parts.values())
        for name, group in _groups(fit).items()
    }
    settings = {"split": column, "parts": [_settings(part, fit) for part, fit in parts.items()]}
    header = {"format": FORMAT, "version": VERSION, "settings": json.dumps(settings)}
    tree = xr.DataTree.from_dict({"/": xr.Dataset(attrs=header), **groups})
    # HDF5 does not recover from a full disk, so it writes to memory and Python writes the file.
    content = tree.to_netcdf(engine="h5netcdf")
    with replacing(path) as draft:
        draft.write_bytes(content)


def load_parts[F: Fitted](path: PathLike, kind: type[F]) -> tuple[dict[Any, F], str | None]:
    """Return the fits in a file, and the column that they were split by."""
    import xarray as xr

    try:
        with xr.open_datatree(path, engine="h5netcdf", decode_times=False) as tree:
            tree.load()
    except (OSError, ValueError, KeyError, RuntimeError) as error:
        raise cut_short(path) from error
    with decoding(path, tree.attrs, FORMAT, VERSION):
        settings = json.loads(tree.attrs["settings"])
        column, parts = settings["split"], {}
        for at, saved in enumerate(settings["parts"]):
            groups = tree[_root(column, at)]
            current = _from_version_1(groups, saved) if tree.attrs["version"] == 1 else saved
            parts[saved["part"]] = _load_part(kind, groups, current)
        return parts, column


def _root(column: str | None, at: int) -> str:
    return "/" if column is None else f"/part{at + 1}/"


def _groups(fit: Fitted) -> dict[str, "xr.Dataset"]:
    import xarray as xr

    def stored(values: pd.Series) -> Any:
        is_number = values.dtype.kind in "biuf"
        return "row", values.to_numpy() if is_number else values.astype("str").to_numpy(object)

    panel = fit.screened.whole
    tables = [fit.tasks, fit.workers, fit.shift, fit.conditions, fit.effects]
    tables += [panel.rows, pd.DataFrame({"score": panel.gold})]
    return {
        name: group.to_dataset().drop_attrs() for name, group in fit._draws.children.items()
    } | {
        name: xr.Dataset({column: stored(values) for column, values in table.items()})
        for name, table in zip(TABLES, tables, strict=True)
        if table is not None
    }


def _settings(part: Any, fit: Fitted) -> dict[str, Any]:
    import_pymc()
    from rankprior.inference.hyperpriors import describe

    design, scale = fit.design, fit.design.panel.scale
    hyperpriors = {name: describe(given) for name, given in fit.sampling.hyperpriors.value.items()}
    return {
        "part": part if isinstance(part, int | None) else str(part),
        "levels": scale and scale.levels,
        "model": asdict(replace(design.settings, terms=design.wanted)),
        "sampling": vars(fit.sampling) | {"hyperpriors": hyperpriors},
        "diagnostics": asdict(fit.diagnostics),
        "notes": fit.notes,
        "interval": fit.interval,
    }


def _from_version_1(groups: Any, saved: Mapping[str, Any]) -> dict[str, Any]:
    terms = {name: name in groups["posterior"] for name in ("bias", "slope", "drift")}
    terms |= dict.fromkeys(("top_shift", "bottom_shift"), "shift" in groups)
    model = {name: saved["model"][name] for name in ("likelihood", "saturation")}
    return {**saved, "model": model | {"terms": terms, "trend": False}, "sampling": saved["recipe"]}


def _load_part[F: Fitted](kind: type[F], groups: Any, saved: Mapping[str, Any]) -> F:
    import xarray as xr

    tables = {
        name: pd.DataFrame({column: values.data for column, values in group.data_vars.items()})
        for name, group in groups.children.items()
        if name in TABLES
    }
    draws = {name: group.dataset for name, group in groups.children.items() if name not in TABLES}
    tasks, workers = tables["tasks"], tables["workers"]
    panel = Panel(
        rows=tables["ratings"],
        workers=pd.Index(workers["worker"]).rename(None),
        tasks=pd.Index(tasks["task"]).rename(None),
        gold=tables["gold"]["score"].to_numpy(),
        scale=saved["levels"] and Scale(tuple(saved["levels"])),
        factors={name: pd.Categorical(tasks[name]) for name in FACTORS if name in tasks},
    )
    screened = Screened(panel, np.where(workers.get("set_aside", False), workers["flag"], ""))
    # A term that was declared after the file was written is no part of its model.
    terms = dict.fromkeys(TERMS, False) | saved["model"]["terms"]
    design = Design(screened.kept, Settings(**saved["model"] | {"terms": terms}))
    sampling = Sampling(
        **saved["sampling"] | {"hyperpriors": held(saved["sampling"]["hyperpriors"])}
    )
    return kind(
        tasks=tasks,
        workers=workers,
        shift=tables.get("shift"),
        conditions=tables.get("conditions"),
        effects=tables.get("effects"),
        screened=screened,
        diagnostics=Diagnostics(**saved["diagnostics"]),
        notes=tuple(saved["notes"]),
        interval=saved["interval"],
        design=design,
        sampling=sampling,
        _draws=xr.DataTree.from_dict({"posterior": groups["posterior"].dataset, **draws}),
        _model=Deferred(partial(sampling.model, design)),
    )
