"""The arithmetic that the PyMC model and the NumPy scorer share.

Only operators and methods that both libraries have are used, so each formula is written once.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from rankprior.arrays import Floats, Ints, encode

GRID_REACH = 5.0


def quality_grid(size: int) -> tuple[Floats, Floats]:
    """Return evenly spaced nodes for a standard normal quality, and their weights."""
    nodes = np.linspace(-GRID_REACH, GRID_REACH, size) if size > 1 else np.zeros(1)
    weights = np.exp(-(nodes**2) / 2)
    return nodes, weights / weights.sum()


def usable(concentration: Any) -> Any:
    """Level off near 1e8, where items are alike to four digits and log-gamma starts to lose its own."""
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
    share it. `index[:, row]` lists a row's pairs; pair 0 counts nothing and pads short lists.
    """

    levels: Ints
    counts: Floats
    index: Ints

    @classmethod
    def of(cls, rows: Floats) -> "Terms":
        levels, counts = [np.zeros(1, dtype=np.int64)], [np.zeros(1)]
        index = np.zeros(rows.shape[::-1], dtype=np.int64)
        taken = 1
        for level, column in enumerate(rows.T):
            used = column > 0
            which, values = encode(column[used])
            index[level, used] = which + taken
            taken += len(values)
            levels.append(np.full(len(values), level))
            counts.append(values)
        width = max(np.count_nonzero(index, axis=0).max(initial=0), 1)
        if width < len(index):
            index = np.sort(index, axis=0)[-width:]
        return cls(np.concatenate(levels), np.concatenate(counts), index)

    def log_rising(self, pseudo_counts: Any, gammaln: Callable[[Any], Any]) -> Any:
        """Return log Γ(a + count) - log Γ(a) by pair and Dirichlet, from `a` by level and Dirichlet."""
        before = gammaln(pseudo_counts)[self.levels]
        return gammaln(pseudo_counts[self.levels] + self.counts[:, None]) - before

    def per_row(self, by_pair: Any) -> Any:
        """Add up each row's pairs."""
        total = by_pair[self.index[0]]
        for pairs in self.index[1:]:
            total += by_pair[pairs]
        return total
