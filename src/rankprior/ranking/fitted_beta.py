"""Beta distributions, moved and stretched to match four moments."""

from dataclasses import dataclass

import numpy as np
from scipy.special import betainc, betaincinv

from rankprior.arrays import Flags, Floats

MOST_EXCESS_KURTOSIS = 1.5


@dataclass(frozen=True)
class FittedBeta:
    """`start + stretch * Beta(a, b)`, elementwise. A negative stretch mirrors it."""

    start: Floats
    stretch: Floats
    a: Floats
    b: Floats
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
        usable = np.maximum(gap, 2e-3 * (1 + skew**2))
        size = np.maximum(3 * (skew**2 + 4 - usable) / usable, 1e-9)
        reach = np.sqrt((size + 2) ** 2 * skew**2 + 16 * (size + 1))
        # Measure from the near end, where a small parameter and its quantiles keep their digits.
        near = 8 * (size + 1) / (reach * (reach + (size + 2) * np.abs(skew)))
        stretch = np.copysign(sd * reach / 2, skew)
        a, b = size * near, size * (1 - near)
        return cls(mean - stretch * near, stretch, a, b, mean, sd, gap < -2 * MOST_EXCESS_KURTOSIS)

    def quantiles(self, tails: Floats) -> Floats:
        own = betaincinv(self.a, self.b, np.where(self.stretch < 0, 1 - tails, tails))
        return self.start + self.stretch * own

    def mixture_quantiles(self, tails: Floats) -> Floats:
        """Return quantiles, by tail and row, of the equal mixture along each row."""
        from scipy.optimize.elementwise import find_root

        def excess(value: Floats, row: Floats, tail: Floats) -> Floats:
            at = row.astype(np.int64)
            own = ((value[..., None] - self.start[at]) / self.stretch[at]).clip(0, 1)
            below = betainc(self.a[at], self.b[at], own)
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
