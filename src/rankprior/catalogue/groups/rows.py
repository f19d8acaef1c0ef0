"""Where items stand in a column of labels or numbers, as the rows of a sparse matrix."""

from typing import Any

import numpy as np

from rankprior.arrays import Floats, Ints
from rankprior.inference.sparse import from_entries


def label_rows(items: Ints, codes: Ints, size: int, labels: int) -> Any:
    """Mark each item's labels, and in a last column whether it has any."""
    at = np.r_[items, items], np.r_[codes, np.full(len(codes), labels)]
    rows = from_entries(np.ones(2 * len(items)), *at, (size, labels + 1))
    rows.data[:] = 1  # repeats were added up
    return rows


def knot_rows(values: Floats, knots: Floats) -> Any:
    """Share each value between the two knots around it. A blank has an empty row."""
    items = np.flatnonzero(~np.isnan(values))
    places = np.interp(values[items], knots, np.arange(len(knots)))
    below = places.astype(np.int64).clip(max=len(knots) - 2)
    part = places - below
    at = np.r_[items, items], np.r_[below, below + 1]
    return from_entries(np.r_[1 - part, part], *at, (len(values), len(knots)))


def blank(rows: Any) -> Floats:
    return 1.0 * (np.diff(rows.indptr) == 0)
