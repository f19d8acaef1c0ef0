"""Means and quantiles of an item's expected utility, for rows of counts."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv

from rankprior.arrays import Floats, in_blocks
from rankprior.catalogue.posterior.draws import draw_utilities
from rankprior.catalogue.posterior.fitted_beta import FittedBeta
from rankprior.catalogue.prior.value import Prior

# Rows times Dirichlets in one block of work: small enough to stay in cache.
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
        step = max(BLOCK // max(prior.pseudo_counts[..., 0].size, len(unit)), 16)
        parts = in_blocks(lambda at: _summarise(prior, rows[at], unit, tails), len(rows), step)
        mean, sd, quantiles = (np.concatenate(part, axis=-1) for part in zip(*parts, strict=True))
        return cls(low + span * mean, span * sd, low + span * quantiles)


def _summarise(
    prior: Prior, rows: Floats, unit: Floats, tails: Floats
) -> tuple[Floats, Floats, Floats]:
    """Summarise on utilities that run from 0 to 1."""
    pseudo = prior.pseudo_counts.reshape(-1, len(unit))
    if len(pseudo) == 1 and np.isin(unit, (0, 1)).all():
        up, down = (rows + pseudo) @ unit, (rows + pseudo) @ (1 - unit)
        mean = up / (up + down)
        return mean, np.sqrt(mean * (1 - mean) / (up + down + 1)), betaincinv(up, down, tails)
    mean, by_point = _moments(prior, rows, unit)
    pooled = FittedBeta.of(by_point.mean(axis=-1))
    quantiles = pooled.quantiles(tails)
    evidence = rows[:, : len(unit)].sum(axis=1) + np.median(pseudo.sum(axis=1))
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
    if tails.size and (len(unit) > 2 or len(prior.node_weights) > 1):
        for at in np.flatnonzero(odd | (evidence < LEAST_EVIDENCE)):
            # One seed for every row keeps a row's result apart from its neighbours.
            rng = np.random.default_rng(0)
            draws = draw_utilities(prior, rows[[at]], unit, SIMULATED_DRAWS, rng)
            quantiles[:, at] = np.quantile(draws, tails[:, 0])
    return mean, pooled.sd, quantiles.clip(0, 1)


def _moments(prior: Prior, rows: Floats, unit: Floats) -> tuple[Floats, Floats]:
    """Return the exact mean, and the first four moments about it by order, row and point.

    Under one Dirichlet, moments of a weighted sum are polynomials in the power sums of the
    weights, over rising powers of the total.
    """
    points, nodes, levels = prior.pseudo_counts.shape
    pseudo = prior.pseudo_counts.reshape(-1, levels)
    weights = prior.responsibilities(rows).reshape(len(rows), points, nodes)
    rows = rows[:, :levels]
    total = rows.sum(axis=1)[:, None] + prior.pseudo_counts[:, 0].sum(axis=-1)

    def average(values: Floats, order: int) -> Floats:
        by_point: Floats = np.einsum("rpn,rpn->rp", weights, values.reshape(weights.shape))
        for step in range(order):
            by_point /= total + step
        return by_point * points

    def power_sum(powers: Floats) -> Floats:
        sums: Floats = powers @ pseudo.T
        sums += np.einsum("rk,rk->r", powers, rows)[:, None]
        return sums

    mean = average((rows @ unit)[:, None] + pseudo @ unit, 1).mean(axis=1)
    offset = unit - mean[:, None]
    square = offset * offset
    s1, s2, s3, s4 = map(power_sum, (offset, square, square * offset, square * square))
    second = s2 + s1 * s1
    third = 2 * s3 + s1 * (second + 2 * s2)
    fourth = 6 * s4 + s1 * (third + 6 * s3) + 3 * s2 * second
    sums = (s1, second, third, fourth)
    return mean, np.array([average(each, order) for order, each in enumerate(sums, start=1)])
