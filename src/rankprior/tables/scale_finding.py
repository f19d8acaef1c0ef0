"""Work out the scale of a column of ratings."""

import numpy as np
import pandas as pd

from rankprior.arrays import Flags, Floats, Ints
from rankprior.tables.cells import Cells
from rankprior.tables.errors import InputError
from rankprior.tables.numbers import holds_votes
from rankprior.tables.scale import TOLERANCE, VOTES, Scale, ScaleLike, declared_scale

# Enough ratings that an unused end of a usual scale probably does not exist.
SETTLED_RATINGS = 200
USUAL_SCALES = (
    (0, 1, 1),
    (-1, 1, 2),
    (-1, 1, 1),
    (1, 5, 1),
    (-2, 2, 1),
    (0, 5, 1),
    (0.5, 5, 0.5),
    (0, 5, 0.5),
    (1, 10, 1),
    (0, 10, 1),
    (0, 100, 1),
)


def infer_scale(ratings: Floats, frequency: Floats) -> Scale:
    """Choose the scale for these distinct ratings: the smallest usual one that holds them all.

    Plenty of ratings that fill a shorter scale from its start, such as 1 to 7, get that scale.
    """
    usual = _usual_scale(ratings)
    low, high = ratings.min(), ratings.max()
    if low == high:
        return usual or Scale.spanning(min(low, 0), max(high, 0), abs(low))
    millionths = np.round((ratings - low) / TOLERANCE).clip(max=2**62).astype(np.int64)
    step = max(int(np.gcd.reduce(millionths)), 1) * TOLERANCE
    filled = len(ratings) == round((high - low) / step) + 1
    from_start = low in (0, 1, -high) or abs(low - step) < TOLERANCE
    settled = filled and from_start and len(ratings) > 2 and frequency.sum() >= SETTLED_RATINGS
    if usual is None or settled or (len(usual) > 11 and high <= 20):
        return Scale.spanning(low, high, step)
    return usual


def strays(ratings: Floats, frequency: Floats) -> Flags:
    """Mark rare values that alone would stretch a short scale, as 55 or -1 would among 1 to 5."""
    above_five = ratings > 5
    if 0 < frequency[above_five].sum() <= 0.005 * frequency.sum() and ratings.min() >= 0:
        return above_five
    usual = _usual_scale(ratings)
    evenly_spaced = len(ratings) > 2 and np.ptp(np.diff(np.sort(ratings))) < TOLERANCE
    rare = max(0.02 * frequency.sum(), 1 if frequency.sum() >= 8 else 0)
    if not evenly_spaced and (usual is None or len(usual) > 11):
        for span in USUAL_SCALES[:-1]:
            outside: Flags = Scale.spanning(*span).positions(ratings) < 0
            if frequency[outside].sum() <= rare:
                return outside
    return np.zeros(len(ratings), dtype=bool)


def _usual_scale(ratings: Floats) -> Scale | None:
    scales = (Scale.spanning(*span) for span in USUAL_SCALES)
    return next((scale for scale in scales if (scale.positions(ratings) >= 0).all()), None)


def settle_scale(
    cells: Cells,
    ratings: Floats,
    frequency: Floats,
    declared: ScaleLike | None,
    saved: Scale | None = None,
) -> tuple[Scale, Ints]:
    """Return the scale of a column of ratings and each rating's position on it; blanks get -1."""
    rated = ~np.isnan(ratings)
    if declared is not None:
        scale = declared_scale(declared, ratings)
    elif saved is not None:
        scale = saved
    elif not rated.any():
        raise InputError(f"{cells.table.name} holds no ratings in the column {cells.name!r}.")
    else:
        which, distinct = pd.factorize(ratings[rated])
        uses = np.bincount(which, frequency[rated]).astype(np.float64)
        cells.refuse(
            np.isin(ratings, distinct[strays(distinct, uses)]),
            "is off the scale of nearly all other ratings. Correct it, or set "
            "--scale to include it.",
        )
        try:
            scale = infer_scale(distinct, uses)
        except InputError as error:
            raise InputError(f"{cells.table.name}, column {cells.name!r}: {error}") from None
    if holds_votes(cells):
        cells.refuse(rated & (len(scale) > 2), f"is a vote, which does not fit the scale {scale}.")
        return scale, VOTES.positions(ratings)
    signed = scale.is_votes and not (ratings == 0).any()  # -1 and +1 under a prior for votes
    positions = scale.positions(np.where(signed & (ratings == -1), 0, ratings))
    cells.refuse(
        rated & (positions < 0), f"is not on the scale {scale}. Correct it, or change --scale."
    )
    return scale, positions
