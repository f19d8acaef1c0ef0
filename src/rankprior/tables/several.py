"""Several files with the same columns, as one table."""

from collections.abc import Callable, Sequence
from contextlib import suppress

import duckdb
import narwhals as nw
import pandas as pd

from rankprior.tables.errors import InputError, listing
from rankprior.tables.names import plain
from rankprior.tables.table import Frame, Query, Row, Table


class SeveralTables(Table):
    """Each file keeps its own encoding, separator and order of columns."""

    def __init__(self, name: str, parts: Sequence[Table]) -> None:
        self._parts, self._names = parts, {plain(column): column for column in parts[0].columns}
        for part in parts:
            if sorted(map(plain, part.columns)) != sorted(map(plain, parts[0].columns)):
                raise InputError(
                    f"{part.name} has the columns {listing(part.columns)}, but {parts[0].name} has "
                    f"{listing(parts[0].columns)}. Files that are read together need the same ones."
                )
        super().__init__(name, self._stacked(parts), None)
        self.text_only = all(part.text_only for part in parts)
        self.comma_separated = all(part.comma_separated for part in parts)

    def row_at(self, position: int) -> Row:
        for part in self._parts:
            size = int(part.collect(lambda frame: frame.select(nw.len())).iloc[0, 0])
            if position < size:
                return f"{part.row_at(position)} of {part.name}"
            position -= size
        return None

    def first_row(self, condition: nw.Expr, prepare: Query = lambda frame: frame) -> Row:
        for part in self._parts:
            if row := part.first_row(condition, self._renamed):
                return f"{row} of {part.name}"
        return None

    def _renamed(self, frame: Frame) -> Frame:
        return frame.rename(
            {name: self._names.get(plain(name), name) for name in frame.collect_schema()}
        )

    def _stacked(self, parts: Sequence[Table]) -> Frame:
        if len(parts) == 1:
            return self._renamed(parts[0].frame).select(*self._names.values())
        # Halves keep the query shallow, however many files there are.
        return nw.concat(
            [self._stacked(parts[: len(parts) // 2]), self._stacked(parts[len(parts) // 2 :])]
        )

    def _run(self, build: Callable[[], Frame]) -> pd.DataFrame:
        with suppress(duckdb.Error):
            return super()._run(build)
        for part in self._parts:  # each mends itself or names its own fault
            part.collect(lambda frame: frame.select(nw.all().count()))
        self.frame = self._stacked(self._parts)
        return super()._run(build)
