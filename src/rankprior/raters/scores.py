"""From latent values to scores: the rating that the sound workers would give on average."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.special import ndtr

from rankprior.arrays import Floats, in_blocks
from rankprior.raters.design import Design

type Draws = Mapping[str, Floats]

# Workers are pooled into this many classes by their level, and each class again by their noise.
CLASSES = 4
NODES, MOST_STEPS = 49, 15
VALUES_AT_ONCE = 500_000


@dataclass(frozen=True, eq=False)
class Scorer:
    """Turns latent values into scores, draw by draw.

    Each worker in the model counts by their number of ratings, with order effects and covariates
    at their average. So scores average to the ratings, on a skewed scale too.
    """

    design: Design
    draws: Draws

    def __post_init__(self) -> None:
        if not self.design.is_anchored:
            _ = self._curves  # now, or each thread that first calls would compute them again

    def __call__(self, latent: Floats) -> Floats:
        """Return the scores of latent values, which have the draws as their first axis."""
        scale = self.design.panel.scale
        if self.design.is_anchored:
            scores = latent
        else:
            nodes, curves = self._curves
            place = (latent - nodes[0]) / (nodes[1] - nodes[0])
            left = np.floor(place).clip(0, NODES - 2).astype(np.intp)
            low, high = (np.take_along_axis(curves, at, axis=1) for at in (left, left + 1))
            scores = low + (place - left) * (high - low)
        return scores if scale is None else scores.clip(scale.levels[0], scale.levels[-1])

    @cached_property
    def _curves(self) -> tuple[Floats, Floats]:
        """Return even nodes of latent value, and the score at each, by draw."""
        latent, centre = self.draws["latent"], self.design.centre
        nodes = np.linspace(float(latent.min()) - 1e-6, float(latent.max()) + 1e-6, NODES)
        shares, members = self._classes()
        x = nodes - centre

        def block(at: slice) -> Floats:
            # Within a class, the workers' values are taken as one normal with their moments.
            level, slope, noise = self._lines(at)
            a, b, aa, ab, bb, variance = (
                (members @ each.T).T[..., None]
                for each in (level, slope, level**2, level * slope, slope**2, noise)
            )
            variance = variance + aa - a * a + 2 * (ab - a * b) * x + (bb - b * b) * x * x
            ratings = _expected_rating(self.design, centre + a + b * x, variance.clip(1e-18) ** 0.5)
            return np.einsum("c,dcn->dn", shares, ratings)

        step = max(VALUES_AT_ONCE // max(members.shape[1], len(shares) * NODES), 1)
        return nodes, np.concatenate(in_blocks(block, len(latent), step))

    def _lines(self, at: slice) -> tuple[Floats, Floats, Floats]:
        """Return each worker's level at the centre, slope and variance, for some draws."""
        level, variance = self.draws["bias"][at].astype(float), 1 / self.draws["precision"][at]
        for name, (mean, spread) in self._columns.items():
            level = level + self.draws[name][at] * mean
            variance = variance + self.draws[name][at] ** 2 * spread
        slope = self.draws["slope"][at] if "slope" in self.draws else 1.0
        return level, slope + np.zeros_like(level), variance

    @cached_property
    def _columns(self) -> dict[str, tuple[Floats, Floats]]:
        """The mean and variance of each term's column, by worker."""
        panel, found = self.design.panel, {}
        for name, column in self.design.columns.items():
            mean, square = (panel.by_worker(column**power) / panel.sizes for power in (1, 2))
            found[name] = mean, (square - mean**2).clip(min=0)
        return found

    def _classes(self) -> tuple[Floats, csr_array]:
        """Return each class's share of the ratings, and its workers' shares within it."""
        some = slice(None, None, max(len(self.draws["bias"]) // 40, 1))
        (level, _, noise), n = self._lines(some), self.design.panel.sizes

        def quantile_class(values: pd.Series) -> pd.Series:
            return (values.rank(method="first") - 1) * CLASSES // len(values)

        first = quantile_class(pd.Series(level.mean(axis=0)))
        second = pd.Series(noise.mean(axis=0)).groupby(first).transform(quantile_class)
        member = pd.factorize(CLASSES * first + second)[0]
        totals = np.bincount(member, n)
        return totals / totals.sum(), csr_array((n / totals[member], (member, np.arange(len(n)))))


def _expected_rating(design: Design, mean: Floats, sd: Floats) -> Floats:
    """Return the mean of a normal value as it would be recorded."""
    if not design.rounded:
        return mean
    levels = design.levels.astype(float)
    if len(levels) <= MOST_STEPS:
        steps = zip(np.diff(levels), design.cuts, strict=True)
        return levels[0] + sum(step * ndtr((mean - cut) / sd) for step, cut in steps)

    def mean_above(level: float) -> Floats:
        z = (mean - level) / sd
        return sd * (z * ndtr(z) + np.exp(-z * z / 2) / np.sqrt(2 * np.pi))

    # On a fine scale, rounding averages out and only clipping is left.
    return levels[0] + mean_above(levels[0]) - mean_above(levels[-1])
