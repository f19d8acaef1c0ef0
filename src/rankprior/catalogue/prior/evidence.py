"""The arithmetic that the PyMC model and the NumPy scorer share.

Only operators and methods that both libraries have are used, so each formula is written once.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from rankprior.arrays import Floats, Ints, distinct_rows

GRID_REACH = 5.0


def quality_grid(size: int) -> tuple[Floats, Floats]:
    """Return evenly spaced nodes for a standard normal quality, and their weights."""
    nodes = np.linspace(-GRID_REACH, GRID_REACH, size) if size > 1 else np.zeros(1)
    weights = np.exp(-(nodes**2) / 2)
    weights[[0, -1]] /= 2  # the trapezoid rule, without which the ends move with the grid
    return nodes, weights / weights.sum()


def usable(concentration: Any) -> Any:
    """Level off near 1e8, where items are alike to four digits and log-gamma loses its own."""
    return concentration / (1 + concentration / 1e8)


def shifted(shares: Any, odds: Any) -> Any:
    """Multiply the odds of exceeding each level by `odds`. Levels are the last axis.

    This is a difference of two logistic functions, in a form that loses no digits.
    """
    up_to = shares.cumsum(axis=-1)
    onwards = shares[..., ::-1].cumsum(axis=-1)[..., ::-1]
    return shares * odds / ((up_to + odds * (onwards - shares)) * (up_to - shares + odds * onwards))


@dataclass(frozen=True)
class Terms:
    """Rows of counts as sums over their distinct (level, count) pairs.

    Log-gamma is the costly part of the likelihood, and a pair needs it once however many rows
    share it. Each count above zero is one entry of `row_of` and of `pair_of`.
    """

    levels: Ints
    counts: Floats
    row_of: Ints
    pair_of: Ints

    @classmethod
    def of(cls, rows: Floats) -> "Terms":
        row_of, level = np.nonzero(rows)
        counts = rows[row_of, level]
        positions, pair_of = distinct_rows([level, counts])
        return cls(level[positions], counts[positions], row_of, pair_of)

    def log_rising(self, pseudo_counts: Any, gammaln: Callable[[Any], Any]) -> Any:
        """Return log Γ(a + count) - log Γ(a) by pair and node, from `a` by level and node."""
        before = gammaln(pseudo_counts)[self.levels]
        return gammaln(pseudo_counts[self.levels] + self.counts[:, None]) - before
