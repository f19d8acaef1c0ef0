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

MEANS_ONLY = (
    "Only means and counts are given, so the intervals take each mean as exact and assume the "
    "spread of ratings that the prior expects at that mean."
)
# Log odds of the top level against the bottom: fine where real items lie, and reaching the ends.
TILTS = np.sinh(np.linspace(-8, 8, 321))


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
        """Make a catalogue whose items are numbered from 0 and have no attributes.

        Parameters
        ----------
        counts
            Ratings per item (rows) and level (columns).
        scale
            The levels, such as another catalogue's or a prior's `scale`.

        Returns
        -------
        Catalogue
            One item for each row.
        """
        numbers = pd.RangeIndex(len(counts))
        return cls(numbers, counts, scale, pd.DataFrame(index=numbers))

    def take(self, places: Ints) -> "Catalogue":
        """Select items by position.

        Parameters
        ----------
        places
            Positions among `items`, from 0. They may repeat.

        Returns
        -------
        Catalogue
            Those items, in that order.
        """
        attributes = self.attributes.take(places).reset_index(drop=True)
        return replace(
            self, items=self.items.take(places), counts=self.counts[places], attributes=attributes
        )

    def on(self, scale: Scale) -> "Catalogue":
        """Put the same ratings on another scale.

        Parameters
        ----------
        scale
            A scale that has every level in use. Up and down votes fit any scale of two levels.

        Returns
        -------
        Catalogue
            The same items, with a column of counts for each level of `scale`.
        """
        if scale == self.scale:
            return self
        counts = place_levels(self.counts, self.scale, scale, "The catalogue")
        return replace(self, counts=counts, scale=scale)


def nameless(counts: Floats, scale: Scale) -> Catalogue:
    """Make a catalogue of items that no model can know by id."""
    return replace(Catalogue.bare(counts, scale), items=pd.Index([""]).repeat(len(counts)))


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


def place_levels(counts: Floats, current: Scale, scale: Scale, source: str) -> Floats:
    """Move columns of counts to another scale. Up and down fit only a scale of two levels."""
    if current == scale or (current.is_votes and len(scale) == 2):
        return counts
    positions = scale.positions(current.values)
    if current.is_votes or counts[:, positions < 0].any():
        raise InputError(
            f"{source} holds ratings that are {current}, which do not fit the scale {scale}. "
            "Use a prior or a `scale=` that matches them."
        )
    placed = empty_counts(len(counts), scale)
    placed[:, positions[positions >= 0]] = counts[:, positions >= 0]
    return placed


def as_counts(means: Floats, n: Floats, scale: Scale) -> Floats:
    """Hold each count and sum on the two levels nearest to the mean."""
    return _interpolated(np.eye(len(scale)), means, n, scale)


def expected_histograms(counts: Floats, shares: Floats, scale: Scale) -> Floats:
    """Keep each row's count and sum, and give it the shape of `shares` tilted to its mean."""
    logs = np.log(shares) + np.outer(TILTS, scale.places)
    tilted = np.exp(logs - logs.max(axis=1, keepdims=True))
    bottom, top = np.eye(len(scale))[[0, -1]]
    shapes = np.vstack([bottom, tilted / tilted.sum(axis=1, keepdims=True), top])
    return _interpolated(shapes, raw_means(counts, scale.values), totals(counts), scale)


def _interpolated(shapes: Floats, means: Floats, n: Floats, scale: Scale) -> Floats:
    """Mix the two neighbouring shapes whose means enclose each item's."""
    counts = empty_counts(len(n), scale)
    known, first = np.unique(shapes @ scale.values, return_index=True)
    means = np.where(n > 0, means, known[0]).clip(known[0], known[-1])
    above = np.searchsorted(known, means).clip(min=1)
    part = (means - known[above - 1]) / (known[above] - known[above - 1])
    counts += shapes[first[above - 1]] * (n - n * part)[:, None]
    counts += shapes[first[above]] * (n * part)[:, None]
    return counts
