"""A panel's scale, whose ends decide what counts as saturation."""

import numpy as np

from rankprior.arrays import Floats
from rankprior.errors import question
from rankprior.io.coding import Coding, settle_scale
from rankprior.io.table import Cells
from rankprior.raters.options import Settings
from rankprior.scale import MAX_LEVELS, TOLERANCE, Scale, declared_scale

# Ratings on a finer grid than this are measurements, unless a scale is declared.
MOST_INFERRED_LEVELS = 201
ROUND_TOPS = (1, 2, 3, 4, 5, 6, 7, 9, 10, 20, 50, 100)
# An extreme that holds this share of the ratings, and more than its neighbour, is an end.
PILE = 0.02


def panel_scale(
    cells: Cells, ratings: Floats, settings: Settings, coding: Coding
) -> tuple[Scale | None, Floats, list[str]]:
    """Return the scale, or None for measurements, with the ratings on it and any note."""
    if coding.declared is not None and settings.likelihood == "normal":
        scale = declared_scale(coding.declared, ratings)
        cells.refuse(
            (ratings < scale.levels[0]) | (ratings > scale.levels[-1]),
            f"is outside the scale {scale}. "
            "Correct it, change `scale=`, or list it with `missing=`.",
        )
        positions = scale.positions(ratings)
        return scale, np.where(positions >= 0, scale.values[positions], ratings), []
    if coding.declared is None and settings.likelihood != "rounded":
        distinct = np.unique(ratings[~np.isnan(ratings)])
        fine = np.ptp(distinct) / np.diff(distinct).min() >= MOST_INFERRED_LEVELS
        if fine and (len(distinct) > 12 or len(distinct) > len(ratings) / 2):
            return None, ratings, []
    scale, positions, notes = settle_scale(cells, ratings, np.ones(len(ratings)), coding)
    return scale, np.where(positions >= 0, scale.values[positions], np.nan), notes


def with_known_ends(
    cells: Cells, ratings: Floats, scale: Scale | None, coding: Coding
) -> Scale | None:
    """Return an inferred scale on which no mere highest or lowest rating passes for an end."""
    distinct, uses = np.unique(ratings, return_counts=True)
    low, high = distinct[[0, -1]] if scale is None else scale.values[[0, -1]]
    step = None if scale is None else scale.levels[1] - low
    piled = uses[[0, -1]] >= np.maximum(uses[[1, -2]] + 1, max(PILE * len(ratings), 3))
    has_top = high in ROUND_TOPS or piled[1]
    has_bottom = low in (0, 1, -high, step) or piled[0]
    if has_top and has_bottom:
        return scale
    reaches_zero = step and low > 0 and abs(low / step - round(low / step)) < TOLERANCE
    if has_top and step and reaches_zero and high / step < MAX_LEVELS:
        return Scale.spanning(0, high, step)  # wherever the bottom is, nobody reached it
    top = next((end for end in (1, 5, 10, 100) if end >= max(high, -low)), None)
    wider = f"{-top if low < 0 else 0}:{top}" if top else ""
    declared = (
        {"scale": f"{wider}:{step:g}"} if reaches_zero else {"scale": wider, "likelihood": "normal"}
    )
    raise question(
        f"{cells.table.name}, column {cells.name!r}: the ratings run from {low:g} to {high:g}, "
        "which need not be the ends of the scale, and saturation depends on those. Set `scale=`.",
        [
            *[(f"the scale runs from {wider.replace(':', ' to ')}", declared)] * bool(top),
            ("it has no ends", {"saturation": "none"}),
        ],
        coding.given,
    )
