"""Item, task and worker ids: their spelling, their order and their repeats."""

import numpy as np
import pandas as pd
import pyarrow as pa

from rankprior.arrays import Ints
from rankprior.errors import InputError
from rankprior.io.engine import connect
from rankprior.io.names import candidates
from rankprior.io.numbers import read_measurements

# Text that a spreadsheet would run. Names such as "@home" or "-273" are left as they are.
FORMULA = r"^\s*(=|[-+@].*[-+*/^&=(|!])"


def sort_order(ids: pd.Index) -> Ints:
    """Return the positions that sort ids. DuckDB sorts text four times faster than Arrow."""
    if ids.dtype != "str":
        return np.asarray(ids.argsort())
    return _query_ids(ids, "SELECT place FROM ids ORDER BY id")


def all_distinct(ids: pd.Index) -> bool:
    """Whether no id repeats. Sorting hashes of text is far quicker than tabulating the text."""
    if ids.dtype == "str" and np.diff(np.sort(_query_ids(ids, "SELECT hash(id) FROM ids"))).all():
        return True
    return bool(ids.is_unique)


def _query_ids(ids: pd.Index, query: str) -> Ints:
    with connect() as connection:
        connection.register("ids", pa.table({"id": ids.array, "place": np.arange(len(ids))}))
        return np.asarray(connection.sql(query).to_arrow_table()[0])


def id_text(ids: object) -> pd.Index:
    """Spell ids as text, so that 10, 10.0 and '10' find the same thing."""
    index = pd.Index(ids)
    if index.dtype.kind == "f":
        return index.astype("str").str.removesuffix(".0")
    return index.astype("str")


def join_keys(one: pd.Index, other: pd.Index) -> tuple[pd.Index, pd.Index]:
    """Spell two tables' distinct ids alike.

    An export through floats turns 10 into 10.0, and our CSV puts an apostrophe before a formula.
    """
    exact = id_text(one), id_text(other)
    loose = [_undefused(ids.str.replace(r"^(\d+)\.0$", r"\1", regex=True)) for ids in exact]
    return (loose[0], loose[1]) if all(ids.is_unique for ids in loose) else exact


def _undefused(ids: pd.Index) -> pd.Index:
    if not ids.str.startswith("'").any():
        return ids
    return ids.str.replace(f"^'({FORMULA[1:]})", r"\1", regex=True)


def stated_order(ids: pd.Index, columns: pd.DataFrame, source: str) -> Ints:
    """Return the positions of the rows, best first.

    Rows that are sorted by id say nothing, so a column `rank` then decides. Any other conflict
    could as well be a stale column in a table that was sorted since.
    """
    found = candidates(list(columns), {"rank"})
    if not found:
        return np.arange(len(ids))
    ranks, _ = read_measurements(columns[found[0]])
    if (bad := ~np.isfinite(ranks)).any():
        raise InputError(f"{source}: item {str(ids[bad][0])!r} has no number as its {found[0]!r}.")
    by_id = any(each.is_monotonic_increasing for each in (ids, pd.to_numeric(ids, errors="coerce")))
    if not by_id and (np.diff(ranks) < 0).any():
        raise InputError(
            f"{source}: the rows and the column {found[0]!r} give different orders. "
            "Sort by that column, or remove it."
        )
    return np.argsort(ranks, kind="stable")
