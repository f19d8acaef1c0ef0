"""The user's other columns, which travel with the results."""

from collections.abc import Sequence

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rankprior.io.names import unnamed
from rankprior.io.table import SPARK_DOT, Table


def other_columns(table: Table, rows: pd.DataFrame, used: set[str]) -> pd.DataFrame:
    """Return the user's remaining columns, as numbers where that loses nothing."""
    blank = {unnamed(at) for at in range(1, len(table.columns) + 1)}
    kept = {
        str(name).replace(SPARK_DOT, "."): _restore_numbers(values, table.comma_separated)
        if table.text_only
        else values
        for name, values in rows.items()
        if name not in used and not (name in blank and values.isna().all())
    }
    return pd.DataFrame(kept, index=rows.index).reset_index(drop=True)


def _restore_numbers(values: pd.Series, comma_separated: bool) -> pd.Series:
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
        if kind == pa.float64() and not comma_separated and _may_be_grouped(values):
            break
        written = text if kind == pa.int64() else pc.replace_substring_regex(text, r"\.0$", "")
        if pc.all(pc.equal(pc.cast(numbers, text.type), written)).as_py():
            return pd.Series(pd.arrays.ArrowExtensionArray(numbers), values.index).astype(dtype)
    return values


def _may_be_grouped(values: pd.Series) -> bool:
    """Whether every point could lie between thousands, as in a file with semicolons."""
    return bool(values.dropna().str.fullmatch(r"0|-?[1-9]\d{0,2}(?:\.\d{3})?").all())


def free_names(theirs: Sequence[str], ours: Sequence[str]) -> list[str]:
    """Return the user's column names, with `_input` added to any that we use."""
    taken, names = {name.casefold() for name in ours}, []
    for name in theirs:
        renamed = name
        while renamed.casefold() in taken or (renamed != name and renamed in theirs):
            renamed += "_input"
        names.append(renamed)
    return names


def beside(results: pd.DataFrame, theirs: pd.DataFrame, after: int) -> pd.DataFrame:
    """Insert the user's columns among ours."""
    theirs = theirs.set_axis(free_names(list(theirs), list(results)), axis="columns").set_axis(
        results.index
    )
    return pd.concat([results.iloc[:, :after], theirs, results.iloc[:, after:]], axis="columns")
