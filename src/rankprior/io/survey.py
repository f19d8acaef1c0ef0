"""Facts about a table's columns, by which a reading of it is tested. Each is found on first use."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from rankprior.arrays import Floats
from rankprior.errors import InputError
from rankprior.io.coding import SHORT_SCALE, Coding, far_values, usual_scale
from rankprior.io.names import plain
from rankprior.io.numbers import read_measurements, without_percent
from rankprior.io.reshaping import View, could_be_totals, holds_several
from rankprior.io.table import Cells, Frame, Table, grouped
from rankprior.io.vocabulary import NOT_A_COUNT, ONE_RATER

ROWS_SURVEYED = 5000
# With more distinct ids per row than this, most items have one row.
MOSTLY_SINGLE = 0.8
HIGHEST_MARK = 100


class Survey:
    """A table's first rows and, where those cannot tell, its whole columns."""

    def __init__(self, table: Table, options: Mapping[str, Any]) -> None:
        self.table, self.options = table, options
        self._numbers: dict[str, Floats] = {}
        self._variety: dict[tuple[tuple[str, ...], bool], tuple[float, int]] = {}

    @cached_property
    def rows(self) -> pd.DataFrame:
        rows = self._head
        return rows.iloc[:-1] if len(rows) > 2 and could_be_totals(rows, None) else rows

    @cached_property
    def _head(self) -> pd.DataFrame:
        return self.table.collect(lambda frame: frame.head(ROWS_SURVEYED))

    def without_second_pass(self) -> Table:
        """Return the table, from memory if the survey has already read all of a file."""
        if "_head" in vars(self) and len(self._head) < ROWS_SURVEYED and self.table.text_only:
            return View.in_memory(self.table, self._head, np.arange(len(self._head)))
        return self.table

    def cells(self, name: str) -> Cells:
        return Cells(self.table, name, self.rows[name], lambda _: None)

    def holds_several(self, name: str) -> bool:
        """Whether the cells are lists or histograms."""
        kind = self.table.frame.collect_schema()[name]
        if kind == nw.String and not self.table.is_remote:
            return holds_several(self.rows[name])
        return kind.is_nested() or kind == nw.Object

    def in_percent(self, name: str) -> bool:
        return without_percent(self.cells(name))[1]

    def numbers(self, name: str) -> Floats:
        """NaN is a blank, and infinity is no number."""
        if name not in self._numbers:
            self._numbers[name] = read_measurements(without_percent(self.cells(name))[0].values)[0]
        return self._numbers[name]

    def known(self, name: str) -> Floats:
        """Return the numbers, or none if most cells are something else."""
        numbers = self.numbers(name)
        finite = numbers[np.isfinite(numbers)]
        return finite if len(finite) >= np.isinf(numbers).sum() else finite[:0]

    def ratings(self, name: str) -> Floats:
        """Return what the column holds if it is read as ratings."""
        try:
            ratings = Coding.of(self.table, name, self.options).read(self.cells(name))
        except InputError:
            ratings = self.known(name)
        return ratings[~np.isnan(ratings)]

    def looks_single(self, name: str) -> bool:
        """Whether the values are the few that single ratings take, apart from codes."""
        distinct, uses = np.unique(self.ratings(name), return_counts=True)
        if not len(distinct):
            return False
        scale = usual_scale(distinct[~far_values(distinct, uses.astype(np.float64))])
        return scale is not None and len(scale) <= SHORT_SCALE

    def ids_per_row(self, *names: str, whole: bool = True) -> float:
        """Return distinct values over rows. The first rows suffice if they show many repeats."""
        if (names, whole) not in self._variety:

            def count(frame: Frame) -> Frame:
                keys = frame.select(names) if whole else frame.select(names).head(ROWS_SURVEYED)
                groups = grouped(keys, names, nw.len().alias("_rows"))
                return groups.select(ids=nw.len(), rows=nw.col("_rows").sum())

            if whole and (
                self.ids_per_row(*names, whole=False) <= MOSTLY_SINGLE
                or self._variety[names, False][1] < ROWS_SURVEYED
            ):
                return self._variety[names, False][0]
            ids, rows = self.table.collect(count).fillna(0).iloc[0]
            self._variety[names, whole] = (ids / rows if rows else 1, rows)
        return self._variety[names, whole][0]

    def could_count(self, name: str) -> bool:
        """Whether the column holds whole numbers from 0 up, and does more than number the rows."""
        known = self.known(name)
        whole = len(known) and (known >= 0).all() and (known % 1 == 0).all() and known.max() > 1
        return bool(whole) and not NOT_A_COUNT.search(plain(name)) and not self.numbers_rows(name)

    def numbers_rows(self, name: str) -> bool:
        numbers = self.numbers(name)
        return (
            len(numbers) > 2
            and numbers[0] in (0, 1)
            and bool((numbers[1:] == numbers[:-1] + 1).all())
        )

    def marks(self, names: Sequence[str], any_name: bool) -> list[str]:
        """Return the columns that could each hold one rater's marks, if there are several."""
        found = [name for name in names if ONE_RATER.fullmatch(plain(name))]
        if len(found) < 2 and any_name:
            found = [name for name in names[1:] if not NOT_A_COUNT.search(plain(name))]
        found = [
            name
            for name in found
            if len(ratings := self.ratings(name)) and np.abs(ratings).max() <= HIGHEST_MARK
        ]
        return found if len(found) > 1 else []
