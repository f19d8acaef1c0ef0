"""Read a panel, whole or in parts."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from rankprior.arrays import Floats
from rankprior.errors import InputError, listing, question
from rankprior.io.coding import Coding
from rankprior.io.ids import id_text
from rankprior.io.names import candidates, chosen_column, lookup, named, only
from rankprior.io.numbers import read_count_columns, read_ratings_column
from rankprior.io.options import split_list
from rankprior.io.reshaping import key_columns, keyed, melted
from rankprior.io.sources import Source, open_table
from rankprior.io.survey import Survey
from rankprior.io.table import Cells, Table, collect_rows
from rankprior.io.times import read_times
from rankprior.io.vocabulary import ITEM_TIERS, OPTIONAL_PANEL_ROLES, PANEL_ROLES
from rankprior.raters.criteria import criterion_column
from rankprior.raters.factors import read_covariates, read_factors, with_conditions_crossed
from rankprior.raters.options import PanelOptions, Settings
from rankprior.raters.panel import ENDS, FACTORS, Panel
from rankprior.raters.saturation import RULES
from rankprior.raters.scale import panel_scale, with_known_ends
from rankprior.scale import Scale

type Gold = str | Mapping[Any, float]

MOST_RATINGS, MOST_PARTS = 50_000_000, 200


def read_panels(
    source: Source, settings: Settings, gold: Gold | None, split: str | None, options: PanelOptions
) -> tuple[dict[Any, Panel], str | None]:
    """Return a panel for each value of a column and its name, or one panel under the key None."""
    wanted: dict[str, Any] = dict(options)

    def is_header(names: Sequence[str]) -> bool:
        if "wide" in options:
            return all(named(names, name) for name in split_list(options["wide"]))
        keys = key_columns(names, wanted.get("task", ()))
        roles = [("worker", wanted.get("worker")), ("rating", wanted.get("rating"))]
        roles += [("task", key) for key in keys] or [("task", None)]
        return all(lookup(names, name, *PANEL_ROLES[role]) for role, name in roles)

    with open_table(source, is_header, options) as table:
        keys = (key_columns(table.columns, each or ()) for each in (options.get("task"), split))
        used = {column for name in chain(*keys) for column in named(table.columns, name)}
        if split is not None:
            table, split = keyed(table, split, "split")
        if "task" in options:
            table, wanted["task"] = keyed(table, options["task"], "task")
        marks = [
            chosen_column(table.columns, name, "wide", table.name)
            for name in split_list(options.get("wide", ()))
        ]
        coding = Coding.of(table, marks[0], options) if marks else None
        if marks:
            table, wanted = _long(table, marks, wanted)
        extra = {
            "gold": gold if isinstance(gold, str) else None,
            "split": split,
            "saturation": None if settings.saturation in RULES else settings.saturation,
        }
        roles = _find_roles(table, {**wanted, **extra})
        coding = coding or Coding.of(table, roles["rating"], options)
        covariates = [
            chosen_column(table.columns, name, "covariates", table.name)
            for name in key_columns(table.columns, options.get("covariates", ()))
        ]
        if roles["rating"] in covariates:
            raise InputError(f"{roles['rating']!r} holds the ratings, so it cannot be a covariate.")
        rows = collect_rows(table, list(dict.fromkeys([*roles.values(), *covariates])))
        if rows.empty:
            raise InputError(f"{table.name} holds no ratings.")
        if criterion := criterion_column(table, rows, roles, {*used, *rows.columns}):
            roles["split"] = split = criterion
            rows = collect_rows(table, [*rows.columns, criterion])
        rows, roles = with_conditions_crossed(table, rows, roles)
        if "frequency" in roles:
            rows = _repeated(rows, Cells.of(table, rows, roles["frequency"]))
        parts: Any = [(None, rows)]
        if split is not None:
            parts = rows.groupby(Cells.of(table, rows, roles["split"]).ids("part").to_numpy())
            if len(parts) > MOST_PARTS:
                raise InputError(
                    f"The column {split!r} makes {len(parts):,} parts; the limit is {MOST_PARTS}."
                )
        panels = {
            part: _panel(table, part_rows, roles, covariates, settings, gold, coding)
            for part, part_rows in parts
        }
    if isinstance(gold, Mapping | pd.Series):
        known = set().union(*(id_text(panel.tasks) for panel in panels.values()))
        if unknown := [task for task in id_text(list(dict(gold))) if task not in known]:
            raise InputError(f"The gold tasks {listing(unknown)} are not among the rated tasks.")
    return panels, split


def _long(table: Table, marks: list[str], wanted: dict[str, Any]) -> tuple[Table, dict[str, Any]]:
    """The marks' headers are the workers or, if `worker=` names those, the tasks."""
    if "rating" in wanted or {"worker", "task"} <= set(wanted):
        raise InputError("With `wide=`, name only the `task=` or only the `worker=` of each row.")
    rest = [name for name in table.columns if name not in marks]
    table, rating, header = melted(table, marks)
    if "worker" in wanted:
        return table, wanted | {"rating": rating, "task": header}
    return table, {"task": _task_of_rows(table, rest), **wanted, "rating": rating, "worker": header}


def _task_of_rows(table: Table, rest: Sequence[str]) -> str:
    found = candidates(rest, *PANEL_ROLES["task"], *ITEM_TIERS[2:]) or rest
    return only(found[:1], "task", table.name, table.columns)


def _repeated(rows: pd.DataFrame, cells: Cells) -> pd.DataFrame:
    (times,) = read_count_columns([cells])
    cells.refuse(times % 1 != 0, "is not a whole number of ratings. Correct the cell.")
    if times.sum() > MOST_RATINGS:
        raise InputError(
            f"{cells.name!r} adds up to more than the limit of {MOST_RATINGS:,} ratings."
        )
    return rows.loc[rows.index.repeat(times.astype(np.int64))]


def _find_roles(table: Table, wanted: Mapping[str, Any]) -> dict[str, str]:
    roles = {
        role: chosen_column(table.columns, wanted[role], role, table.name)
        for role in (*PANEL_ROLES, *OPTIONAL_PANEL_ROLES, *FACTORS, "gold", "split", "saturation")
        if wanted.get(role) is not None
    }
    for role, tiers in (PANEL_ROLES | OPTIONAL_PANEL_ROLES).items():
        others = (*PANEL_ROLES, *OPTIONAL_PANEL_ROLES, "condition")
        taken = {roles[other] for other in others if other in roles}
        settled = role in roles or (
            role in ("position", "time") and {"position", "time"} & set(roles)
        )
        found = lookup([name for name in table.columns if name not in taken], None, *tiers)
        if not settled and (found or role in PANEL_ROLES):
            if not found and role != "task":
                _offer_wide(table, wanted)
            roles[role] = only(found, role, table.name, table.columns)
    if len({roles[role] for role in PANEL_ROLES}) < len(PANEL_ROLES):
        raise InputError(f"{table.name}: worker, task and rating must be three different columns.")
    return roles


def _offer_wide(table: Table, wanted: Mapping[str, Any]) -> None:
    """Stop with that advice if a table without workers or ratings has a column per rater."""
    names = table.columns
    marks = Survey(table, wanted).marks(
        names, any_name=not candidates(names, *PANEL_ROLES["rating"])
    )
    if rest := [name for name in names if marks and name not in marks]:
        row = _task_of_rows(table, rest)
        by_worker = candidates(rest, *PANEL_ROLES["worker"])
        answers = [
            (
                f"each row is a task, and {listing(marks)} are the workers",
                {"task": row, "wide": marks},
            ),
            (
                "each row is a worker, and those columns are the tasks",
                {"worker": (by_worker or [row])[0], "wide": marks},
            ),
        ]
        problem = f"{table.name} has no columns of workers and ratings among {listing(names)}."
        problem += " Name them with `worker=` and `rating=`."
        given = {name: value for name, value in wanted.items() if value is not None}
        raise question(problem, answers[bool(by_worker) :], given)


def _panel(
    table: Table,
    source: pd.DataFrame,
    roles: Mapping[str, str],
    covariates: Sequence[str],
    settings: Settings,
    gold: Gold | None,
    coding: Coding,
) -> Panel:
    cells = {role: Cells.of(table, source, name) for role, name in roles.items()}
    ratings = coding.read(cells["rating"])
    rated = ~np.isnan(ratings)
    if len(np.unique(ratings[rated])) < 2:
        part = cells.get("split")
        where = f" where {part.name!r} is {str(part.values.iloc[0])!r}" if part else ""
        raise InputError(
            f"{table.name}: the column {roles['rating']!r} needs ratings that differ{where}."
        )
    scale, ratings, notes = panel_scale(cells["rating"], ratings, settings, coding)
    worker, workers = pd.factorize(cells["worker"].ids("worker"), sort=True)
    task, tasks = pd.factorize(cells["task"].ids("task"), sort=True)
    rows = pd.DataFrame({"worker": worker, "task": task, "rating": ratings})
    rows["place"] = source.index if table.origins is None else table.origins[source.index]
    rows = rows.assign(**_sequence(cells, rows["worker"], coding.given, notes))
    if "position" in rows and settings.saturation == "sequence" and coding.declared is None:
        scale = with_known_ends(cells["rating"], ratings[rated], scale, coding)
    if "saturation" in cells:
        rows = rows.assign(**_given_flags(cells["saturation"]))
    rows = rows.assign(
        **read_covariates([Cells.of(table, source, name) for name in covariates], rated)
    )

    used = "; ".join(f"{role} = {name!r}" for role, name in roles.items())
    on_scale = "a continuous scale" if scale is None else f"the scale {scale}"
    summary = (
        f"Read {rated.sum():,} ratings of {len(tasks):,} tasks by {len(workers):,} workers on "
        f"{on_scale}. Columns: {used}."
    )
    if not rated.all():
        kind = "blank or missing" if coding.missing else "blank"
        notes.append(f"Left out {kind} ratings: {(~rated).sum():,}.")
    scores = _gold_scores(gold, cells.get("gold"), task, pd.Index(tasks), scale)
    factors = read_factors(cells, task)
    panel = Panel(
        rows, pd.Index(workers), pd.Index(tasks), scores, scale, (summary, *notes), factors
    )
    return panel.with_rows(rows[rated])


def _sequence(
    cells: Mapping[str, Cells], worker: pd.Series, options: Mapping[str, Any], notes: list[str]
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
                varies.to_numpy(), "is a second order for one worker. Correct it, or set `order=`."
            )
    if place is not None:
        (keys,) = read_count_columns([place])
        place.refuse(np.isnan(keys), "is no position. Fill it in or remove the row.")
    elif "time" in cells:
        try:
            keys = read_times(cells["time"], options.get("time_format"))
        except InputError as error:
            if {"time", "time_format"} & set(options):
                raise
            notes.append(f"The ratings are taken in no order, so no shift is fitted. {error}")
            return columns
    else:
        return columns
    # Ratings made at one time share a position, so that neither counts as after the other.
    position = pd.Series(keys).groupby(worker).rank(method="min").astype(np.int64)
    return {**columns, "position": position} if position.max() > 1 else columns


def _given_flags(cells: Cells) -> dict[str, Any]:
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
