"""A posterior over a few parameters, from gradients that an inner iteration has to settle.

Newton's method finds the mode. Where a parameter is poorly known its posterior may be skewed, so
its profile is traced, and a normal copula joins the profiles.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.interpolate import PchipInterpolator
from scipy.special import ndtr

from rankprior.arrays import Floats
from rankprior.inference.importance import curvature_root

# In posterior standard deviations: how near the mode must be, and a gradient to its limit.
NEAR, SETTLED = 0.2, 0.05
MOST_SWEEPS, ROUNDS, LONGEST_STEP = 30, 8, 1.0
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

    That function also returns the log posterior's gradient, which settles as the state does.
    `scale` is a first guess at their standard deviations, and `root` a root of their covariance.
    """

    def __init__(
        self,
        sweep_at: Callable[[Floats], Callable[[S], tuple[Floats, S]]],
        start: Floats,
        state: S,
        scale: float,
    ) -> None:
        self._sweep_at, self.root = sweep_at, scale * np.eye(len(start))
        self.mode = self.settle(start, state)
        for attempt in range(ROUNDS):
            self.root = self._curvature_root()
            if attempt and self.converged:
                break
            self._climb()

    @property
    def distance(self) -> float:
        """How far the mode may still be, in standard deviations."""
        return float(np.abs(self.mode.gradient @ self.root).max(initial=0))

    @property
    def converged(self) -> bool:
        return self.distance < NEAR

    def settle(self, at: Floats, state: S, known: Floats | float = 0.0) -> Point[S]:
        """Sweep until the gradient, or its difference from a `known` one, hardly changes."""
        sweep, last = self._sweep_at(at), np.full(len(at), np.inf)
        for _ in range(MOST_SWEEPS):
            gradient, state = sweep(state)
            with np.errstate(invalid="ignore"):
                change, size = np.linalg.norm(
                    [gradient - last, gradient - known] @ self.root, axis=1
                )
            if change < SETTLED * max(size, 1):
                break
            last = gradient
        return Point(at, gradient, state)

    def draw(self, size: int, rng: np.random.Generator) -> Floats:
        """Draw from the approximation. The second half mirrors the first."""
        covariance = self.root @ self.root.T
        half = rng.standard_normal((size // 2, len(covariance))) @ self.root.T
        steps, sds = np.concatenate([half, -half]), np.sqrt(covariance.diagonal())
        for index in np.flatnonzero(sds > NARROW).tolist():
            grid, below = self._profile(covariance, index)
            steps[:, index] = sds[index] * np.interp(
                ndtr(steps[:, index] / sds[index]), below, grid
            )
        return self.mode.at + steps

    def _curvature_root(self) -> Floats:
        steps = self.root * np.minimum(0.5, NARROW / np.abs(self.root).max(axis=0))
        at, here, state = self.mode
        changes = [self.settle(at + step, state, here).gradient - here for step in steps.T]
        return curvature_root(steps, np.array(changes))

    def _climb(self) -> None:
        """Take quasi-Newton steps. With no values to compare, the slope shows an overshoot."""
        for _ in range(10 + 2 * len(self.root)):
            if self.distance < NEAR / 2:
                return
            at, here, state = self.mode
            covariance = self.root @ self.root.T
            step = covariance @ here
            step /= np.abs(step / LONGEST_STEP).max(initial=1)
            there = self.settle(at + step, state)
            rise = there.gradient @ step / (here @ step)
            if rise < -0.5:
                step /= np.minimum(1 - rise, 5)
                there = self.settle(at + step, state)
            change = here - there.gradient
            if change @ step > 0.05 * here @ step:
                keep = np.eye(len(step)) - np.outer(step, change) / (change @ step)
                covariance = keep @ covariance @ keep.T + np.outer(step, step) / (change @ step)
                self.root = np.linalg.cholesky(covariance)
            self.mode = there

    def _profile(self, covariance: Floats, index: int) -> tuple[Floats, Floats]:
        """Return one parameter's distribution function, in standard deviations from the mode."""
        along = covariance[index] / np.sqrt(covariance[index, index])
        others = covariance - np.outer(along, along)
        slopes = {0.0: self.mode.gradient @ along}
        for sign in (-1, 1):
            point, before, height = self.mode, 0.0, 0.0
            for distance in sign * np.array(DISTANCES) * min(1, LONGEST_STEP / along[index]):
                correction = (others @ point.gradient).clip(-LONGEST_STEP, LONGEST_STEP)
                at = point.at + correction + (distance - before) * along
                point = self.settle(at, point.state)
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
