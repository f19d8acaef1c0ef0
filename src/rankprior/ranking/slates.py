"""The best few of a million Thompson draws, exactly, without making the rest.

A draw exceeds a threshold when a weighted sum of gammas is positive. Chernoff's bound caps that
chance, and for nearly all items the cap is tiny. So each item becomes a contender with the chance
of its cap, a contender is drawn from the matching tilted gammas, and a rejection step leaves
exactly the draws that would have exceeded the threshold. Lower thresholds follow only if more items
are wanted, which is why a longer slate starts with the shorter one.
"""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from rankprior.arrays import Floats, Ints, distinct_rows, in_blocks
from rankprior.ranking.draws import TINY_SHAPE, draw_utilities
from rankprior.ranking.interface import ItemModel

# About this many draws exceed each threshold. Catalogues under ten times that are drawn whole.
DEPTHS = (60, 1000)
# Items more likely than this to contend are simply drawn.
LIKELY = 0.5
NOTHING = np.empty(0, np.int64)


def best_of(values: Floats, k: int, rng: np.random.Generator) -> Ints:
    """Return the places of the k largest values, best first, with ties in a random order."""
    order = np.argsort(-values)
    ranked = values[order]
    if (ranked[1:] == ranked[:-1]).any():
        order = np.lexsort((rng.random(len(values)), -values))
    return order[:k]


@dataclass(frozen=True)
class _Level:
    """A threshold, each item's cap, the likely items, and the others' running Poisson rate."""

    threshold: float
    caps: Floats
    likely: Ints
    running: Floats


@dataclass(frozen=True, eq=False)
class SlateIndex:
    """Draws the top of a fixed set of rows. Its tables are built on first use and never change."""

    prior: ItemModel
    rows: Floats
    utilities: Floats
    _levels: dict[float, _Level] = field(default_factory=dict)

    def top(
        self, k: int, prior: ItemModel, skipped: Ints, rng: np.random.Generator
    ) -> tuple[Ints, Floats]:
        """Return the places and values of the k best draws under one draw of the prior."""
        places, values, ceiling = NOTHING, np.empty(0), np.inf
        for threshold in (*self._thresholds, -np.inf):
            if threshold == -np.inf:
                found, drawn = np.arange(len(self.rows)), self._draw(prior, slice(None), rng)
            else:
                found, drawn = self._above(self._level(threshold), prior, rng)
            fresh = ~np.isin(found, np.concatenate([skipped, places]))
            found, drawn = found[fresh], drawn[fresh]
            # These items are known to lie below the last threshold, so a draw above it is repeated.
            while (again := np.flatnonzero(drawn > ceiling)).size:
                tries = draw_utilities(prior, self.rows[found[again]], self.utilities, 64, rng)
                drawn[again] = tries[np.argmax(tries <= ceiling, axis=0), np.arange(len(again))]
            found, drawn = found[drawn > threshold], drawn[drawn > threshold]
            best = best_of(drawn, k - len(places) if threshold == -np.inf else len(drawn), rng)
            places, values = np.append(places, found[best]), np.append(values, drawn[best])
            if len(places) >= k:
                break
            ceiling = threshold
        return places[:k], values[:k]

    def _draw(self, prior: ItemModel, at: Ints | slice, rng: np.random.Generator) -> Floats:
        return draw_utilities(prior, self.rows[at], self.utilities, 1, rng)[0]

    @cached_property
    def _thresholds(self) -> list[float]:
        """Any thresholds are exact, so one trial draw can choose them."""
        depths = [depth for depth in DEPTHS if 10 * depth <= len(self.rows)]
        if len(self.rows) < 5000:
            return []
        trial = np.sort(self._draw(self.prior, slice(None), np.random.default_rng(0)))
        highest = self.utilities.max() - 1e-12 * np.ptp(self.utilities)
        return [float(trial[-depth]) for depth in depths if trial[-depth] < highest]

    def _level(self, threshold: float) -> _Level:
        if threshold not in self._levels:
            first, which = distinct_rows(self.rows.T)

            def cap(at: slice) -> Floats:
                rows = self.rows[first[at]]
                return np.maximum.reduce(
                    [self._bounds(prior, rows, threshold)[0] for prior in self.prior.by_draw]
                )

            step = 200_000 // len(self.utilities) + 1
            caps = np.concatenate(in_blocks(cap, len(first), step))[which] * (1 + 1e-6)
            rates = -np.log1p(-np.where(caps > LIKELY, 0, caps))
            self._levels[threshold] = _Level(
                threshold, caps, np.flatnonzero(caps > LIKELY), np.cumsum(rates)
            )
        return self._levels[threshold]

    def _bounds(
        self, prior: ItemModel, rows: Floats, threshold: float
    ) -> tuple[Floats, Floats, Floats, Floats]:
        """Return each row's Chernoff bound and tilt, and its outcomes' shapes and margins."""
        shapes, worth = (each[:, 0] for each in prior.dirichlets(rows, self.utilities))
        gaps = worth - threshold
        sides = np.array([gaps > 0, gaps <= 0, np.maximum(gaps, 0), np.maximum(-gaps, 0)])
        above, below, gain, loss = np.einsum("rk,srk->sr", shapes, sides)
        # The best tilt if the levels on each side were merged. Any tilt gives a valid bound.
        tilt = (loss - gain) * above * below / np.maximum(gain * loss * (above + below), 1e-300)
        tilt = tilt.clip(0, 0.999 / gaps[:, -1].clip(min=1e-300))
        log_bound = -np.einsum("rk,rk->r", shapes, np.log1p(-tilt[:, None] * gaps))
        # A bound of 1 has the row drawn directly, as tiny shapes need.
        useful = (log_bound < 0) & (above + below > TINY_SHAPE)
        bound = np.where(useful, np.exp(log_bound.clip(-200, 0)) * (log_bound > -200), 1)
        return bound * (above > 0), np.where(useful, tilt, 0), shapes, gaps

    def _above(
        self, level: _Level, prior: ItemModel, rng: np.random.Generator
    ) -> tuple[Ints, Floats]:
        """Return the items whose draws exceed a threshold, and those draws."""
        total = level.running[-1]
        contenders = np.unique(
            np.searchsorted(level.running, total * rng.random(rng.poisson(total)), "right")
        )
        bounds, tilts, shapes, gaps = self._bounds(prior, self.rows[contenders], level.threshold)
        kept = np.flatnonzero(level.caps[contenders] * rng.random(len(contenders)) < bounds)
        tilt, gaps = tilts[kept], gaps[kept % len(gaps)]  # all rows may share one
        gammas = rng.standard_gamma(shapes[kept]) / (1 - tilt[:, None] * gaps)
        excess = np.einsum("rk,rk->r", gammas, gaps)
        accepted = (excess > 0) & (rng.standard_exponential(len(kept)) > tilt * excess)
        found = np.concatenate([contenders[kept[accepted]], level.likely])
        values = level.threshold + excess[accepted] / gammas[accepted].sum(axis=1)
        values = np.concatenate([values, self._draw(prior, level.likely, rng)])
        return found[values > level.threshold], values[values > level.threshold]
