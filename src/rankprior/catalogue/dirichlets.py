"""Each item's posterior as one Dirichlet per draw."""

import numpy as np

from rankprior.arrays import Floats, ratio
from rankprior.catalogue.quality import Quality

# The prior's say, in ratings, on how widely an item's own ratings are spread.
SPREAD_STRENGTH = 8.0
# At this multiple of the expected variance, an item is wholly unlike the catalogue's.
ODD_VARIANCE = 1.5
# How many standard deviations above its score the posterior of a very odd item ends.
HEADROOM = 2.5
# Past this total, a Beta is narrower than its quantiles can be computed.
MOST_TOTAL = 1e14


def textbook_dirichlets(
    pseudo_counts: Floats, counts: Floats, utilities: Floats
) -> tuple[Floats, Floats]:
    """Update conjugate priors by draw and level. The outcomes are the distinct utilities."""
    shapes = counts[:, None] + pseudo_counts
    if (utilities[1:] <= utilities[:-1]).any():
        utilities, outcome = np.unique(utilities, return_inverse=True)
        shapes = shapes @ np.eye(len(utilities))[outcome]
    return shapes, utilities[None, None]


def mixture_betas(
    quality: Quality, strengths: Floats, rows: Floats, utilities: Floats
) -> tuple[Floats, Floats]:
    """Match the mixture's posterior with a Beta, whose two ends are the outcomes."""
    low, span = utilities.min(), np.ptp(utilities)
    mean, variance, downside = _moments(quality, strengths, rows, (utilities - low) / span)
    # Bringing in the upper end spends the downside on the lower tail alone. Else a one-star rating
    # would earn an item luckier Thompson draws.
    headroom = HEADROOM * np.sqrt(variance) * (1 + variance / (4 * downside + 1e-100))
    ends = np.stack([np.zeros_like(mean), np.minimum(mean + headroom, 1)], axis=-1)
    gaps = np.abs(ends - mean[..., None])[..., ::-1].clip(min=1e-100)
    widest = gaps[..., 0] * gaps[..., 1]
    total = widest / np.minimum(variance + downside, (variance + widest) / 2) - 1
    total = total.clip(1e-6, MOST_TOTAL) / (gaps[..., 0] + gaps[..., 1])
    return gaps * total[..., None], low + span * ends


def _moments(
    quality: Quality, strengths: Floats, rows: Floats, unit: Floats
) -> tuple[Floats, Floats, Floats]:
    """Return the mean and variance of expected utility, and the further variance below the mean.

    Each is by row and draw.
    """
    counts, places = rows[:, : len(unit)], quality.places
    n, means, placed = quality.statistics(rows)
    worth, square, level, level_square = np.moveaxis(
        quality.node_shares @ np.column_stack([unit, unit**2, places, places**2]), -1, 0
    )
    by_node = np.stack([worth, worth**2, square, level_square - level**2], axis=-1)
    worth, worth_square, square, usual_variance = np.moveaxis(
        quality.averages(n, means, placed, by_node), -1, 0
    )
    raw = ratio(counts @ unit, n, 0)
    scatter, level_scatter = (
        np.einsum("rk,rk->r", counts, (values - centre[:, None]) ** 2)[:, None]
        for values, centre in ((unit, raw), (places, means))
    )
    n, raw, concentrations = n[:, None], raw[:, None], quality.of_items(placed)[2]
    total = concentrations + n
    mean = (concentrations * worth + n * raw) / total
    from_quality = (concentrations / total) ** 2 * (worth_square - worth**2).clip(min=0)
    pretend_scatter = concentrations * (square - mean * (2 * worth - mean))
    one_rating = (pretend_scatter + scatter + n * (raw - mean) ** 2) / total
    from_shape = ((one_rating - from_quality) / (total + 1)).clip(min=1e-100)
    if len(unit) == 2:
        return mean, from_shape + from_quality, np.zeros_like(mean)

    # The nodes' weights assumed the usual spread. That part of the doubt which is the noise of
    # the item's ratings scales with their own.
    pretend = SPREAD_STRENGTH * usual_variance.clip(min=1e-12)
    expected = (n - 1).clip(min=0) * quality.variances_at(means)
    excess = (level_scatter - expected) / (pretend + expected)
    variance = from_shape + from_quality * (1 + excess * n / (n + strengths))
    # The prior may be wrong about an item that is unlike the others, as a bombed one is. Its
    # interval then reaches as low as its ratings alone would, once there are enough to tell.
    oddness = (excess / (ODD_VARIANCE - 1)).clip(0, 1) * np.minimum(n / strengths, 1)
    alone = raw - np.sqrt(ratio(scatter, n * (n + 1), 0))
    return mean, variance, oddness * (mean - np.sqrt(variance) - alone).clip(min=0) ** 2
