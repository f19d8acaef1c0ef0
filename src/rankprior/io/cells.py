"""A column in memory that remembers where its cells came from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from rankprior.arrays import Flags
from rankprior.errors import InputError
from rankprior.io.table import Row, Table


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
