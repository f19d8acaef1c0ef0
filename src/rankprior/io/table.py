"""A table in whichever engine holds it, with errors that point at a cell."""

from collections.abc import Callable, Sequence
from typing import Any

import narwhals as nw
import pandas as pd

from rankprior.errors import InputError
from rankprior.io.frames import to_pandas
from rankprior.progress import reporting

ROW = "_rankprior_row"

type Frame = nw.LazyFrame[Any]
type Row = int | str | None
"""A row as the user knows it, or None where the engine keeps no order."""
type Query = Callable[[Frame], Frame]


def grouped(frame: Frame, keys: Sequence[str], *aggregates: nw.Expr) -> Frame:
    """Group under other names, since on DuckDB Narwhals takes a dot in a key for a table's."""
    names = {key: f"_rankprior_key_{at}" for at, key in enumerate(keys) if "." in key}
    if not names:
        return frame.group_by(keys).agg(aggregates)
    groups = frame.rename(names).group_by([names.get(key, key) for key in keys]).agg(aggregates)
    return groups.rename({own: key for key, own in names.items()})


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
