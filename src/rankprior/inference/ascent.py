"""A posterior over a few parameters, from gradients that an inner iteration has to settle.

Newton's method finds the mode. Where a parameter is poorly known its posterior may be skewed, so
its profile is traced, and a normal copula joins the profiles.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from rankprior.arrays import Floats
from rankprior.inference.importance import curvature_root

# In posterior standard deviations: how near the mode must be, a gradient to its limit, and the
# point where the curvature was measured to the mode.
NEAR, SETTLED, SAME = 0.1, 0.05, 0.5
# A gradient that only points the way need not settle as far as one that measures a curvature.
ROUGH, FINE, SLOWEST = 0.2, 0.05, 0.8
ASYMMETRY = 0.3
MOST_SWEEPS, ROUNDS, LONGEST_STEP, SLOWEST_PACE = 20, 8, 1.0, 0.1
# On the unconstrained scale, a posterior narrower than this is as good as normal.
NARROW = 0.15
# A profile is traced at these distances, in standard deviations, until it has fallen this far.
DISTANCES, FALL = (1, 2, 3.3, 5, 8, 13, 21), 5.0


class Point[S](NamedTuple):
    at: Floats
    gradient: Floats
    state: S


class Ascent[S]:
    """`sweep_at` makes, for some parameters, a function that advances the inner state.

    That function goes the given share of its way, and returns the log posterior's gradient, the
    state's move, and the new state. `refine` may make the sweeps more exact, and says if it did.
    `scale` is a first guess at the parameters' sds, and `root` is a root of their covariance.
    """

    def __init__(
        self,
        sweep_at: Callable[[Floats], Callable[[S, float], tuple[Floats, Floats, S]]],
        refine: Callable[[S], bool],
        start: Floats,
        state: S,
        scale: float,
    ) -> None:
        self._sweep_at, self._refine = sweep_at, refine
        self.root, self.converged = scale * np.eye(len(start)), False
        self.mode = Point(start, np.zeros(len(start)), state)
        for attempt in range(ROUNDS):
            before, (measured, smooth) = self.mode.at, self._curvature(FINE if attempt else ROUGH)
            self.root = measured
            self._climb()
            moved = np.abs(np.linalg.solve(measured, self.mode.at - before)).max()
            if attempt and smooth and max(moved, self._distance) < SAME:
                self.root, self.converged = measured, True
                break

    @property
    def _distance(self) -> float:
        """How far the mode may still be, in standard deviations."""
        return float(np.abs(self.mode.gradient @ self.root).max(initial=0))

    def _settle(
        self, at: Floats, state: S, known: Floats | float = 0.0, share: float = ROUGH
    ) -> Point[S]:
        """Sweep until the gradient is settled, or at least to a `share` of its gap to `known`."""
        sweep, pace = self._sweep_at(at), 1.0
        gradient, move, state = sweep(state, pace)
        for _ in range(MOST_SWEEPS):
            last, last_move = gradient, move
            gradient, move, state = sweep(state, pace)
            change, size = np.linalg.norm([gradient - last, gradient - known] @ self.root, axis=1)
            # The changes to come make a geometric series, at the rate at which the state settles.
            rate = min(float(np.sqrt(move @ move / (last_move @ last_move + 1e-300))), SLOWEST)
            if change * rate / (1 - rate) < max(SETTLED, share * size):
                break
            pace = calmed(pace, move, last_move)
        return Point(at, gradient, state)

    def draw(self, size: int, rng: np.random.Generator) -> Floats:
        """Draw from the approximation. The second half mirrors the first."""
        covariance = self.root @ self.root.T
        half = rng.standard_normal((size // 2, len(covariance))) @ self.root.T
        steps, sds = np.concatenate([half, -half]), np.sqrt(covariance.diagonal())
        # Under a posterior the gradient averages zero, which says how far skew carries the mean.
        axes = (axis for axis in self.root.T if np.abs(axis).max() > NARROW / 4)
        pull = sum((self._bend(*self._either_side(axis)) for axis in axes), self.mode.gradient)
        for index in np.flatnonzero(sds > NARROW).tolist():
            along = covariance[index] / sds[index]
            sides = self._either_side(along)
            grid, below = self._profile(along, covariance - np.outer(along, along), *sides)
            own = (self.mode.gradient + self._bend(*sides)) @ along  # which a profile has too
            places = np.interp(ndtr(steps[:, index] / sds[index]), below, grid)
            steps[:, index] = sds[index] * (places - own)
        return self.mode.at + covariance @ pull + steps

    def _either_side(self, axis: Floats) -> tuple[float, Point[S], Point[S]]:
        """Return the multiple of an axis that is not too long a step, and the points there."""
        unit, (at, _, state) = 1 / np.abs(axis / LONGEST_STEP).max(initial=1), self.mode
        low, high = (self._settle(at + by * axis, state, share=FINE) for by in (-unit, unit))
        return float(unit), low, high

    def _bend(self, unit: float, low: Point[S], high: Point[S]) -> Floats:
        return ((low.gradient + high.gradient) / 2 - self.mode.gradient) / unit**2

    def _curvature(self, share: float) -> tuple[Floats, bool]:
        """Return a new `root`, and whether it is a curvature's, which is symmetric, or noise's."""
        steps = self.root * np.minimum(0.5, NARROW / np.abs(self.root).max(axis=0))
        at, here, state = self.mode = self._settle(self.mode.at, self.mode.state, share=0)
        changes = np.array(
            [self._settle(at + step, state, here, share).gradient - here for step in steps.T]
        )
        table = changes @ steps
        smooth = np.linalg.norm(table - table.T) < ASYMMETRY * np.linalg.norm(table + table.T)
        return curvature_root(steps, changes), bool(smooth)

    def _climb(self) -> None:
        """Take quasi-Newton steps. With no values to compare, the slope shows an overshoot."""
        for _ in range(10 + 2 * len(self.root)):
            if self._refine(self.mode.state):
                self.mode = self._settle(self.mode.at, self.mode.state)
            if self._distance < NEAR:
                return
            at, here, state = self.mode
            covariance = self.root @ self.root.T
            step = covariance @ here
            step /= np.abs(step / LONGEST_STEP).max(initial=1)
            there = self._settle(at + step, state)
            rise = there.gradient @ step / (here @ step)
            if not rise > -0.5:  # NaN too
                step /= np.fmin(1 - rise, 5)
                there = self._settle(at + step, state)
            if not np.isfinite(there.gradient).all():
                return
            change = here - there.gradient
            if change @ step > 0.05 * here @ step:
                keep = np.eye(len(step)) - np.outer(step, change) / (change @ step)
                covariance = keep @ covariance @ keep.T + np.outer(step, step) / (change @ step)
                self.root = np.linalg.cholesky(covariance)
            self.mode = there

    def _profile(
        self, along: Floats, others: Floats, unit: float, *first: Point[S]
    ) -> tuple[Floats, Floats]:
        """Return the distribution function of the steps `along` from the mode.

        `others` is the covariance at a given step, and `first` are the points one `unit` away.
        """
        from scipy.interpolate import PchipInterpolator  # slow to import, and not always needed

        slopes = {0.0: self.mode.gradient @ along}
        for sign, point in zip((-unit, unit), first, strict=True):
            before, height = 0.0, 0.0
            for distance in sign * np.array(DISTANCES):
                if before:
                    correction = (others @ point.gradient).clip(-LONGEST_STEP, LONGEST_STEP)
                    at = point.at + correction + (distance - before) * along
                    point = self._settle(at, point.state, share=FINE)
                if not np.isfinite(point.gradient).all():
                    break
                slopes[distance] = point.gradient @ along
                height += (distance - before) * (slopes[distance] + slopes[before]) / 2
                before = distance
                if height < -FALL:
                    break
        known = np.array(sorted(slopes.items()))
        grid = np.linspace(known[0, 0], known[-1, 0], 400)
        heights = PchipInterpolator(*known.T).antiderivative()(grid)
        density = np.exp(heights - heights.max())
        return grid, (density.cumsum() - density / 2) / density.sum()


def calmed(pace: float, move: Floats, last_move: Floats) -> float:
    """Halve the pace of an iteration that swings back and forth."""
    return max(pace / 2, SLOWEST_PACE) if move @ last_move < -0.5 * last_move @ last_move else pace
