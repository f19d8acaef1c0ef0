"""A table in whichever engine holds it, with errors that point at a cell."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rankprior.arrays import Flags, Ints
from rankprior.errors import InputError
from rankprior.io.names import column_names
from rankprior.progress import reporting

ROW = "_rankprior_row"

type Frame = nw.LazyFrame[Any]
type Row = int | str | None
"""A row as the user knows it, or None where the engine keeps no order."""
type Query = Callable[[Frame], Frame]

# Floats hold every integer up to here.
EXACT_INTEGERS = 2**53
# Spark takes a dot for a path into a struct. This stands in for it, and options still match.
SPARK_DOT = "\N{ONE DOT LEADER}"


def grouped(frame: Frame, keys: Sequence[str], *aggregates: nw.Expr) -> Frame:
    """Group under other names, since on DuckDB Narwhals reads a key's dots and backticks as SQL."""
    names = {key: f"_rankprior_key_{at}" for at, key in enumerate(keys) if {".", "`"} & set(key)}
    if not names:
        return frame.group_by(keys).agg(aggregates)
    groups = frame.rename(names).group_by([names.get(key, key) for key in keys]).agg(aggregates)
    return groups.rename({alias: key for key, alias in names.items()})


class Table:
    """Named columns that are queried through Narwhals and collected as pandas."""

    def __init__(self, name: str, frame: Frame, numbered: Callable[[], Frame] | None) -> None:
        """`numbered` gives the same rows with a `ROW` column. Only errors need it."""
        self.name = name
        self.frame = frame
        self.decimal: str | None = None
        self.comma_separated = False
        self.text_only = False
        self.connection: Any = None
        self.origins: Ints | None = None  # after reshaping, each row's position in the source
        self._numbered = numbered

    @property
    def columns(self) -> list[str]:
        return self.frame.collect_schema().names()

    @property
    def is_remote(self) -> bool:
        """Whether the rows are on a cluster, from which few should be fetched."""
        return self.frame.implementation.is_spark_like()

    def collect(self, query: Query = lambda frame: frame) -> pd.DataFrame:
        """Run a query in the engine and bring its result into memory."""
        return self._run(lambda: query(self.frame))

    def spill_early(self) -> None:
        """Have our own DuckDB work on disk, for a query that holds something for every row."""
        if self.connection is not None:
            ((threads,),) = self.connection.sql("SELECT current_setting('threads')").fetchall()
            self.connection.execute(f"SET memory_limit = '{max(1000, 250 * threads)}MB'")

    def row_at(self, position: int) -> Row:
        """Return the number by which the user knows the row at this position of `collect()`."""
        numbered = self._numbered
        if numbered is None:
            return None
        return int(self._run(lambda: numbered().select(ROW))[ROW].iloc[position])

    def first_row(self, condition: nw.Expr, prepare: Query = lambda frame: frame) -> Row:
        """Return the first row that meets a condition, if the engine keeps rows in order."""
        numbered = self._numbered
        if numbered is None:
            return None
        first = self._run(lambda: prepare(numbered()).filter(condition).select(nw.col(ROW).min()))
        return None if first[ROW].isna().all() else int(first[ROW].iloc[0])

    def error(self, row: Row, column: str, value: object, problem: str) -> InputError:
        """Build the error for one cell."""
        place = f"{self.name}, row {row}" if row else self.name
        shown = "a blank" if pd.isna(value) else repr(str(value)[:60])
        return InputError(f"{place}, column {column!r}: {shown} {problem}")

    def _run(self, build: Callable[[], Frame]) -> pd.DataFrame:
        with reporting(f"Reading {self.name}"):
            return to_pandas(build().collect())


@dataclass(frozen=True)
class Cells:
    """The values of one column, and the way from a position among them to a row of the source."""

    table: Table
    name: str
    values: pd.Series
    row_of: Callable[[int], Row]

    @classmethod
    def of(cls, table: Table, rows: pd.DataFrame, name: str) -> "Cells":
        """Take a column from `table.collect()`, from which rows may have been dropped since."""
        return cls(table, name, rows[name], lambda at: table.row_at(int(rows.index[at])))

    def refuse(self, bad: Flags, problem: str) -> None:
        """Raise an error for the first bad cell, if there is one."""
        if bad.any():
            raise self.error(bad, problem)

    def error(self, bad: Flags, problem: str) -> InputError:
        at = int(np.argmax(bad))
        return self.table.error(self.row_of(at), self.name, self.values.iloc[at], problem)

    def ids(self, of_what: str) -> pd.Series:
        """Return the cells as ids, none of which may be blank."""
        values = self.values
        if isinstance(values.dtype, pd.CategoricalDtype):
            values = values.astype(object).infer_objects()
        blank = values.isna() | (values == "") if values.dtype == "str" else values.isna()
        self.refuse(blank.to_numpy(), f"names no {of_what}. Fill it in or remove the row.")
        return values.reset_index(drop=True)

    def distinct_items(self) -> pd.Index:
        """Return the cells as item ids, none of which may repeat."""
        ids = pd.Index(self.ids("item")).rename(None)
        self.refuse(ids.duplicated(), "is on an earlier row too. Keep one row per item.")
        return ids


def collect_rows(table: Table, names: Sequence[str] | None = None) -> pd.DataFrame:
    """Bring columns into memory, without the rows in which all of them are blank."""
    rows = table.collect(lambda frame: frame if names is None else frame.select(names))
    blank = rows.isna().all(axis="columns")
    return rows[~blank] if blank.any() else rows


def to_pandas(frame: nw.DataFrame[Any]) -> pd.DataFrame:
    if frame.implementation.is_pandas():
        return frame.to_native()
    return _from_arrow(frame.to_arrow())


def plain_frame(native: Any) -> Any:
    """Return a user's frame in a form that Narwhals can query."""
    if isinstance(native, pa.Table):
        # Of the two, only pandas can aggregate ordered categories and durations.
        kinds = native.schema.types
        if not any(getattr(kind, "ordered", False) or pa.types.is_duration(kind) for kind in kinds):
            return _plain_arrow(native)
        native = _from_arrow(native)
    if isinstance(native, pd.DataFrame):
        return _plain_pandas(native)
    if hasattr(native, "sparkSession"):
        return native.toDF(*(name.replace(".", SPARK_DOT) for name in native.columns))
    return native


def _plain_pandas(frame: pd.DataFrame) -> pd.DataFrame:
    """Move labels out of the index, and give names, mixed and Arrow columns one plain type."""
    labelled = any(frame.index.names) or not pd.api.types.is_numeric_dtype(frame.index)
    repeated = set(frame.index.names) & set(frame.columns)
    frame = frame.reset_index(drop=bool(repeated) or not labelled, allow_duplicates=True)
    frame = frame.set_axis(column_names(frame.columns), axis="columns")
    for name, kind in frame.dtypes.items():
        first = next(iter(frame[name].dropna()), "") if kind == "object" else None
        if isinstance(kind, pd.ArrowDtype) or isinstance(first, Decimal):
            frame[name] = _from_arrow(pa.table({name: pa.array(frame[name])}))[name]
        elif kind == "object" and pd.api.types.is_scalar(first):
            frame[name] = frame[name].astype("str")
    return frame


def _plain_arrow(table: pa.Table) -> pa.Table:
    """Replace the types that Arrow can neither group nor compare."""
    return pa.table([_plain_column(column) for column in table.columns], table.column_names)


def _plain_column(column: pa.ChunkedArray) -> pa.ChunkedArray:
    kind = column.type
    if pa.types.is_dictionary(kind) and not kind.ordered:
        return _plain_column(column.cast(kind.value_type))
    if pa.types.is_decimal(kind):
        # By way of text, 4.1 becomes the float nearest to it. Warehouses keep ids as decimals.
        text = column.cast(pa.large_string())
        longest = pc.max(pc.utf8_length(text)).as_py() or 0
        return text.cast(pa.float64() if kind.scale else pa.int64() if longest < 19 else text.type)
    return column.cast(pa.large_string()) if kind == pa.string_view() else column


def _from_arrow(table: pa.Table) -> pd.DataFrame:
    table = _plain_arrow(table)
    frame = table.to_pandas()
    for name, column in zip(table.column_names, table.columns, strict=True):
        if pa.types.is_integer(column.type) and column.null_count and is_long(frame[name]).any():
            nullable = pd.UInt64Dtype() if column.type == pa.uint64() else pd.Int64Dtype()
            frame[name] = nullable.__from_arrow__(column)
    return frame


def is_long(numbers: pd.Series, limit: float = EXACT_INTEGERS) -> pd.Series:
    return numbers.astype(float).abs() >= limit
