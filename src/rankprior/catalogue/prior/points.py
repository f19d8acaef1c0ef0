"""From thousands of draws of the hyperparameters to the few points that scoring needs."""

from collections.abc import Mapping

import numpy as np

from rankprior.arrays import Floats
from rankprior.catalogue.posterior.summary import Summary
from rankprior.catalogue.prior.evidence import quality_grid, shifted, usable
from rankprior.catalogue.prior.value import Prior
from rankprior.tables.scale import Scale

POINTS = 48
# One point serves if more would move no score or bound by this share of its interval's width.
NEGLIGIBLE = 0.004


def condense(
    draws: Mapping[str, Floats], weights: Floats, scale: Scale, nodes: int, rows: Floats
) -> Prior:
    """Return a prior that scores like the whole posterior. `rows` are counts to check it on."""
    spread = draws.get("spread", np.zeros(len(weights)))
    # In these coordinates scores are nearly linear, so a mean and covariance carry most of it.
    logs = np.column_stack(
        [np.log(draws["concentration"]), spread, np.log(draws["shares"].clip(1e-300))]
    )
    many = _prior_at(_matching_points(logs, weights), scale, nodes)
    one = _prior_at((weights @ logs)[None], scale, nodes)
    probes = np.vstack(
        [np.zeros(len(scale)), np.eye(len(scale))[[0, -1]], rows[:: len(rows) // 40 + 1]]
    )
    full, brief = (Summary.of(prior, probes, scale.values, (0.05, 0.95)) for prior in (many, one))
    moved = np.maximum(
        np.abs(full.quantiles - brief.quantiles).max(axis=0), np.abs(full.mean - brief.mean)
    )
    return one if (moved <= NEGLIGIBLE * np.ptp(full.quantiles, axis=0)).all() else many


def _matching_points(draws: Floats, weights: Floats) -> Floats:
    """Pick draws at even steps of concentration, then give them the mean and covariance of all."""
    order = np.argsort(draws[:, 0], kind="stable")
    steps = (np.arange(POINTS) + 0.5) / POINTS
    picked = draws[order[np.searchsorted(np.cumsum(weights[order]), steps)]]
    centre = weights @ draws
    _, sizes, axes = np.linalg.svd(
        np.sqrt(weights)[:, None] * (draws - centre), full_matrices=False
    )
    kept = min(int((sizes > 1e-7 * sizes[0]).sum()), POINTS - 1)
    sizes, axes = sizes[:kept], axes[:kept]
    # The nearest set of points with unit covariance, in standardised coordinates.
    left, _, right = np.linalg.svd(
        (picked - picked.mean(axis=0)) @ axes.T / sizes, full_matrices=False
    )
    return centre + np.sqrt(POINTS) * (left @ right * sizes) @ axes


def _prior_at(points: Floats, scale: Scale, nodes: int) -> Prior:
    qualities, node_weights = quality_grid(nodes)
    concentration, spread = np.exp(points[:, :1, None]), np.abs(points[:, 1:2, None])
    shares = np.exp(points[:, None, 2:])
    shares /= shares.sum(axis=-1, keepdims=True)
    shares = shifted(shares, np.exp(spread * qualities[:, None]))
    return Prior(scale, np.maximum(usable(concentration) * shares, 1e-300), node_weights)
