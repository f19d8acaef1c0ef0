"""Means and quantiles of an item's expected utility, for rows of counts."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import betainc, betaincinv

from rankprior.arrays import Flags, Floats, in_blocks
from rankprior.counts.catalogue import totals
from rankprior.ranking.draws import draw_utilities
from rankprior.ranking.interface import ItemModel

# Rows times draws times levels in one block of work: small enough to stay in cache.
BLOCK = 100_000
# With fewer ratings and pseudo-counts than this, the posterior is lumpy and must be simulated.
LEAST_TOTAL = 3.0
SIMULATED_DRAWS = 20_000
MOST_EXCESS_KURTOSIS = 1.5


@dataclass(frozen=True)
class Summary:
    """Posterior means and standard deviations by row, and quantiles by probability and row."""

    mean: Floats
    sd: Floats
    quantiles: Floats

    @classmethod
    def of(
        cls, prior: ItemModel, rows: Floats, utilities: Floats, probabilities: Sequence[float] = ()
    ) -> "Summary":
        low, span = utilities.min(), np.ptp(utilities)
        unit, tails = (utilities - low) / span, np.array(probabilities)[:, None]
        step = max(BLOCK // (prior.n_draws * len(unit)), 16)
        # Rows with one count and sum share their work if they meet in a block.
        counts = rows[:, : len(unit)]
        order = np.lexsort([counts @ prior.scale.values, totals(counts)])
        parts = in_blocks(
            lambda at: _summarise(prior, rows[order[at]], unit, tails), len(rows), step
        )
        back = np.empty_like(order)
        back[order] = np.arange(len(order))
        mean, sd, quantiles = (
            np.concatenate(part, axis=-1)[..., back] for part in zip(*parts, strict=True)
        )
        return cls(low + span * mean, span * sd, low + span * quantiles)


def _summarise(
    prior: ItemModel, rows: Floats, unit: Floats, tails: Floats
) -> tuple[Floats, Floats, Floats]:
    """Summarise on utilities that run from 0 to 1."""
    shapes, worth = prior.dirichlets(rows, unit)
    if shapes.shape[1:] == (1, 2):
        (down, up), top = shapes[:, 0].T, worth[:, 0, 1]
        share = up / (up + down)
        sd = np.sqrt(share * (1 - share) / (up + down + 1))
        return top * share, top * sd, top * betaincinv(up, down, tails)
    mean, by_draw = _moments(shapes, worth)
    pooled = FittedBeta.of(by_draw.mean(axis=-1))
    quantiles = pooled.quantiles(tails)
    odd = pooled.too_heavy
    if tails.size and by_draw.shape[-1] > 1:
        # Where the draws disagree, their mixture need not look like any one Beta.
        variance = pooled.sd**2
        apart = (by_draw[0].var(axis=-1) > 0.01 * variance) | (
            by_draw[1].std(axis=-1) > 0.2 * variance
        )
        each = FittedBeta.of(by_draw[:, apart])
        quantiles[:, apart] = each.mixture_quantiles(tails)
        odd[apart] = each.too_heavy.mean(axis=-1) > 0.5
    quantiles += mean
    if tails.size and shapes.shape[-1] > 2:
        total = np.median(shapes.sum(axis=-1), axis=1)
        for at in np.flatnonzero(odd | (total < LEAST_TOTAL)):
            # One seed for every row keeps a row's result apart from its neighbours.
            rng = np.random.default_rng(0)
            draws = draw_utilities(prior, rows[[at]], unit, SIMULATED_DRAWS, rng)
            quantiles[:, at] = np.quantile(draws, tails[:, 0])
    return mean, pooled.sd, quantiles.clip(0, 1)


def _moments(shapes: Floats, worth: Floats) -> tuple[Floats, Floats]:
    """Return the exact mean, and the first four moments about it by order, row and draw.

    Under one Dirichlet, moments of a weighted sum are polynomials in the power sums of the
    weights, over rising powers of the total.
    """
    total = np.einsum("rdk->rd", shapes)
    mean = (np.einsum("rdk,rdk->rd", shapes, worth) / total).mean(axis=1)
    offset = worth - mean[:, None, None]
    square = offset * offset
    s1, s2, s3, s4 = (
        np.einsum("rdk,rdk->rd", shapes, powers)
        for powers in (offset, square, square * offset, square * square)
    )
    second = s2 + s1 * s1
    third = 2 * s3 + s1 * (second + 2 * s2)
    fourth = 6 * s4 + s1 * (third + 6 * s3) + 3 * s2 * second
    rising = np.cumprod([total + step for step in range(4)], axis=0)
    return mean, np.array([s1, second, third, fourth]) / rising


@dataclass(frozen=True)
class FittedBeta:
    """`start + stretch * Beta(alpha, beta)`, elementwise. A negative stretch mirrors it."""

    start: Floats
    stretch: Floats
    alpha: Floats
    beta: Floats
    mean: Floats
    sd: Floats
    too_heavy: Flags

    @classmethod
    def of(cls, moments: Floats) -> "FittedBeta":
        """Match the first four moments about zero, given along the first axis."""
        mean, second, third, fourth = moments
        variance = np.maximum(second - mean**2, 1e-100)
        sd = np.sqrt(variance)
        skew = (third - mean * (3 * second - 2 * mean**2)) / (sd * variance)
        kurtosis = (
            fourth - mean * (4 * third - mean * (6 * second - 3 * mean**2))
        ) / variance**2 - 3
        # No Beta has heavier tails than the gamma of its skew. Past that, use nearly that gamma.
        gap = 3 * skew**2 - 2 * kurtosis
        allowed = np.maximum(gap, 2e-3 * (1 + skew**2))
        size = np.maximum(3 * (skew**2 + 4 - allowed) / allowed, 1e-9)
        reach = np.sqrt((size + 2) ** 2 * skew**2 + 16 * (size + 1))
        # Measure from the near end, where a small parameter and its quantiles keep their digits.
        near = 8 * (size + 1) / (reach * (reach + (size + 2) * np.abs(skew)))
        stretch = np.copysign(sd * reach / 2, skew)
        alpha, beta, too_heavy = size * near, size * (1 - near), gap < -2 * MOST_EXCESS_KURTOSIS
        return cls(mean - stretch * near, stretch, alpha, beta, mean, sd, too_heavy)

    def quantiles(self, tails: Floats) -> Floats:
        standard = betaincinv(self.alpha, self.beta, np.where(self.stretch < 0, 1 - tails, tails))
        return self.start + self.stretch * standard

    def mixture_quantiles(self, tails: Floats) -> Floats:
        """Return quantiles, by tail and row, of the equal mixture along each row."""
        from scipy.optimize.elementwise import find_root

        def excess(value: Floats, row: Floats, tail: Floats) -> Floats:
            at = row.astype(np.int64)
            standard = ((value[..., None] - self.start[at]) / self.stretch[at]).clip(0, 1)
            below = betainc(self.alpha[at], self.beta[at], standard)
            return np.where(self.stretch[at] < 0, 1 - below, below).mean(axis=-1) - tail

        centre = self.mean.mean(axis=-1)
        sd = np.sqrt((self.sd**2).mean(axis=-1) + self.mean.var(axis=-1))
        # Chebyshev's inequality brackets the root.
        bracket = (centre - sd / np.sqrt(tails), centre + sd / np.sqrt(1 - tails))
        rows = np.arange(len(centre), dtype=np.float64)
        found = find_root(
            excess, bracket, args=(rows, tails), tolerances={"fatol": 1e-7, "xatol": 1e-12}
        )
        return found.x
