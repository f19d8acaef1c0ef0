"""Whether a prior's intervals hold the means of ratings that it has not seen."""

import numpy as np
from scipy.special import ndtri

from rankprior.arrays import Floats
from rankprior.catalogue.prior import Prior
from rankprior.counts.catalogue import Catalogue
from rankprior.ranking.summary import Summary

TAILS = (0.05, 0.95)
# The mean of fewer ratings is mostly their own noise, and far from normal.
FEWEST_HELD_OUT = 20


def held_by_intervals(prior: Prior, seen: Catalogue, n: Floats, means: Floats) -> Floats:
    """Return 1 where an item's 90% interval holds the mean of `n` further ratings, and else 0.

    Each side is widened by the noise that the prior expects of so many. Too few give NaN.
    """
    enough, values = np.flatnonzero(n >= FEWEST_HELD_OUT), prior.scale.values
    rows, held = prior.statistics(seen.take(enough).on(prior.scale)), np.full(len(n), np.nan)
    found = Summary.of(prior, rows, values, TAILS)
    within = prior.expected(rows, values**2) - found.mean**2 - found.sd**2
    noise = ndtri(TAILS[1]) ** 2 * within.clip(min=0) / n[enough]
    below, above = np.sqrt((found.quantiles - found.mean) ** 2 + noise)
    errors = means[enough] - found.mean
    held[enough] = (-below <= errors) & (errors <= above)
    return held
