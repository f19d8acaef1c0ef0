"""The order of a table that is a ranking."""

import numpy as np
import pandas as pd

from rankprior.arrays import Ints
from rankprior.errors import InputError
from rankprior.io.names import candidates
from rankprior.io.numbers import read_measurements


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
