"""What the kernels read and change. Ratings and scores are measured from the design's centre."""

from typing import Any, NamedTuple

from rankprior.arrays import Flags, Floats, Ints

BIAS, SLOPE, FIRST_COLUMN = range(3)


class Data(NamedTuple):
    """The panel. `low` and `high` are empty unless ratings are rounded."""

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
    floor: float
    has_slope: bool


class State(NamedTuple):
    """A chain's current values. `gram` holds each worker's sums of products of the effects'
    columns, with the unrounded rating as a last column."""

    values: Floats
    latent: Floats
    effects: Floats
    precision: Floats
    hyper: Floats
    gram: Floats
