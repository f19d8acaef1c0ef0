"""The levels that a rating can take."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from rankprior.arrays import Floats, Ints
from rankprior.errors import InputError

MAX_LEVELS = 1001
TOLERANCE = 1e-6

type ScaleLike = Scale | str | Sequence[float]


@dataclass(frozen=True)
class Scale:
    """Increasing rating levels. Up/down is the scale of 0 and 1."""

    levels: tuple[float, ...]

    def __post_init__(self) -> None:
        if not 2 <= len(self.levels) <= MAX_LEVELS:
            raise InputError(f"A scale needs 2 to {MAX_LEVELS:,} levels; got {len(self.levels):,}.")
        if not np.isfinite(self.levels).all() or any(a >= b for a, b in pairwise(self.levels)):
            raise InputError(f"The levels of a scale must be finite and increase: {self.levels}.")

    @classmethod
    def spanning(cls, low: float, high: float, step: float) -> "Scale":
        steps = (high - low) / step if step > 0 else np.nan
        if not (1 <= steps + TOLERANCE < np.inf and abs(steps - round(steps)) < TOLERANCE):
            raise InputError(f"The scale {low:g}:{high:g} cannot be climbed in steps of {step:g}.")
        if steps >= MAX_LEVELS:
            raise InputError(
                f"The scale {low:g}:{high:g}:{step:g} has {steps + 1:,.0f} levels, and the limit "
                f"is {MAX_LEVELS:,}. Round the ratings to a coarser step."
            )
        return cls(tuple(np.linspace(low, high, round(steps) + 1).round(9).tolist()))

    @property
    def values(self) -> Floats:
        return np.array(self.levels, dtype=np.float64)

    @property
    def places(self) -> Floats:
        """The levels, rescaled to run from 0 to 1."""
        return (self.values - self.levels[0]) / (self.levels[-1] - self.levels[0])

    @property
    def is_votes(self) -> bool:
        return self.levels == (0, 1)

    @property
    def as_option(self) -> str:
        """The text for `scale=`, which can only name evenly spaced levels."""
        step = round(self.levels[1] - self.levels[0], 9)
        return f"{self.levels[0]:.10g}:{self.levels[-1]:.10g}" + f":{step:g}" * (step != 1)

    def __len__(self) -> int:
        return len(self.levels)

    def __str__(self) -> str:
        if self.is_votes:
            return "up/down"
        steps = np.diff(self.levels)
        if np.ptp(steps) > TOLERANCE:
            return ", ".join(f"{level:g}" for level in self.levels)
        step = "" if abs(steps[0] - 1) < TOLERANCE else f" in steps of {steps[0]:g}"
        return f"{self.levels[0]:g} to {self.levels[-1]:g}{step}"

    def positions(self, ratings: ArrayLike) -> Ints:
        """Return the position of each rating's level, or -1 for a rating off the scale."""
        ratings, levels = np.asarray(ratings, dtype=np.float64), self.values
        nearest = np.minimum(np.searchsorted(levels, ratings - TOLERANCE), len(levels) - 1)
        return np.where(np.abs(levels[nearest] - ratings) <= TOLERANCE, nearest, -1)


VOTES = Scale((0.0, 1.0))


def declared_scale(declared: ScaleLike, ratings: ArrayLike = ()) -> Scale:
    """Read `LOW:HIGH[:STEP]`, or those numbers in a tuple.

    Without a step, whole steps are meant, or half steps where the ends or the ratings have them.
    """
    if isinstance(declared, Scale):
        return declared
    try:
        low, high, *step = map(
            float, declared.split(":") if isinstance(declared, str) else declared
        )
    except (TypeError, ValueError):
        step = [0, 0]
    if len(step) > 1:
        raise InputError(f"Write the scale as LOW:HIGH or LOW:HIGH:STEP; got {declared!r}.")
    used = np.append(ratings, [low, high])
    halves = bool(np.any(used[np.isfinite(used)] % 1 == 0.5))
    return Scale.spanning(low, high, step[0] if step else 0.5 if halves else 1)
