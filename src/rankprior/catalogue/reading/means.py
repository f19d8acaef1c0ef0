"""Histograms for items of which only the mean and the count are known."""

import numpy as np

from rankprior.arrays import Floats
from rankprior.catalogue.counts import empty_counts
from rankprior.tables.scale import Scale

ASSUMPTION = (
    "Only means and counts are given, so the intervals take each mean as exact and assume the "
    "most even spread of ratings that has that mean."
)


def most_even_counts(means: Floats, n: Floats, scale: Scale) -> Floats:
    """Spread each item's ratings over the levels with the greatest entropy that keeps its mean."""
    counts = empty_counts(len(n), scale)
    place = (scale.values - scale.values[0]) / np.ptp(scale.values)
    targets = (np.where(n > 0, means, scale.values[0]) - scale.values[0]) / np.ptp(scale.values)
    distinct, which = np.unique(targets.clip(0, 1), return_inverse=True)
    # Shares are proportional to exp(tilt * place). Newton's steps from zero never overshoot.
    tilt = np.zeros(len(distinct))
    for _ in range(60):
        shares = np.exp(np.outer(tilt, place) - np.maximum(tilt, 0)[:, None])
        shares /= shares.sum(axis=1, keepdims=True)
        mean = shares @ place
        miss = np.where((distinct > 0) & (distinct < 1), distinct - mean, 0)
        if np.abs(miss).max(initial=0) < 1e-14:
            break
        tilt += miss / np.maximum(shares @ place**2 - mean**2, 1e-14)
    shares[distinct == 0], shares[distinct == 1] = place == 0, place == 1
    return np.multiply(shares[which], n[:, None], out=counts)
