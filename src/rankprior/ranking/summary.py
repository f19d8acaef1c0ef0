"""Means and quantiles of an item's expected utility, for rows of counts."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv

from rankprior.arrays import Floats, in_blocks
from rankprior.catalogue.dirichlets import posterior_dirichlets
from rankprior.catalogue.prior import Prior
from rankprior.ranking.draws import draw_utilities
from rankprior.ranking.fitted_beta import FittedBeta

# Rows times points times levels in one block of work: small enough to stay in cache.
BLOCK = 100_000
# With fewer ratings and pseudo-counts than this, the posterior is lumpy and must be simulated.
LEAST_EVIDENCE = 3.0
SIMULATED_DRAWS = 20_000


@dataclass(frozen=True)
class Summary:
    """Posterior means and standard deviations by row, and quantiles by probability and row."""

    mean: Floats
    sd: Floats
    quantiles: Floats

    @classmethod
    def of(
        cls, prior: Prior, rows: Floats, utilities: Floats, probabilities: Sequence[float] = ()
    ) -> "Summary":
        low, span = utilities.min(), np.ptp(utilities)
        unit, tails = (utilities - low) / span, np.array(probabilities)[:, None]
        step = max(BLOCK // prior.pseudo_counts[:, 0].size, 16)
        # Rows with one count and sum share their work if they meet in a block.
        order = np.lexsort(prior.statistics(rows)[1::-1]) if prior.quality else np.arange(len(rows))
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
    prior: Prior, rows: Floats, unit: Floats, tails: Floats
) -> tuple[Floats, Floats, Floats]:
    """Summarise on utilities that run from 0 to 1."""
    shapes, worth = posterior_dirichlets(prior, rows, unit)
    if shapes.shape[1:] == (1, 2):
        (down, up), top = shapes[:, 0].T, worth[:, 0, 1]
        share = up / (up + down)
        sd = np.sqrt(share * (1 - share) / (up + down + 1))
        return top * share, top * sd, top * betaincinv(up, down, tails)
    mean, by_point = _moments(shapes, worth)
    pooled = FittedBeta.of(by_point.mean(axis=-1))
    quantiles = pooled.quantiles(tails)
    odd = pooled.too_heavy
    if tails.size and by_point.shape[-1] > 1:
        # Where the points disagree, their mixture need not look like any one Beta.
        variance = pooled.sd**2
        apart = (by_point[0].var(axis=-1) > 0.01 * variance) | (
            by_point[1].std(axis=-1) > 0.2 * variance
        )
        each = FittedBeta.of(by_point[:, apart])
        quantiles[:, apart] = each.mixture_quantiles(tails)
        odd[apart] = each.too_heavy.mean(axis=-1) > 0.5
    quantiles += mean
    if tails.size and shapes.shape[-1] > 2:
        evidence = np.median(shapes.sum(axis=-1), axis=1)
        for at in np.flatnonzero(odd | (evidence < LEAST_EVIDENCE)):
            # One seed for every row keeps a row's result apart from its neighbours.
            rng = np.random.default_rng(0)
            draws = draw_utilities(prior, rows[[at]], unit, SIMULATED_DRAWS, rng)
            quantiles[:, at] = np.quantile(draws, tails[:, 0])
    return mean, pooled.sd, quantiles.clip(0, 1)


def _moments(shapes: Floats, worth: Floats) -> tuple[Floats, Floats]:
    """Return the exact mean, and the first four moments about it by order, row and point.

    Under one Dirichlet, moments of a weighted sum are polynomials in the power sums of the
    weights, over rising powers of the total.
    """
    total = np.einsum("rpk->rp", shapes)
    mean = (np.einsum("rpk,rpk->rp", shapes, worth) / total).mean(axis=1)
    offset = worth - mean[:, None, None]
    square = offset * offset
    s1, s2, s3, s4 = (
        np.einsum("rpk,rpk->rp", shapes, powers)
        for powers in (offset, square, square * offset, square * square)
    )
    second = s2 + s1 * s1
    third = 2 * s3 + s1 * (second + 2 * s2)
    fourth = 6 * s4 + s1 * (third + 6 * s3) + 3 * s2 * second
    rising = np.cumprod([total + step for step in range(4)], axis=0)
    return mean, np.array([s1, second, third, fourth]) / rising
