"""Several files with the same columns, as one table."""

from collections.abc import Callable, Sequence
from contextlib import suppress

import duckdb
import narwhals as nw
import pandas as pd

from rankprior.io.folders import Partitions, absent_from, require_same_columns
from rankprior.io.names import plain
from rankprior.io.table import Frame, Query, Row, Table


class SeveralTables(Table):
    """Each file keeps its own encoding, separator and order of columns."""

    def __init__(self, name: str, parts: Sequence[Table], partitions: Partitions) -> None:
        self._parts, self._names = parts, {plain(column): column for column in parts[0].columns}
        require_same_columns([(part.name, part.columns) for part in parts])
        self._partitions = absent_from(parts[0].columns, partitions)
        super().__init__(name, self._stacked(range(len(parts))), None)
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
        for at, part in enumerate(self._parts):
            if row := part.first_row(condition, lambda own, at=at: prepare(self._whole(own, at))):  # type: ignore[misc]
                return f"{row} of {part.name}"
        return None

    def _whole(self, frame: Frame, place: int) -> Frame:
        """Give a file's rows the first file's names, and the columns that its folders stand for."""
        names = {name: self._names.get(plain(name), name) for name in frame.collect_schema()}
        own = {key: nw.lit(each[place], nw.String) for key, each in self._partitions.items()}
        return frame.rename(names).with_columns(**own) if own else frame.rename(names)

    def _stacked(self, places: range) -> Frame:
        if len(places) == 1:
            frame = self._whole(self._parts[places[0]].frame, places[0])
            return frame.select(*self._names.values(), *self._partitions)
        # Halves keep the query shallow, however many files there are.
        half = len(places) // 2
        return nw.concat([self._stacked(places[:half]), self._stacked(places[half:])])

    def _run(self, build: Callable[[], Frame]) -> pd.DataFrame:
        with suppress(duckdb.Error):
            return super()._run(build)
        for part in self._parts:  # each mends itself or names its own fault
            part.collect(lambda frame: frame.select(nw.all().count()))
        self.frame = self._stacked(range(len(self._parts)))
        return super()._run(build)
