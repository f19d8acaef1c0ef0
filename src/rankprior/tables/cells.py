"""A column in memory that remembers where its cells came from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rankprior.arrays import Flags
from rankprior.tables.headers import unnamed
from rankprior.tables.table import Row, Table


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
            at = int(np.argmax(bad))
            raise self.table.error(self.row_of(at), self.name, self.values.iloc[at], problem)

    def ids(self, of_what: str) -> pd.Series:
        """Return the cells as ids, none of which may be blank."""
        values = self.values
        if isinstance(values.dtype, pd.CategoricalDtype):
            values = values.astype(object).infer_objects()
        blank = values.isna() | (values == "") if values.dtype == "str" else values.isna()
        self.refuse(blank.to_numpy(), f"names no {of_what}. Fill it in or remove the row.")
        return values.reset_index(drop=True)


def collect_rows(table: Table, names: Sequence[str] | None = None) -> pd.DataFrame:
    """Bring columns into memory, without the rows in which all of them are blank."""
    rows = table.collect(lambda frame: frame if names is None else frame.select(names))
    blank = rows.isna().all(axis="columns")
    return rows[~blank] if blank.any() else rows


def id_text(ids: object) -> pd.Index:
    """Spell ids as text, so that 10, 10.0 and '10' find the same thing."""
    index = pd.Index(ids)
    if index.dtype.kind == "f":
        return index.astype("str").str.removesuffix(".0")
    return index.astype("str")


def other_columns(table: Table, rows: pd.DataFrame, used: set[str]) -> pd.DataFrame:
    """Return the user's remaining columns, as numbers where that loses nothing."""
    blank = {unnamed(at) for at in range(1, len(table.columns) + 1)}
    kept = {
        name: _restore_numbers(values) if table.text_only else values
        for name, values in rows.items()
        if name not in used and not (name in blank and values.isna().all())
    }
    return pd.DataFrame(kept, index=rows.index).reset_index(drop=True)


def _restore_numbers(values: pd.Series) -> pd.Series:
    text = pa.array(values)
    for kind, dtype in (
        (pa.int64(), "Int64" if text.null_count else "int64"),
        (pa.float64(), float),
    ):
        try:
            pc.cast(text[:100], kind)  # a failing cast still visits every cell
            numbers = pc.cast(text, kind)
        except pa.ArrowInvalid:
            continue
        written = text if kind == pa.int64() else pc.replace_substring_regex(text, r"\.0$", "")
        if pc.all(pc.equal(pc.cast(numbers, text.type), written)).as_py():
            return pd.Series(pd.arrays.ArrowExtensionArray(numbers), values.index).astype(dtype)
    return values


def free_names(own: Sequence[str], ours: Sequence[str]) -> list[str]:
    """Return the user's column names, with `_input` added to any that we use."""
    taken, names = {name.casefold() for name in ours}, []
    for name in own:
        renamed = name
        while renamed.casefold() in taken or (renamed != name and renamed in own):
            renamed += "_input"
        names.append(renamed)
    return names


def beside(results: pd.DataFrame, own: pd.DataFrame, after: int) -> pd.DataFrame:
    """Insert the user's columns among ours."""
    own = own.set_axis(free_names(list(own), list(results)), axis="columns").set_axis(results.index)
    return pd.concat([results.iloc[:, :after], own, results.iloc[:, after:]], axis="columns")
