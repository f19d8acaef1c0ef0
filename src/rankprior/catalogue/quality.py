"""An item's hidden quality, given its count and sum.

The log likelihood of a tilt is linear in the sum. So a higher sum moves weight only towards higher
nodes, on any grid, and that is why raising a rating cannot lower a score.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import logsumexp, softmax

from rankprior.arrays import Floats, distinct_rows, ratio
from rankprior.counts.catalogue import totals
from rankprior.inference.quadrature import REACH, normal_nodes

# A floor that keeps every pseudo-count positive.
LEAST_SHARE = 1e-280
# A floor under the pseudo-counts keeps log-gamma finite where a far quality rules out a level.
LEAST_PSEUDO_COUNT = 1e-100
NODES, FEWEST_NODES = 41, 11
# The scoring grid is even over the prior's bulk, and then stretches to 7 times as far, where
# items lie that are unlike any in the catalogue.
STRETCH, MOST_SCORING_NODES = 2.7, 401
# A normal this wide, in steps of the grid, keeps its mean and variance to three digits on it.
NARROWEST = 0.6
# How far, as a share of the scale, a score may lie outside the raw mean and the prior mean.
LEEWAY = 0.009
# Array elements in one block of work: few enough to stay in cache.
BLOCK = 100_000
FEW_ROWS = 2000
LEAST_DEVIATION = 1e-6


# These five use only operators that NumPy and PyTensor share, and serve the PyMC model too.


def levelled_off(concentration: Any) -> Any:
    """Level off near 1e8, where items are alike to four digits and log-gamma loses its own."""
    return concentration / (1 + concentration / 1e8)


def effective_ratings(n: Any, concentration: Any) -> Any:
    """An item's own quirks make its ratings alike, so they count as fewer: the design effect."""
    return n * (concentration + 1) / (concentration + n)


def widened(spread: Any, concentration: Any, by: Any, mixture: bool) -> tuple[Any, Any]:
    """Return quality's variance and the concentration, for items that vary `by` times as much."""
    return spread**2 * by, concentration if mixture else concentration / by


def tilted_logs(shares: Any, shifts: Any, places: Floats, log: Callable[[Any], Any]) -> Any:
    """Return the log shares after each shift, up to a constant. Levels are the last axis."""
    return log(shares) + shifts * tilt_per_logit(shares, places) * places


def tilt_per_logit(shares: Any, places: Floats) -> Any:
    """Return the tilt that moves the mean as far as one logit on each cumulative share would.

    Shifts then mean the same on any scale, and on two levels they are plain logits.
    """
    up_to = shares.cumsum(axis=-1)[..., :-1]
    beyond = shares[..., ::-1].cumsum(axis=-1)[..., -2::-1]
    centred = places - (shares * places).sum(axis=-1, keepdims=True)
    variance = (shares * centred**2).sum(axis=-1, keepdims=True)
    return (up_to * beyond * np.diff(places)).sum(axis=-1, keepdims=True) / variance


@dataclass(frozen=True, eq=False)
class Quality:
    """The mixture's hyperparameters by draw. `places` are the levels, from 0 to 1.

    `reach` is about the furthest that groups and covariates shift an item.
    """

    shares: Floats
    concentrations: Floats
    spreads: Floats
    places: Floats
    reach: float = 0.0

    def pseudo_counts(self, nodes: int) -> Floats:
        """Return the Dirichlets by draw, node and level, on an even grid of quality."""
        shares = self.at(np.outer(self.spreads, normal_nodes(nodes)[0]))
        return self.concentrations[:, None, None] * shares

    def at(self, shifts: Floats) -> Floats:
        """Return the expected shares by draw, shift and level."""
        return softmax(self._logs_at(shifts), axis=-1).clip(min=LEAST_SHARE)

    def _logs_at(self, shifts: Floats) -> Floats:
        return tilted_logs(self.shares[:, None], shifts[..., None], self.places, np.log)

    @classmethod
    def behind(
        cls, pseudo_counts: Floats, node_weights: Floats, places: Floats, reach: float
    ) -> "Quality | None":
        """Return the hyperparameters that give these Dirichlets, if any do."""
        nodes = len(node_weights)
        qualities, weights = normal_nodes(nodes)
        if nodes < FEWEST_NODES or not np.allclose(node_weights, weights, rtol=1e-6, atol=0):
            return None
        middle, above = pseudo_counts[:, nodes // 2], pseudo_counts[:, nodes // 2 + 1]
        shares = middle / middle.sum(axis=1, keepdims=True)
        centred = places - (shares @ places)[:, None]
        rise = np.log(above) - np.log(middle)
        rise -= (shares * rise).sum(axis=1, keepdims=True)
        with np.errstate(all="ignore"):
            tilt = (shares * centred * rise).sum(axis=1) / (shares * centred**2).sum(axis=1)
            spreads = abs(tilt) / tilt_per_logit(shares, places)[:, 0] / np.diff(qualities)[0]
            found = cls(shares, middle.sum(axis=1), spreads, places, reach)
            misses = abs(found.pseudo_counts(nodes) - pseudo_counts).max(axis=(1, 2))
        return found if (misses <= 1e-7 * found.concentrations).all() else None

    @cached_property
    def node_shares(self) -> Floats:
        """The expected shares by draw, scoring node and level."""
        return self.at(self._grid[0])

    def statistics(self, rows: Floats) -> tuple[Floats, Floats, Floats]:
        """Return all that rows say of quality: count, mean from 0 to 1, and offset."""
        counts, placed = np.hsplit(rows, [len(self.places)])
        n = totals(counts)
        # In steps of the scale, equal sums stay equal to the last bit.
        heights = (self.places / np.diff(self.places).min()).round(9)
        return n, ratio(counts @ heights, n * heights[-1], 0), placed

    @cached_property
    def is_mixture(self) -> bool:
        """Whether items differ in quality. Groups can also shift a plain Beta or Dirichlet."""
        return bool(self.spreads.max() > LEAST_DEVIATION)

    def of_items(self, placed: Floats) -> tuple[Floats, Floats, Floats]:
        """Return by row and draw the prior's mean and variance of quality, and its concentration.

        `placed` is from `Grouping.place`. Without groups it has no columns, and one row serves.
        """
        if not placed.shape[1]:
            return np.zeros((1, 1)), self._deviations[None] ** 2, self.concentrations[None]
        offsets, doubts, widths = np.hsplit(placed, 3)
        variances, concentrations = widened(
            self.spreads, self.concentrations[None], np.exp(2 * widths), self.is_mixture
        )
        bulk, even = self._spacing
        least = (NARROWEST * (even[1] - even[0])) ** 2 * (bulk**2 + offsets**2)
        return offsets, np.maximum(variances + doubts, least), concentrations

    def variances_at(self, means: Floats) -> Floats:
        """Return, by row and draw, the variance of ratings at the quality that has each mean."""
        return np.array([np.interp(means, *curve) for curve in self._variance_curves]).T

    def averages(self, n: Floats, means: Floats, placed: Floats, values: Floats) -> Floats:
        """Average values by draw, node and kind over each row's posterior, for each draw.

        `means` are on `places`.
        """
        if len(n) > FEW_ROWS:
            first, which = distinct_rows([n, means, *placed.T])
        else:
            first = which = np.arange(len(n))
        n, means, placed = n[first], means[first], placed[first]
        values = np.concatenate([self._node_means[..., None], values], axis=-1)
        found = self._averages(n, means, placed, values)

        # A skewed prior can carry a posterior mean past both the raw mean and its own. Such a row
        # is given the nearest raw mean that does not, which keeps the rows in their order.
        concentrations = self.of_items(placed)[2]
        weights = concentrations / (concentrations + n[:, None])
        leeway = LEEWAY / weights.mean(axis=1)
        weights /= weights.sum(axis=1, keepdims=True)
        usual = self._unrated_means(placed)
        pooled = (weights * found[..., 0]).sum(axis=1)
        allowed = pooled.clip(np.minimum(means, usual) - leeway, np.maximum(means, usual) + leeway)
        if (stray := np.flatnonzero(allowed != pooled)).size:
            moved = self._means_giving(allowed[stray], n[stray], placed[stray], weights[stray])
            found[stray] = self._averages(n[stray], moved, placed[stray], values)
        return found[which, :, 1:]

    def _means_giving(self, wanted: Floats, n: Floats, placed: Floats, weights: Floats) -> Floats:
        """Bisect for the raw means under which the nodes' means average to `wanted`."""
        means = np.full(len(n), 0.5)
        for step in 0.5 ** np.arange(-2, 44):
            found = self._averages(n, means, placed, self._node_means[..., None])[..., 0]
            means += np.where((weights * found).sum(axis=1) < wanted, step, -step)
        return means

    def _unrated_means(self, placed: Floats) -> Floats:
        return self._means_without_ratings(placed) if placed.size else self._unrated_mean

    @cached_property
    def _unrated_mean(self) -> Floats:
        return self._means_without_ratings(np.zeros((1, 0)))

    def _means_without_ratings(self, placed: Floats) -> Floats:
        nothing = np.zeros(len(placed))
        found = self._averages(nothing, nothing, placed, self._node_means[..., None])
        return found.mean(axis=(1, 2))

    def _averages(self, n: Floats, means: Floats, placed: Floats, values: Floats) -> Floats:
        """Counts reweight the nodes within a draw only.

        The draws were learned from these same ratings, so reweighting them too would count each
        item twice.
        """
        offsets, variances, concentrations = (each.T for each in self.of_items(placed))
        terms = np.ones((len(self.concentrations), len(n), 5))
        terms[..., 0] = effective_ratings(n, concentrations)
        terms[..., 1] = terms[..., 0] * means
        terms[..., 2] = 1 / variances
        terms[..., 3] = terms[..., 2] * offsets
        found = np.empty((len(n), len(values), values.shape[-1]))
        step = BLOCK // self._node_means.size + 1
        for at in range(0, len(n), step):
            weights = terms[:, at : at + step] @ self._coefficients
            weights -= weights.max(axis=-1, keepdims=True)
            np.exp(np.maximum(weights, -200, out=weights), out=weights)  # subnormals are very slow
            sums = weights @ values / weights.sum(axis=-1, keepdims=True)
            found[at : at + step] = sums.swapaxes(0, 1)
        return found

    @cached_property
    def _deviations(self) -> Floats:
        return np.maximum(self.spreads, LEAST_DEVIATION)

    @cached_property
    def _spacing(self) -> tuple[Floats, Floats]:
        """The width of the prior's bulk by draw, and even steps whose sinh it multiplies."""
        bulk = REACH * self._deviations + self.reach / 2
        # Ratings tell no more than `concentration` independent ones, each a third of a unit.
        step = 1 / np.sqrt(4 / self._deviations**2 + self.concentrations / 3)
        half = int(min(STRETCH * np.quantile(bulk / step, 0.9) + 1, MOST_SCORING_NODES // 2))
        return bulk, np.linspace(-STRETCH, STRETCH, 2 * half + 1)

    @cached_property
    def _grid(self) -> tuple[Floats, Floats]:
        """Shifts by draw and node, and the log of the width that each stands for."""
        bulk, even = self._spacing
        return np.outer(bulk, np.sinh(even)), np.log(np.cosh(even))

    @cached_property
    def _coefficients(self) -> Floats:
        """By draw, term and node, what each of a row's terms adds to a node's log weight."""
        shifts, widths = self._grid
        tilts = shifts * tilt_per_logit(self.shares, self.places)
        normalisers = logsumexp(self._logs_at(shifts), axis=-1)
        parts = (
            -normalisers,
            tilts,
            -(shifts**2) / 2,
            shifts,
            np.broadcast_to(widths, shifts.shape),
        )
        return np.stack(parts, axis=1)

    @cached_property
    def _node_means(self) -> Floats:
        return self.node_shares @ self.places

    @cached_property
    def _variance_curves(self) -> list[tuple[Floats, Floats]]:
        variances = (self.node_shares @ self.places**2 - self._node_means**2).clip(min=0)
        return [
            (np.r_[0, np.maximum.accumulate(means), 1], np.r_[0, curve, 0])
            for means, curve in zip(self._node_means, variances, strict=True)
        ]
