"""Array types and small helpers that every layer shares."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

type Floats = NDArray[np.float64]
type Ints = NDArray[np.int64]
type Flags = NDArray[np.bool_]
type Seed = int | np.random.Generator | None


def frozen(values: ArrayLike) -> Floats:
    """Return a read-only float64 view, so that a frozen result cannot be edited in place."""
    view = np.asarray(values, dtype=np.float64).view()
    view.flags.writeable = False
    return view


def ratio(top: ArrayLike, bottom: ArrayLike, empty: float = np.nan) -> Floats:
    """Divide, giving `empty` wherever the bottom is zero."""
    top, bottom = np.broadcast_arrays(np.asarray(top, float), np.asarray(bottom, float))
    quotient: Floats = np.divide(
        top, bottom, out=np.full(top.shape, empty, float), where=bottom != 0
    )
    return quotient[()]


def encode(values: NDArray[Any]) -> tuple[Ints, NDArray[Any]]:
    """Return each value's place among the sorted distinct values, and those values."""
    # Without a hint, pandas sizes its hash table for all values being distinct.
    codes, distinct = pd.factorize(values, sort=True, size_hint=1024)
    return codes, distinct


def distinct_rows(columns: Iterable[NDArray[Any]]) -> tuple[Ints, Ints]:
    """Return one position for each distinct row, and which of them each row equals.

    Distinct rows come in lexicographic order, so nothing built on them depends on row order.
    Hashing column by column is some thirty times faster than `np.unique(axis=0)`.
    """
    key: Any = 0
    span = 1
    for column in columns:
        codes, values = encode(column)
        if span * len(values) >= 2**62:
            key, keys = encode(key)
            span = len(keys)
        key = key * len(values) + codes
        span *= len(values)
    which, keys = encode(key)
    positions = np.empty(len(keys), dtype=np.int64)
    positions[which] = np.arange(len(which))
    return positions, which


def threads() -> int:
    return min(os.cpu_count() or 1, 8)


def in_blocks[T](work: Callable[[slice], T], size: int, step: int) -> list[T]:
    """Apply a function to successive slices, on several threads. There is always one slice."""
    blocks = [slice(at, at + step) for at in range(0, max(size, 1), step)]
    if len(blocks) == 1:
        return [work(blocks[0])]
    with ThreadPoolExecutor(threads()) as pool:
        return list(pool.map(work, blocks))
