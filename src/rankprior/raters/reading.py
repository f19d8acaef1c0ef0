"""Read a panel, whole or in parts."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from rankprior.arrays import Floats
from rankprior.raters.options import PanelOptions, Settings
from rankprior.raters.panel import ENDS, Panel
from rankprior.raters.saturation import RULES
from rankprior.tables.cells import Cells, collect_rows
from rankprior.tables.errors import InputError, listing
from rankprior.tables.ids import id_text
from rankprior.tables.names import (
    ITEM_TIERS,
    RATING_NAMES,
    TIME_NAMES,
    USER_NAMES,
    chosen_column,
    lookup,
    only,
    vocabulary,
)
from rankprior.tables.numbers import read_count_columns, read_ratings_column
from rankprior.tables.scale import Scale, declared_scale
from rankprior.tables.scale_finding import settle_scale
from rankprior.tables.sources import Source, open_table
from rankprior.tables.table import Table
from rankprior.tables.times import read_times

type Gold = str | Mapping[Any, float]

REQUIRED = {
    "worker": (vocabulary("worker workerid"), USER_NAMES),
    "task": (
        vocabulary("task taskid"),
        *ITEM_TIERS[:2],
        ITEM_TIERS[3] | vocabulary("stimulus image question submission essay"),
    ),
    "rating": ({"rating"}, RATING_NAMES | {"label"}),
}
OPTIONAL = {
    "position": (vocabulary("position pos trial step sequence seq"),),
    "time": (TIME_NAMES,),
    "order": (vocabulary("order direction"),),
}
# Ratings on a finer grid than this are measurements, unless a scale is declared.
MOST_INFERRED_LEVELS = 201


def read_panels(
    source: Source, settings: Settings, gold: Gold | None, split: str | None, options: PanelOptions
) -> dict[Any, Panel]:
    """Return a panel for each value of the `split` column, or one under the key None."""
    wanted: Mapping[str, Any] = options

    def is_header(names: Sequence[str]) -> bool:
        return all(lookup(names, wanted.get(role), *tiers) for role, tiers in REQUIRED.items())

    with open_table(source, is_header, options) as table:
        extra = {
            "gold": gold if isinstance(gold, str) else None,
            "split": split,
            "saturation": None if settings.saturation in RULES else settings.saturation,
        }
        roles = _find_roles(table, {**wanted, **extra})
        rows = collect_rows(table, list(dict.fromkeys(roles.values())))
        parts: Any = [(None, rows)]
        if split is not None:
            labels = Cells.of(table, rows, roles["split"]).ids("part").to_numpy()
            parts = rows.groupby(labels)
        if rows.empty:
            raise InputError(f"{table.name} holds no ratings.")
        panels = {part: _panel(table, own, roles, settings, gold, options) for part, own in parts}
    if isinstance(gold, Mapping | pd.Series):
        known = set().union(*(id_text(panel.tasks) for panel in panels.values()))
        if unknown := [task for task in id_text(list(dict(gold))) if task not in known]:
            raise InputError(f"The gold tasks {listing(unknown)} are not among the rated tasks.")
    return panels


def _find_roles(table: Table, wanted: Mapping[str, Any]) -> dict[str, str]:
    roles = {
        role: chosen_column(table.columns, wanted[role], role, table.name)
        for role in (*REQUIRED, *OPTIONAL, "gold", "split", "saturation")
        if wanted.get(role) is not None
    }
    for role, tiers in (REQUIRED | OPTIONAL).items():
        taken = {roles[own] for own in (*REQUIRED, *OPTIONAL) if own in roles}
        settled = role in roles or (
            role in ("position", "time") and {"position", "time"} & set(roles)
        )
        found = lookup([name for name in table.columns if name not in taken], None, *tiers)
        if not settled and (found or role in REQUIRED):
            roles[role] = only(found, role, table.name, table.columns)
    if len({roles[role] for role in REQUIRED}) < len(REQUIRED):
        raise InputError(f"{table.name}: worker, task and rating must be three different columns.")
    return roles


def _panel(
    table: Table,
    source: pd.DataFrame,
    roles: Mapping[str, str],
    settings: Settings,
    gold: Gold | None,
    options: PanelOptions,
) -> Panel:
    cells = {role: Cells.of(table, source, name) for role, name in roles.items()}
    ratings = read_ratings_column(cells["rating"])
    rated = ~np.isnan(ratings)
    if len(np.unique(ratings[rated])) < 2:
        raise InputError(f"{table.name}: the column {roles['rating']!r} needs ratings that differ.")
    scale = _scale(cells["rating"], ratings, settings, options)
    if scale is not None:
        ratings = np.where(
            scale.positions(ratings) >= 0, scale.values[scale.positions(ratings)], ratings
        )
    worker, workers = pd.factorize(cells["worker"].ids("worker"), sort=True)
    task, tasks = pd.factorize(cells["task"].ids("task"), sort=True)
    rows = pd.DataFrame({"worker": worker, "task": task, "rating": ratings})
    rows = rows.assign(**_sequence(cells, rows["worker"], options))
    if "saturation" in cells:
        rows = rows.assign(**_own_flags(cells["saturation"]))

    used = "; ".join(f"{role} = {name!r}" for role, name in roles.items())
    on_scale = "a continuous scale" if scale is None else f"the scale {scale}"
    notes = [
        f"Read {rated.sum():,} ratings of {len(tasks):,} tasks by {len(workers):,} workers on "
        f"{on_scale}. Columns: {used}."
    ]
    if not rated.all():
        notes.append(f"Left out blank ratings: {(~rated).sum():,}.")
    scores = _gold_scores(gold, cells.get("gold"), task, pd.Index(tasks), scale)
    panel = Panel(rows, pd.Index(workers), pd.Index(tasks), scores, scale, tuple(notes))
    return panel.with_rows(rows[rated])


def _scale(
    cells: Cells, ratings: Floats, settings: Settings, options: PanelOptions
) -> Scale | None:
    if "scale" in options and settings.likelihood == "normal":
        scale = declared_scale(options["scale"], ratings)
        cells.refuse(
            (ratings < scale.levels[0]) | (ratings > scale.levels[-1]),
            f"is outside the scale {scale}. Correct it, or change --scale.",
        )
        return scale
    if "scale" not in options and settings.likelihood != "rounded":
        distinct = np.unique(ratings[~np.isnan(ratings)])
        fine = np.ptp(distinct) / np.diff(distinct).min() >= MOST_INFERRED_LEVELS
        if fine and (len(distinct) > 12 or len(distinct) > len(ratings) / 2):
            return None
    return settle_scale(cells, ratings, np.ones(len(ratings)), options.get("scale"))[0]


def _sequence(
    cells: Mapping[str, Cells], worker: pd.Series, options: PanelOptions
) -> dict[str, pd.Series]:
    """Return each rating's position from 1, and the name of its worker's order, where known."""
    columns, place = {}, cells.get("position")
    if "order" in cells:
        order = cells["order"].ids("order").astype("str").str.casefold()
        varies = order != order.groupby(worker).transform("first")
        if not varies.any():
            columns["order"] = order
        elif place is None and "order" not in options and order.str.match(r"\d").all():
            place = cells["order"]  # many files call the position `order`
        else:
            cells["order"].refuse(
                varies.to_numpy(), "is a second order for one worker. Correct it, or set --order."
            )
    if place is not None:
        (keys,) = read_count_columns([place])
        place.refuse(np.isnan(keys), "is no position. Fill it in or remove the row.")
    elif "time" in cells:
        keys = read_times(cells["time"], options.get("time_format"))
    else:
        return columns
    # Ratings made at one time share a position, so that neither counts as after the other.
    position = pd.Series(keys).groupby(worker).rank(method="min").astype(np.int64)
    return {**columns, "position": position} if position.max() > 1 else columns


def _own_flags(cells: Cells) -> dict[str, Any]:
    text = cells.values.astype("str").str.casefold()
    flags = {end: (text == end).to_numpy() for end in ENDS}
    words = (text == "both").to_numpy(), flags["top"] | flags["bottom"]
    rest = Cells(cells.table, cells.name, text.mask(words[0] | words[1]), cells.row_of)
    numbers = np.nan_to_num(read_ratings_column(rest))
    cells.refuse(~np.isin(numbers, (0, 1)), "is none of 0, 1, true, false, top, bottom and both.")
    return {"top": flags["top"] | words[0] | (numbers == 1), "bottom": flags["bottom"] | words[0]}


def _gold_scores(
    gold: Gold | None, cells: Cells | None, task: Any, tasks: pd.Index, scale: Scale | None
) -> Floats:
    scores = np.full(len(tasks), np.nan)
    if cells is not None:
        values = read_ratings_column(cells)
        given = ~np.isnan(values)
        scores[task[given][::-1]] = values[given][::-1]
        cells.refuse(
            given & (values != scores[task]), "is a second gold score for its task. Keep one."
        )
    elif gold is not None:
        keyed = pd.Series(gold)
        numbers = pd.to_numeric(keyed, errors="coerce").set_axis(id_text(keyed.index))
        if not np.isfinite(numbers).all():
            raise InputError(f"Every gold score must be a number; got {gold}.")
        scores = numbers.reindex(id_text(tasks)).to_numpy(np.float64)
    if (
        scale is not None
        and (off := (scores < scale.levels[0]) | (scores > scale.levels[-1])).any()
    ):
        raise InputError(
            f"The gold score {scores[off][0]:g} of task {tasks[off][0]!r} is outside the scale "
            f"{scale}. Gold scores must be in the units of the ratings."
        )
    return scores
