"""The row of totals that people add below a table."""

import re

import numpy as np
import pandas as pd

from rankprior.arrays import Floats

TOTAL_LABEL = re.compile(r"(grand |sub)?(totals?|sum|all|overall|gesamt|summe)\W*", re.IGNORECASE)


def ends_with_totals(rows: pd.DataFrame, counts: Floats, item: str | None) -> bool:
    """Whether the last row adds up the others and is labelled as a total, or not labelled."""
    if len(rows) < 3:
        return False
    last = rows.iloc[-1]
    labelled = any(isinstance(cell, str) and TOTAL_LABEL.fullmatch(cell) for cell in last)
    if not labelled and (item is None or pd.notna(last[item])):
        return False
    given = ~np.isnan(counts[-1])
    return bool(given.any() and np.allclose(counts[-1, given], np.nansum(counts[:-1], 0)[given]))
