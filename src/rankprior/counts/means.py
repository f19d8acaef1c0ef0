"""Items of which only the mean and the count are known."""

import numpy as np

from rankprior.arrays import Floats
from rankprior.counts.catalogue import empty_counts, raw_means, totals
from rankprior.scale import Scale

MEANS_ONLY = (
    "Only means and counts are given, so the intervals take each mean as exact and assume the "
    "spread of ratings that the prior expects at that mean."
)
# Log odds of the top level against the bottom: fine where real items lie, and reaching the ends.
TILTS = np.sinh(np.linspace(-8, 8, 321))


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
