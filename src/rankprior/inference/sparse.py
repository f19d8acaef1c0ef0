"""Rows of sparse matrices."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from rankprior.arrays import Floats, Ints, distinct_rows

# Array elements in one block of work.
BLOCK = 60_000


def from_entries(values: Floats, rows: Ints, columns: Ints, shape: tuple[int, int]) -> Any:
    """Add up values at their places. Short indices pass to every product, and spare its memory."""
    return sparse.csr_array((values, (rows.astype(np.int32), columns.astype(np.int32))), shape)


def side_by_side(blocks: Sequence[Any], rows: int) -> Any:
    """Join matrices with the same rows, of which there may be none."""
    return sparse.hstack([sparse.csr_array((rows, 0)), *blocks], format="csr")


def with_entries(rows: Any, values: Floats) -> Any:
    """Return a matrix with these values in place of the stored ones."""
    return sparse.csr_array((values, rows.indices, rows.indptr), rows.shape)


def row_of_entries(rows: Any) -> Ints:
    return np.repeat(np.arange(rows.shape[0], dtype=np.int32), np.diff(rows.indptr))


def by_depth(rows: Any) -> Iterator[tuple[Ints, Ints]]:
    """Yield the rows that have a first entry and where it is stored, then a second, and so on."""
    sizes = np.diff(rows.indptr)
    going = np.arange(len(sizes))
    for depth in range(sizes.max(initial=0)):
        going = going[sizes[going] > depth]
        yield going, rows.indptr[going] + depth


def distinct_sparse_rows(rows: Any) -> tuple[Ints, Ints]:
    """Return one position for each distinct row, and which of them each row equals."""
    keys, used = np.zeros(rows.shape[0], np.int64), 1
    for going, entries in by_depth(rows):
        first, which = distinct_rows([keys[going], rows.indices[entries], rows.data[entries]])
        keys[going] = used + which
        used += len(first)
    return distinct_rows([keys])


def blocks_of(rows: Any) -> list[slice]:
    """Return runs of rows that are small enough to make dense, if there are any columns."""
    step = BLOCK // max(rows.shape[1], 1) + 1
    return [slice(at, at + step) for at in range(0, rows.shape[0] * bool(rows.shape[1]), step)]


def variances_of(rows: Any, covariance: Floats) -> Floats:
    """Return the variance of each row's weighted sum."""
    found = np.zeros(rows.shape[0])
    for at in blocks_of(rows):
        part = rows[at]
        found[at] = np.einsum("rc,rc->r", part @ covariance, part.toarray())
    return found.clip(min=0)
