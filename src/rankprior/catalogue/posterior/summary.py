"""Means and quantiles of an item's expected utility, for rows of counts."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv

from rankprior.arrays import Floats
from rankprior.catalogue.posterior.draws import draw_utilities
from rankprior.catalogue.prior.value import Prior

# Rows times Dirichlets in one block of work: small enough to stay in cache.
BLOCK = 100_000
# With less evidence than this, or tails this much heavier than any Beta's, quantiles are simulated.
LEAST_EVIDENCE, MOST_EXCESS = 3.0, 1.5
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
        blocks = [rows[at : at + step] for at in range(0, max(len(rows), 1), step)]
        with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
            parts = pool.map(lambda block: _summarise(prior, block, unit, tails), blocks)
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
    mean, variance, third, fourth = _moments(prior, rows, unit)
    variance = np.maximum(variance, 1e-100)
    skew, kurtosis = third / variance**1.5, fourth / variance**2 - 3
    quantiles = mean + np.sqrt(variance) * _standard_beta_quantiles(skew, kurtosis, tails)
    if tails.size:
        evidence = rows.sum(axis=1) + np.median(pseudo.sum(axis=1))
        odd = (evidence < LEAST_EVIDENCE) | (kurtosis - 1.5 * skew**2 > MOST_EXCESS)
        for at in np.flatnonzero(odd):
            # One seed for every row keeps a row's result apart from its neighbours.
            draws = draw_utilities(prior, rows[[at]], unit, SIMULATED_DRAWS, np.random.default_rng(0))
            quantiles[:, at] = np.quantile(draws, tails[:, 0])
    return mean, np.sqrt(variance), quantiles.clip(0, 1)


def _moments(prior: Prior, rows: Floats, unit: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """Return the exact mean and the second to fourth central moments.

    Under one Dirichlet, moments of a weighted sum are polynomials in the power sums of the
    weights, over rising powers of the total.
    """
    points, nodes, levels = prior.pseudo_counts.shape
    pseudo = prior.pseudo_counts.reshape(-1, levels)
    weights = prior.responsibilities(rows).reshape(len(rows), points, nodes)
    total = rows.sum(axis=1)[:, None] + prior.pseudo_counts[:, 0].sum(axis=-1)

    def average(values: Floats, order: int) -> Floats:
        by_point = np.einsum("rpn,rpn->rp", weights, values.reshape(weights.shape))
        for step in range(order):
            by_point /= total + step
        result: Floats = by_point.sum(axis=1)
        return result

    def power_sum(powers: Floats) -> Floats:
        sums: Floats = powers @ pseudo.T
        sums += np.einsum("rk,rk->r", powers, rows)[:, None]
        return sums

    mean = average((rows @ unit)[:, None] + pseudo @ unit, 1)
    offset = unit - mean[:, None]
    square = offset * offset
    s1, s2, s3, s4 = map(power_sum, (offset, square, square * offset, square * square))
    second = s2 + s1 * s1
    third = 2 * s3 + s1 * (second + 2 * s2)
    fourth = 6 * s4 + s1 * (third + 6 * s3) + 3 * s2 * second
    return mean, average(second, 2), average(third, 3), average(fourth, 4)


def _standard_beta_quantiles(skew: Floats, kurtosis: Floats, tails: Floats) -> Floats:
    """Return quantiles of the Beta with mean 0, variance 1 and this skew and excess kurtosis."""
    # A Beta's kurtosis lies below that of the gamma with its skew; beyond it, use nearly that gamma.
    gap = np.maximum(3 * skew**2 - 2 * kurtosis, 2e-3 * (1 + skew**2))
    size = np.maximum(3 * (skew**2 + 4 - gap) / gap, 1e-9)
    reach = np.sqrt((size + 2) ** 2 * skew**2 + 16 * (size + 1))
    # Work from the near end, where the Beta's small parameter and quantiles keep their digits.
    near = 8 * (size + 1) / (reach * (reach + (size + 2) * np.abs(skew)))
    sign = np.where(skew < 0, -1, 1)
    quantiles = betaincinv(size * near, size * (1 - near), np.where(skew < 0, 1 - tails, tails))
    standard: Floats = sign * (quantiles - near) * reach / 2
    return standard
