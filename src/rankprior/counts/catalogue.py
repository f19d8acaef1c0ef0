"""Counts per item and level: all that a ranking needs to know."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from rankprior.arrays import Floats, Ints, distinct_rows, frozen, ratio
from rankprior.counts.weighting import Weighting
from rankprior.errors import InputError
from rankprior.scale import Scale

MAX_CELLS = 250_000_000


@dataclass(frozen=True, eq=False, repr=False)
class Catalogue:
    """Items and their ratings, as `read_ratings` returns them.

    Attributes
    ----------
    items
        One id per item.
    counts
        Ratings per item (rows) and level (columns).
    scale
        The levels.
    attributes
        The source's other item columns.
    notes
        The columns and scale that were used, and anything left out.
    weighting
        The weights and decay behind the counts.
    means_only
        Whether the source gave only means and counts. Each row of `counts` then holds an item's
        count and sum, and says nothing of how its ratings are spread.
    """

    items: pd.Index
    counts: Floats
    scale: Scale
    attributes: pd.DataFrame
    notes: tuple[str, ...] = ()
    weighting: Weighting = field(default_factory=Weighting)
    means_only: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "counts", frozen(self.counts))

    def __len__(self) -> int:
        return len(self.items)

    def __repr__(self) -> str:
        total = self.counts.sum()
        return f"Catalogue of {len(self):,} items with {total:,.0f} ratings, {self.scale}"

    @cached_property
    def distinct(self) -> tuple[Floats, Ints]:
        """The distinct rows of counts, and which of them each item has."""
        positions, which = distinct_rows(self.counts.T)
        return frozen(self.counts[positions]), which

    @classmethod
    def bare(cls, counts: Floats, scale: Scale) -> "Catalogue":
        """Make a catalogue whose items are numbered from 0 and have no attributes."""
        numbers = pd.RangeIndex(len(counts))
        return cls(numbers, counts, scale, pd.DataFrame(index=numbers))

    def take(self, places: Ints) -> "Catalogue":
        attributes = self.attributes.take(places).reset_index(drop=True)
        return replace(
            self, items=self.items.take(places), counts=self.counts[places], attributes=attributes
        )

    def on(self, scale: Scale) -> "Catalogue":
        """Return the same ratings on another scale that has every level in use."""
        if scale == self.scale:
            return self
        counts = place_levels(self.counts, self.scale, scale, "The catalogue")
        return replace(self, counts=counts, scale=scale)


def totals(counts: Floats) -> Floats:
    """Return ratings per row, free of the rounding that leaves 7 as 6.999999999999999."""
    total: Floats = counts @ np.ones(counts.shape[-1])
    whole = np.round(total)
    return np.where(np.abs(total - whole) <= 1e-13 * total, whole, total)


def raw_means(counts: Floats, values: Floats) -> Floats:
    """Return each row's mean rating, or NaN without ratings."""
    return ratio(counts @ values, totals(counts))


def empty_counts(items: int, scale: Scale) -> Floats:
    """Allocate counts, refusing a size that would exhaust memory."""
    if items * len(scale) > MAX_CELLS:
        raise InputError(
            f"{items:,} items on {len(scale):,} levels make more than the limit of {MAX_CELLS:,} "
            "counts. Round the ratings to fewer levels."
        )
    return np.zeros((items, len(scale)))


def place_levels(counts: Floats, own: Scale, scale: Scale, source: str) -> Floats:
    """Move columns of counts to another scale. Up and down fit only a scale of two levels."""
    if own == scale or (own.is_votes and len(scale) == 2):
        return counts
    positions = scale.positions(own.values)
    if own.is_votes or counts[:, positions < 0].any():
        raise InputError(
            f"{source} holds ratings that are {own}, which do not fit the scale {scale}. "
            "Use a prior or a --scale that matches them."
        )
    placed = empty_counts(len(counts), scale)
    placed[:, positions[positions >= 0]] = counts[:, positions >= 0]
    return placed
