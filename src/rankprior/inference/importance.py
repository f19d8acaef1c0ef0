"""Laplace's approximation, corrected by Pareto-smoothed importance sampling."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import gammaln, logsumexp

from rankprior.arrays import Floats
from rankprior.inference.density import Density
from rankprior.inference.diagnostics import Diagnostics

ROUNDS = 7
# Nearly normal first, as large catalogues are; heavier tails once that has fallen short.
FIRST_DEGREES, LATER_DEGREES = 40.0, 5.0
WIDEST = 10.0
# Past this many parameters, draws are too few to refit a proposal, and heavy tails waste them.
MANY_PARAMETERS, MOST_STRETCHED = 30, 3
NEGLIGIBLE_HEIGHT = 10.0
FEWEST_DRAWS, MOST_DRAWS = 512, 6000
# In array elements: the work allowed for the first round, for later ones, and for one call, which
# must be long enough to hide the interpreter's overhead.
FIRST_WORK, LATER_WORK, BATCH_WORK = 40_000_000, 200_000_000, 6_000_000
# The first batch pays for the memory that the others reuse.
FEWEST_BATCHES = 24


@dataclass(frozen=True)
class Proposal:
    """A multivariate Student t."""

    centre: Floats
    root: Floats
    degrees: float

    def draw(self, size: int, rng: np.random.Generator) -> Floats:
        """Draw in mirrored pairs, which cancels most of the error in means."""
        half = rng.standard_normal((size // 2, len(self.centre))) @ self.root.T
        half /= np.sqrt(rng.chisquare(self.degrees, (size // 2, 1)) / self.degrees)
        return self.centre + np.concatenate([half, -half])

    def log_density(self, draws: Floats) -> Floats:
        size, degrees = len(self.centre), self.degrees
        distance = (np.linalg.solve(self.root, (draws - self.centre).T) ** 2).sum(axis=0)
        constant = gammaln((degrees + size) / 2) - gammaln(degrees / 2) - size / 2 * np.log(degrees)
        constant -= np.linalg.slogdet(self.root)[1]
        return constant - (degrees + size) / 2 * np.log1p(distance / degrees)


def find_modes(density: Density, starts: Sequence[Floats]) -> list[Proposal]:
    """Return a normal approximation at each distinct mode that could matter, highest first.

    Importance weights cannot reveal a mode that no proposal comes near.
    """
    found = [mode for start in starts if (mode := laplace(density, start))]
    heights = [density.value_and_gradient(mode.centre)[0] for mode in found]
    modes: list[Proposal] = []
    for at in np.argsort(heights)[::-1]:
        apart = (
            np.abs(np.linalg.solve(mode.root, found[at].centre - mode.centre)).max() > 2
            for mode in modes
        )
        if heights[at] > max(heights) - NEGLIGIBLE_HEIGHT and all(apart):
            modes.append(found[at])
    return modes


def laplace(density: Density, start: Floats) -> Proposal | None:
    """Find a mode and the curvature there, or None if the density offers neither."""
    if not np.isfinite(density.value_and_gradient(start)[0]):
        return None
    centre = start
    # Measured in posterior standard deviations, one tolerance suits 20 items and a million.
    root = _curvature_root(density, centre, 1e-4 * np.eye(len(centre)))
    for _ in range(4):
        if root is None:
            return None
        centre = _climb(density, centre, root)
        root = _curvature_root(density, centre, 0.01 * root)
        if root is not None and np.abs(density.value_and_gradient(centre)[1] @ root).max() < 0.1:
            break
    return None if root is None else Proposal(centre, root, FIRST_DEGREES)


def _climb(density: Density, start: Floats, root: Floats) -> Floats:
    def objective(step: Floats) -> tuple[float, Floats]:
        value, gradient = density.value_and_gradient(start + root @ step)
        if not np.isfinite(value) or not np.isfinite(gradient).all():
            return np.inf, np.zeros_like(step)
        return -value, -gradient @ root

    options = {"gtol": 0.01, "ftol": 0, "maxiter": 200, "maxcor": 30}
    best = minimize(objective, np.zeros_like(start), jac=True, method="L-BFGS-B", options=options)
    return start + root @ best.x


def _curvature_root(density: Density, point: Floats, steps: Floats) -> Floats | None:
    """Return a square root of the inverse curvature, from differences of the gradient."""
    here = density.value_and_gradient(point)[1]
    changes = np.array([density.value_and_gradient(point + step)[1] - here for step in steps.T])
    return curvature_root(steps, changes) if np.isfinite(changes).all() else None


def curvature_root(steps: Floats, changes: Floats) -> Floats:
    """Return that root, from steps as columns and the gradient's changes as rows."""
    hessian = np.linalg.solve(steps.T, changes)
    curvatures, axes = np.linalg.eigh(-(hessian + hessian.T) / 2)
    # The symmetric root does not depend on the signs that the axes happen to get.
    return axes / np.sqrt(np.maximum(np.abs(curvatures), WIDEST**-2)) @ axes.T


def importance_sample(
    density: Density, modes: Sequence[Proposal], work: int, rng: np.random.Generator
) -> tuple[Floats, Floats, Diagnostics]:
    """Return draws, their weights and the verdict on them.

    While the weights are poor, a further proposal is fitted to them. All draws stay in use,
    weighted against the mixture of the proposals so far.
    """
    size = int(np.clip(FIRST_WORK // work, FEWEST_DRAWS, MOST_DRAWS)) // 2 * 2
    later_size = min(LATER_WORK // work, MOST_DRAWS) // 2 * 2
    batch = max(min(BATCH_WORK // work, size // FEWEST_BATCHES), 1)
    wide = len(modes[0].centre) > MANY_PARAMETERS
    proposals = [_balanced(density, mode, rng) if wide else mode for mode in modes]
    sizes = [size] * len(modes)
    draws = np.concatenate([each.draw(size, rng) for each in proposals])
    target = density.values(draws, batch)
    while True:
        mixture = logsumexp([each.log_density(draws) for each in proposals], b=np.c_[sizes], axis=0)
        weights, pareto_k = smooth_weights(target - mixture)
        ess = float(1 / np.sum(weights**2))
        diagnostics = Diagnostics("importance", len(draws), ess, pareto_k)
        comfortable = diagnostics.converged and ess >= size * (0.5 if pareto_k < 0.6 else 0.9)
        if comfortable or len(proposals) - len(modes) + 1 == ROUNDS:
            return draws, weights, diagnostics
        proposals.append(
            _stretched(draws, weights, proposals[0])
            if wide
            else _refit(draws, weights, proposals[-1])
        )
        sizes.append(max(later_size, len(draws) if wide else len(draws) // 4 * 2))
        fresh = proposals[-1].draw(sizes[-1], rng)
        draws = np.concatenate([draws, fresh])
        target = np.append(target, density.values(fresh, batch))


def smooth_weights(log_ratios: Floats) -> tuple[Floats, float]:
    """Return normalised weights and Pareto k."""
    from arviz_stats.base import array_stats  # half a second, which fits by group do without

    if np.isfinite(log_ratios).mean() < 0.5:
        return np.full(len(log_ratios), 1 / len(log_ratios)), np.inf
    # ArviZ expects log likelihoods and negates them.
    with np.errstate(all="ignore"):
        log_weights, pareto_k = array_stats.psislw(log_ratios.max() - log_ratios)
    return np.exp(log_weights), float(pareto_k)


def _balanced(density: Density, mode: Proposal, rng: np.random.Generator) -> Proposal:
    """Move and stretch a proposal until the gradients at its draws are as a normal's would be.

    Among hundreds of parameters, slight skews add up and carry the mass away from the mode.
    """
    centre, root = mode.centre, mode.root
    for _ in range(3):
        half = rng.standard_normal((40, len(centre)))
        steps = np.concatenate([half, -half])
        gradients = [density.value_and_gradient(point)[1] for point in centre + steps @ root.T]
        excess = np.nan_to_num(np.array(gradients) @ root + steps, posinf=0, neginf=0)
        centre = centre + root @ excess.mean(axis=0).clip(-3, 3)
        root = root / np.sqrt(1 - (excess * steps).mean(axis=0).clip(-1, 0.5))
    return Proposal(centre, root, 5.0 * len(centre))


def _stretched(draws: Floats, weights: Floats, first: Proposal) -> Proposal:
    """Widen a proposal along the few axes where the weights show more than noise.

    The log of a spread that may be zero has a long tail, which a normal never reaches.
    """
    steps = np.linalg.solve(first.root, (draws - first.centre).T)
    mean, square = steps @ weights, steps**2 @ weights
    # The error of a weighted mean, which is large wherever one heavy weight sits far out.
    error = np.sqrt((steps**2 - square[:, None]) ** 2 @ weights**2)
    few = np.argsort((square - 1) / error)[-MOST_STRETCHED:]
    shift, scale = np.zeros(len(mean)), np.ones(len(mean))
    # Scaling by the mean square, not its root, overshoots so as to find what lies further out.
    shift[few], scale[few] = mean[few], np.maximum(square[few], 1)
    return Proposal(first.centre + first.root @ shift, first.root * scale, first.degrees)


def _refit(draws: Floats, weights: Floats, last: Proposal) -> Proposal:
    centre = weights @ draws
    covariance = (draws - centre).T * weights @ (draws - centre)
    # A few heavy weights would otherwise collapse the proposal onto themselves.
    trust = 1 / (1 + len(centre) * np.sum(weights**2))
    covariance = trust * covariance + (1 - trust) * last.root @ last.root.T
    return Proposal(centre, np.linalg.cholesky(covariance), LATER_DEGREES)
