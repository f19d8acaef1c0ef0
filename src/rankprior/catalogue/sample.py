"""The rows that a prior is fitted to: distinct ones, and only as many as settle it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import chdtrc

from rankprior.arrays import Floats, Ints, distinct_rows
from rankprior.counts.catalogue import Catalogue, raw_means, totals

# Array elements that one evaluation of the likelihood may touch; a log-gamma counts for several.
MOST_WORK = 3_000_000
LOG_GAMMA_WORK, MEANS_WORK = 8, 12
FEWEST_ROWS = 1000
# By here an item's shares are known to four digits, and log-gamma starts to lose its own.
MOST_RATINGS = 1e8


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
    def of(cls, rows: Floats, kinds: Ints | None = None) -> "Terms":
        """Rows of different `kinds` share no pairs: each kind has a run of levels to itself."""
        row_of, level = np.nonzero(rows)
        counts = rows[row_of, level]
        if kinds is not None:
            level = level + rows.shape[1] * kinds[row_of]
        positions, pair_of = distinct_rows([level, counts])
        return cls(level[positions], counts[positions], row_of, pair_of)


@dataclass(frozen=True)
class Sample:
    """Distinct rows of counts, and how many items each stands for."""

    rows: Floats
    weights: Floats
    means_only: bool = False

    @classmethod
    def of(cls, catalogue: Catalogue) -> "Sample":
        """Take every rated item."""
        rows, which = catalogue.distinct
        rated = totals(rows) > 0
        weights = np.bincount(which, minlength=len(rows))[rated].astype(np.float64)
        return cls(capped(rows[rated]), weights, catalogue.means_only)

    @property
    def pooled(self) -> Floats:
        """One histogram in which no item counts for over ten ratings, and no level is empty."""
        pooled: Floats = (self.weights * np.minimum(1, 10 / totals(self.rows))) @ self.rows
        return pooled + 5 / len(pooled)

    @cached_property
    def terms(self) -> Terms:
        return Terms.of(self.rows)

    def work(self, nodes: int) -> int:
        """Estimate the cost of the likelihood. With one node, it needs no pass over rows."""
        if self.means_only:
            return MEANS_WORK * (len(np.unique(totals(self.rows))) + nodes * self.rows.shape[1])
        sums = len(self.terms.row_of) // 3 + 6 * len(self.rows) if nodes > 1 else 0
        return nodes * (LOG_GAMMA_WORK * len(self.terms.counts) + sums)

    def affordable(self, nodes: int, rng: np.random.Generator) -> "Sample":
        """Return a balanced sample of the items if all of them would cost too much.

        Rows are lined up by size and mean and picked at even steps, so the sample keeps the
        catalogue's spread of both far more closely than a random one.
        """
        if self.means_only or self.work(nodes) <= MOST_WORK or len(self.rows) <= FEWEST_ROWS:
            return self
        means = raw_means(self.rows, np.arange(self.rows.shape[1], dtype=np.float64))
        sizes = np.floor(np.log(totals(self.rows)) / np.log(4))
        order = np.lexsort((rng.random(len(means)), means, sizes))
        rows, weights, offset = self.rows[order], self.weights[order], rng.random()
        sample, share = self, 1.0
        while sample.work(nodes) > MOST_WORK and len(sample.rows) > FEWEST_ROWS:
            share *= max(
                0.9 * MOST_WORK / sample.work(nodes), 0.95 * FEWEST_ROWS / len(sample.rows)
            )
            expected = share * weights
            rare = expected < 1
            picks = np.diff(np.floor(np.cumsum(expected * rare) + offset), prepend=0)
            kept = np.where(rare, picks, expected)
            sample = Sample(rows[kept > 0], kept[kept > 0])
        return sample._calibrated(self)

    def _calibrated(self, whole: "Sample") -> "Sample":
        """Adjust the weights so that summaries of size and shape average as in the whole."""
        pooled = whole.weights @ (whole.rows / totals(whole.rows)[:, None]) + 1
        pooled /= pooled.sum()
        shapes, sizes = _summaries(whole.rows, pooled)
        wanted = (
            ((shapes * whole.weights) @ sizes.T).ravel() * self.weights.sum() / whole.weights.sum()
        )
        shapes, sizes = _summaries(self.rows, pooled)
        features = (shapes[:, None] * sizes).reshape(-1, len(self.rows))
        # Least change, borne by the sampled rows: a frequent row's weight is already exact.
        free = np.minimum(self.weights, 1)
        gram = (features * free) @ features.T
        change = np.linalg.lstsq(gram, wanted - features @ self.weights, rcond=1e-12)[0] @ features
        return Sample(self.rows, self.weights * np.clip(1 + free * change / self.weights, 0.1, 10))

    def differ_by_chance(self, expected_shares: Floats) -> bool:
        """Whether the items' means vary no more than sampling explains (chi-square, 5%)."""
        values = np.arange(self.rows.shape[1], dtype=np.float64)
        pooled = self.weights @ self.rows
        values -= raw_means(pooled, values)
        variance = raw_means(expected_shares if self.means_only else pooled, values**2)
        if variance < 1e-15 or self.weights.sum() < 2:
            return True
        between = self.weights @ ((self.rows @ values) ** 2 / totals(self.rows))
        return bool(chdtrc(self.weights.sum() - 1, between / variance) > 0.05)


def _summaries(rows: Floats, pooled: Floats) -> tuple[Floats, Floats]:
    """Return features of each row's shape and of its size, which the likelihood nearly follows."""
    n = totals(rows)
    shares = (rows + 3 * pooled) / (n + 3)[:, None]
    place = np.linspace(-1, 1, len(pooled))
    m1, m2, m3, m4 = (shares @ place**power for power in (1, 2, 3, 4))
    logit = np.arctanh(m1)
    divergence = (shares * np.log(shares / pooled)).sum(axis=1)
    shapes = [
        np.ones_like(n),
        m1,
        m2,
        m3,
        m4,
        m1 * m1,
        m1 * m2,
        m2 * m2,
        logit,
        logit**2,
        divergence,
    ]
    return np.array(shapes), np.array([np.ones_like(n), n / (n + 5), n / (n + 50)])


def capped(rows: Floats) -> Floats:
    n = totals(rows)[:, None]
    return rows * np.minimum(1, MOST_RATINGS / n) if n.max(initial=0) > MOST_RATINGS else rows
