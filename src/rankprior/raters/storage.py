"""Rater fits as NetCDF."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import pandas as pd
import xarray as xr

from rankprior.inference.diagnostics import Diagnostics
from rankprior.io.atomic import PathLike
from rankprior.raters.design import Design
from rankprior.raters.netcdf import dataset_as_table, table_as_dataset, write_netcdf
from rankprior.raters.options import Settings
from rankprior.raters.panel import Panel
from rankprior.raters.result import RaterFit, SplitFit
from rankprior.raters.sampling import Recipe
from rankprior.scale import Scale
from rankprior.storage import decoding

FORMAT, VERSION = "rankprior.raters", 1


def save_parts(parts: Mapping[Any, RaterFit], column: str | None, path: PathLike) -> None:
    """Write one fit at the root, where ArviZ finds it, or each part in a group of its own."""
    from rankprior.inference.hyperpriors import describe

    groups: dict[str, xr.Dataset] = {}
    settings = []
    for at, (part, fit) in enumerate(parts.items()):
        root, panel = _root(column, at), fit.design.panel
        tables = {
            "tasks": fit.tasks,
            "workers": fit.workers,
            "shift": fit.shift,
            "ratings": panel.rows,
            "gold": pd.DataFrame({"score": panel.gold}),
        }
        groups |= {
            root + name: table_as_dataset(table)
            for name, table in tables.items()
            if table is not None
        }
        groups[root + "posterior"] = fit.idata["posterior"].to_dataset().drop_attrs()
        hyperpriors = {
            name: describe(given) for name, given in (fit.recipe.hyperpriors or {}).items()
        }
        settings.append(
            {
                "part": part if isinstance(part, int | None) else str(part),
                "levels": panel.scale and panel.scale.levels,
                "model": asdict(fit.design.settings),
                "recipe": {
                    "method": fit.recipe.method,
                    "hyperpriors": hyperpriors,
                    "most_sweeps": fit.recipe.most_sweeps,
                },
                "diagnostics": asdict(fit.diagnostics),
                "notes": fit.notes,
                "interval": fit.interval,
            }
        )
    write_netcdf(path, FORMAT, VERSION, {"split": column, "parts": settings}, groups)


def load_raters(path: PathLike, tree: xr.DataTree) -> RaterFit | SplitFit:
    with decoding(path, tree.attrs, FORMAT, VERSION):
        settings = json.loads(tree.attrs["settings"])
        column = settings["split"]
        parts = {
            own["part"]: _load_part(tree[_root(column, at)], own)
            for at, own in enumerate(settings["parts"])
        }
        return parts[None] if column is None else SplitFit(column, parts)


def _root(column: str | None, at: int) -> str:
    return "/" if column is None else f"/part{at + 1}/"


def _load_part(tree: Any, settings: Mapping[str, Any]) -> RaterFit:
    tables = {
        name: dataset_as_table(group)
        for name, group in tree.children.items()
        if name != "posterior"
    }
    panel = Panel(
        rows=tables["ratings"],
        workers=pd.Index(tables["workers"]["worker"]).rename(None),
        tasks=pd.Index(tables["tasks"]["task"]).rename(None),
        gold=tables["gold"]["score"].to_numpy(),
        scale=settings["levels"] and Scale(tuple(settings["levels"])),
    )
    return RaterFit(
        tasks=tables["tasks"],
        workers=tables["workers"],
        shift=tables.get("shift"),
        idata=xr.DataTree.from_dict({"posterior": tree["posterior"].to_dataset()}),
        diagnostics=Diagnostics(**settings["diagnostics"]),
        notes=tuple(settings["notes"]),
        interval=settings["interval"],
        design=Design(panel, Settings(**settings["model"])),
        recipe=Recipe(**settings["recipe"]),
    )
