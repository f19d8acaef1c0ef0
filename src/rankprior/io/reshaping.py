"""Bring a table into a plain shape: one column of ids, one value in a cell, no row of totals."""

import ast
import json
import logging
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from rankprior.arrays import Floats, Ints
from rankprior.errors import InputError
from rankprior.io.engine import with_row_numbers
from rankprior.io.names import chosen_column, named, unnamed
from rankprior.io.options import split_list
from rankprior.io.other_columns import free_names
from rankprior.io.table import ROW, Cells, Frame, Query, Row, Table, collect_rows

log = logging.getLogger(__name__)

KEY_SEPARATOR = " | "

LEFT_OUT = "Left out the last row, which holds totals."
TOTAL_LABEL = re.compile(r"(grand |sub)?(totals?|sum|all|overall|gesamt|summe)\W*", re.IGNORECASE)


class View(Table):
    """Other rows or columns made from a table, whose errors still point into that table."""

    def __init__(
        self,
        base: Table,
        frame: Frame,
        row_at: Callable[[int], Row],
        first_row: Callable[[nw.Expr, Query], Row],
    ) -> None:
        super().__init__(base.name, frame, None)
        self.decimal, self.comma_separated = base.decimal, base.comma_separated
        self.text_only, self.connection = base.text_only, base.connection
        self._row_at, self._first_row = row_at, first_row

    @classmethod
    def in_memory(cls, base: Table, rows: pd.DataFrame, origins: Ints) -> "View":
        """`origins` has each row's position in the base."""
        frame = nw.from_native(rows.reset_index(drop=True)).lazy()
        numbered = Table(base.name, frame, lambda: with_row_numbers(frame, ROW))

        def row_at(position: int) -> Row:
            return base.row_at(int(origins[position]))

        def first_row(condition: nw.Expr, prepare: Query) -> Row:
            found = numbered.first_row(condition, prepare)
            return row_at(int(found) - 1) if found else None

        view = cls(base, numbered.frame, row_at, first_row)
        view.origins = origins
        return view

    def row_at(self, position: int) -> Row:
        return self._row_at(position)

    def first_row(self, condition: nw.Expr, prepare: Query = lambda frame: frame) -> Row:
        return self._first_row(condition, prepare)


def key_columns(columns: Sequence[str], wanted: Any) -> list[str]:
    """Return the names in an option for ids. A column whose name has a comma is one name."""
    if not np.isscalar(wanted):
        return split_list(wanted)
    return [str(wanted)] if named(columns, wanted) else split_list(str(wanted))


def keyed(table: Table, wanted: Any, role: str) -> tuple[Table, str]:
    """Return the table and its column of ids, which is a new one if several make the key."""
    names = [
        chosen_column(table.columns, name, role, table.name)
        for name in key_columns(table.columns, wanted)
    ]
    if len(names) == 1:
        return table, names[0]
    (key,) = free_names([KEY_SEPARATOR.join(names)], table.columns)
    # A bar inside a label is doubled, so that no two keys come out alike.
    parts = [
        nw.col(name).cast(nw.String).str.replace_all("|", "||", literal=True) for name in names
    ]

    def with_key(frame: Frame) -> Frame:
        return frame.with_columns(nw.concat_str(parts, separator=KEY_SEPARATOR).alias(key))

    def first_row(condition: nw.Expr, prepare: Query) -> Row:
        return table.first_row(condition, lambda frame: prepare(with_key(frame)))

    table.collect(lambda frame: frame.select(nw.col(names).count()))  # an irregular file mends now
    return View(table, with_key(table.frame), table.row_at, first_row), key


def holds_several(values: pd.Series) -> bool:
    """Whether a column's cells are lists or histograms, as such or written out."""
    first = next(iter(values.dropna()), None)
    return first[:1] in ("[", "{") if isinstance(first, str) else pd.api.types.is_list_like(first)


def unpacked(cell: Any) -> Any:
    """Return a cell as a list or a dictionary, or None if it is neither."""
    if isinstance(cell, str):
        try:
            cell = json.loads(cell) if "'" not in cell else ast.literal_eval(cell)
        except (ValueError, SyntaxError, RecursionError):
            return None
    if not pd.api.types.is_list_like(cell):
        return [] if pd.isna(cell) else None
    if isinstance(cell, Mapping):
        return dict(cell)
    # Arrow gives a map as a list of pairs.
    return dict(cell) if len(cell) and isinstance(next(iter(cell)), tuple) else list(cell)


def _unpacked_column(table: Table, rows: pd.DataFrame, name: str) -> list[Any]:
    found = [unpacked(cell) for cell in rows[name]]
    Cells.of(table, rows, name).refuse(
        np.array([cell is None for cell in found], bool), "is not a list like the others."
    )
    return found


def _local_rows(table: Table) -> pd.DataFrame:
    if table.is_remote:
        raise InputError("On Spark, unpivot or explode the table to a row per rating first.")
    return collect_rows(table)


def melted(table: Table, marks: Sequence[str]) -> tuple[Table, str, str]:
    """Give each mark a row. Return the table, its column of ratings and that of their headers.

    In a cell that holds a list, a rating's header is its place.
    """
    rows, parts = without_totals(_local_rows(table), list(marks), None), []
    empty = {unnamed(at) for at, name in enumerate(rows, 1) if rows[name].isna().all()}
    rows = rows.drop(columns=[name for name in rows if name in empty - {*marks}])
    # An error about a mark then names the columns that it may be in.
    marked = " / ".join(marks[:3]) + " / ..." * (len(marks) > 3)
    rating, header = free_names([marked, "column"], [name for name in rows if name not in marks])
    for name in marks:
        if holds_several(rows[name]):
            lists = [
                cell if isinstance(cell, dict) else dict(enumerate(cell or [None], 1))
                for cell in _unpacked_column(table, rows, name)
            ]
            index = rows.index.repeat([len(cell) for cell in lists])
            columns = {
                rating: pd.array([mark for cell in lists for mark in cell.values()], "str"),
                header: [f"{name} {place}" for cell in lists for place in cell],
            }
            parts.append(pd.DataFrame(columns, index))
        else:
            parts.append(pd.DataFrame({rating: rows[name].astype("str"), header: name}))
    long = pd.concat(parts).sort_index(kind="stable")
    long = pd.concat([rows.drop(columns=list(marks)).loc[long.index], long], axis="columns")
    return View.in_memory(table, long, long.index.to_numpy()), rating, header


def histogram_columns(cells: Sequence[Any]) -> pd.DataFrame:
    """Lay out unpacked histograms, with a column for each key or each place from 1."""
    keyed_cells = [
        cell if isinstance(cell, dict) else dict(enumerate(cell or [], 1)) for cell in cells
    ]
    return pd.DataFrame(keyed_cells, dtype=object).rename(columns=str)


def spread(table: Table, name: str) -> tuple[Table, dict[str, str]]:
    """Give each level of a histogram a column. Return the table, and those columns by key."""
    rows = _local_rows(table)
    cells = _unpacked_column(table, rows, name)
    sizes = np.array([len(cell) if isinstance(cell, list) else 0 for cell in cells])
    Cells.of(table, rows, name).refuse(
        (sizes > 0) & (sizes < sizes.max(initial=0)), "has fewer levels than the other histograms."
    )
    counts = histogram_columns(cells).fillna(0).astype("str").set_axis(rows.index)
    columns = {key: f"{name}[{key}]" for key in counts}
    both = pd.concat([rows.drop(columns=name), counts.rename(columns=columns)], axis="columns")
    view = View.in_memory(table, both, rows.index.to_numpy())
    view.decimal = "."
    return view, columns


def ends_with_totals(rows: pd.DataFrame, counts: Floats, item: str | None) -> bool:
    """Whether the last row adds up the others and is labelled as a total, or not labelled."""
    if len(rows) < 3 or not could_be_totals(rows, item):
        return False
    given = ~np.isnan(counts[-1])
    return bool(given.any() and np.allclose(counts[-1, given], np.nansum(counts[:-1], 0)[given]))


def without_totals(rows: pd.DataFrame, counted: list[str] | None, item: str | None) -> pd.DataFrame:
    """Drop such a row, judged by these columns or else by all but the ids."""
    if len(rows) and could_be_totals(rows, item):
        columns = rows.drop(columns=item) if counted is None else rows[counted]
        numbers = columns.apply(pd.to_numeric, errors="coerce").to_numpy(float, na_value=np.nan)
        if ends_with_totals(rows, numbers, item):
            log.warning(LEFT_OUT)
            return rows.iloc[:-1]
    return rows


def could_be_totals(rows: pd.DataFrame, item: str | None) -> bool:
    last = rows.iloc[-1]
    labelled = any(isinstance(cell, str) and TOTAL_LABEL.fullmatch(cell) for cell in last)
    return labelled or (item is not None and pd.isna(last[item]))
