"""What the kernels read and change, and how they are compiled.

Ratings and scores are measured from the design's centre.
"""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, cast

import numba

from rankprior.arrays import Flags, Floats, Ints

BIAS, SLOPE, FIRST_COLUMN = range(3)
TASK_MEAN, TASK_SD, TASK_TREND, NOISE_SLOT, PRECISION_SLOT, FIRST_EFFECT = range(6)

# No "nnan" or "ninf": open ends and impossible values are infinite on purpose.
_OPTIONS = {"fastmath": {"reassoc", "contract", "arcp", "nsz"}, "error_model": "numpy"}
_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_DIGEST = hashlib.sha256(_SOURCES).hexdigest()[:12]


def kernel[F: Callable[..., Any]](function: F) -> F:
    return cast(F, numba.njit(function, nogil=True, **_OPTIONS))


def inlined[F: Callable[..., Any]](function: F) -> F:
    return cast(F, numba.njit(function, inline="always", **_OPTIONS))


def cached_kernel[F: Callable[..., Any]](function: F) -> F:
    """Keep a kernel on disk, with those that it calls, if there is a folder to write to."""
    # Numba notices edits to the function's file only, and names its cache after the function.
    function.__qualname__ += f"_{_DIGEST}"
    try:
        return cast(F, numba.njit(function, nogil=True, cache=True, **_OPTIONS))
    except RuntimeError:
        return kernel(function)


class Tables(NamedTuple):
    """Each hyperparameter's log prior on an even grid: of its log, if it is a scale."""

    start: Floats
    step: Floats
    values: Floats
    free: Flags


class Data(NamedTuple):
    """The panel. `low` and `high` are empty unless ratings are rounded.

    For each factor above the tasks, `task_levels` has each task's level, counted from the
    factor's `level_starts`. `drift` is that effect's place, or -1.
    """

    starts: Ints
    task: Any
    low: Floats
    high: Floats
    columns: Floats
    column_means: Floats
    gold: Floats
    mostly_clipped: Flags
    worker_group: Ints
    task_group: Ints
    group_is_free: Flags
    by_size: Ints
    task_progress: Floats
    drift: int
    task_levels: Ints
    level_starts: Ints
    floor: float
    has_slope: bool


class State(NamedTuple):
    """A chain's current values. `gram` holds each worker's sums of products of the effects'
    columns, with the unrounded rating as a last column. `levels` holds the factors' effects, and
    `expected` each task's sum of them and the trend. The factors' spreads come last in `hyper`."""

    values: Floats
    latent: Floats
    effects: Floats
    precision: Floats
    hyper: Floats
    gram: Floats
    levels: Floats
    expected: Floats


@inlined
def mean_rating(effects: Floats, columns: Floats, worker: int, at: int, latent: float) -> float:
    """Return the mean of the rating at a row, as `terms.mean_rating` does outside the kernels."""
    mean = effects[BIAS, worker] + effects[SLOPE, worker] * latent
    for column in range(len(columns)):
        mean += effects[FIRST_COLUMN + column, worker] * columns[column, at]
    return mean
