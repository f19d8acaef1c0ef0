"""Each item's ratings as normal evidence about its shift: the sites of expectation propagation."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.special import roots_hermitenorm

from rankprior.arrays import Floats, Ints
from rankprior.catalogue.quality import LEAST_PSEUDO_COUNT, tilt_per_logit
from rankprior.inference.linear import Evidence

NODES, MOST_NODES = 7, 63
# Array elements in one block of work: few enough that all its temporaries stay in cache.
BLOCK = 24_000
# In logits. Far from its peak the likelihood is flat, and a normal fitted there would overshoot.
LONGEST_MOVE = 1.0


class Tilted(NamedTuple):
    """New sites, and the gradients of the log marginal likelihood.

    Those in each cavity's variance and log concentration are by item. Those in the log shares and
    the log of the tilt per logit are totals. `breadth` is about the sd of the broader posteriors.
    """

    sites: Evidence
    by_variance: Floats
    by_concentration: Floats
    by_shares: Floats
    by_unit: float
    breadth: float


class Likelihood:
    """The Dirichlet-multinomial, integrated for each item on nodes that follow its posterior."""

    def __init__(self, counts: Floats, places: Floats, nodes: int) -> None:
        self.places, self.n, self.nodes = places, counts.sum(axis=1), nodes
        points, weights = roots_hermitenorm(nodes)
        self._points, weights = points[weights > 1e-30, None], weights[weights > 1e-30, None]
        self._log_weights = np.log(weights) + self._points**2 / 2
        self._blocks = list(_blocks(counts, len(self._points)))

    def tilt(
        self,
        shares: Floats,
        concentrations: Floats,
        means: Floats,
        variances: Floats,
        last: Evidence,
    ) -> Tilted:
        """Refit the sites, given each item's cavity: its shift's mean and variance without it."""
        unit = float(tilt_per_logit(shares, self.places)[0])
        precisions = 1 / variances + last.precisions
        centres, sds = (means / variances + last.naturals) / precisions, precisions**-0.5
        by_item, by_shares = np.empty((5, len(means))), np.zeros(len(shares))
        for at, levels, counts in self._blocks:
            steps = sds[at] * self._points
            shifts = centres[at] + steps
            logs = np.log(shares)[:, None, None] + (unit * self.places)[:, None, None] * shifts
            expected = np.exp(logs - logs.max(axis=0))
            expected /= expected.sum(axis=0)
            used = (
                expected if len(levels) == len(shares) else np.take_along_axis(expected, levels, 0)
            )
            values, scores = log_rising(used * concentrations[at] + LEAST_PSEUDO_COUNT, counts)

            weights = values.sum(axis=0) + self._log_weights
            weights -= (shifts - means[at]) ** 2 / (2 * variances[at])
            # The floor leaves a line to fit when one node takes all the weight.
            weights = np.exp((weights - weights.max(axis=0)).clip(min=-25))
            weights /= weights.sum(axis=0)
            scores *= weights
            total = scores.sum(axis=0)
            expected *= total
            slopes = np.einsum("ki,kqi->qi", self.places[levels[:, 0]], scores)
            slopes -= np.einsum("k,kqi->qi", self.places, expected)
            moved = np.einsum("qi,qi->i", weights, steps)
            steps -= moved
            by_item[:, at] = (
                moved,
                np.einsum("qi,qi,qi->i", weights, steps, steps),
                slopes.sum(axis=0),
                np.einsum("qi,qi->i", slopes, steps),
                total.sum(axis=0),
            )
            by_shares += np.bincount(levels.ravel(), scores.sum(axis=1).ravel(), len(shares))
            by_shares -= expected.sum(axis=(1, 2))

        # By Stein's lemma, the site that matches the moments is the regression line of the log
        # likelihood's slope. Unlike a ratio of moments, that is sound on badly placed nodes too.
        moved, spread, slopes, trend, total = by_item
        centres, slopes, curvatures = centres + moved, unit * slopes, -unit * trend / spread
        force = slopes - (centres - means) / variances
        held = np.maximum(curvatures, np.abs(force) / LONGEST_MOVE - 1 / variances).clip(min=0)
        return Tilted(
            Evidence(held, slopes + held * centres),
            (slopes**2 - curvatures / (1 + curvatures * variances).clip(min=0.2)) / 2,
            total - log_rising(concentrations, self.n)[1],
            by_shares,
            float(unit * trend.sum() + slopes @ centres),
            float(np.mean(spread**2) ** 0.25),
        )


def nodes_for(breadth: float) -> int:
    """A unanimous item's likelihood is a step about a logit wide, which nodes must not miss."""
    return int(np.fmin(NODES * breadth**1.5, MOST_NODES))


def _blocks(counts: Floats, nodes: int) -> Iterator[tuple[Ints, Any, Floats]]:
    """Yield items that use about as many levels, with those levels and their counts."""
    size, sizes = counts.shape[1], (counts > 0).sum(axis=1)
    order, step = np.argsort(sizes, kind="stable"), max(BLOCK // (nodes * min(size, 8)), 1)
    for start in range(0, len(order), step):
        at = order[start : start + step]
        rows, most = counts[at].T, sizes[at[-1]]
        levels = np.sort(np.argsort(rows == 0, axis=0, kind="stable")[:most], axis=0)
        yield at, levels[:, None].astype(np.int16), np.take_along_axis(rows, levels, 0)[:, None]


def log_rising(a: Floats, count: Floats) -> tuple[Floats, Floats]:
    """Return log Γ(a + count) - log Γ(a), and its derivative in log a, to about three decimals.

    This is where a fit spends its time. Stirling's series, two steps up, shares its logarithms
    between the two, and keeps their digits however large `a` is.
    """
    x, end = a + 2, a + count
    y, after_a, after_end = end + 2, a + 1, end + 1
    over_x, over_y = 1 / x, 1 / y
    rise, gap = np.log1p(count * over_x), over_x - over_y
    steps = a / end * (after_a / after_end)
    value = (a + 1.5) * rise + count * (np.log(y) - 1) - gap / 12 + np.log(steps)
    rise += gap * (0.5 + (over_x + over_y) / 12) + 1 / after_a - 1 / after_end
    return value, a * rise + count / end
