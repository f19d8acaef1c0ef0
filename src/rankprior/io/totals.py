"""The row of totals that people add below a table."""

import logging
import re

import numpy as np
import pandas as pd

from rankprior.arrays import Floats

log = logging.getLogger(__name__)

LEFT_OUT = "Left out the last row, which holds totals."
TOTAL_LABEL = re.compile(r"(grand |sub)?(totals?|sum|all|overall|gesamt|summe)\W*", re.IGNORECASE)


def ends_with_totals(rows: pd.DataFrame, counts: Floats, item: str | None) -> bool:
    """Whether the last row adds up the others and is labelled as a total, or not labelled."""
    if len(rows) < 3 or not could_be_totals(rows, item):
        return False
    given = ~np.isnan(counts[-1])
    return bool(given.any() and np.allclose(counts[-1, given], np.nansum(counts[:-1], 0)[given]))


def without_totals(rows: pd.DataFrame, counted: list[str] | None, item: str | None) -> pd.DataFrame:
    """Drop such a row, judged by these columns or else by all but the ids."""
    if len(rows) and could_be_totals(rows, item):
        columns = rows.drop(columns=item) if counted is None else rows[counted]
        numbers = columns.apply(pd.to_numeric, errors="coerce").to_numpy(float, na_value=np.nan)
        if ends_with_totals(rows, numbers, item):
            log.warning(LEFT_OUT)
            return rows.iloc[:-1]
    return rows


def could_be_totals(rows: pd.DataFrame, item: str | None) -> bool:
    last = rows.iloc[-1]
    labelled = any(isinstance(cell, str) and TOTAL_LABEL.fullmatch(cell) for cell in last)
    return labelled or (item is not None and pd.isna(last[item]))
