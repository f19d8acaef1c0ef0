"""From thousands of draws of the hyperparameters to the few points that scoring needs."""

from collections.abc import Callable, Mapping

import numpy as np
from scipy.special import softmax

from rankprior.arrays import Floats
from rankprior.catalogue.evidence import LEAST_SHARE, quality_grid, usable
from rankprior.catalogue.grouping import Grouping
from rankprior.catalogue.prior import Prior
from rankprior.catalogue.quality import Quality
from rankprior.ranking.summary import Summary
from rankprior.scale import Scale

POINTS = 48
# One point serves if more would move no score or bound by this share of its interval's width.
NEGLIGIBLE = 0.004


def coordinates(draws: Mapping[str, Floats]) -> Floats:
    """Return log concentration, spread and log shares, in which scores are nearly linear."""
    spread = draws.get("spread", 0 * draws["concentration"])
    return np.column_stack(
        [np.log(draws["concentration"]), spread, np.log(draws["shares"].clip(LEAST_SHARE))]
    )


def condense(
    draws: Mapping[str, Floats], weights: Floats, build: Callable[[Floats], Prior], rows: Floats
) -> Prior:
    """Return a prior that scores like the whole posterior. `rows` are counts to check it on."""
    logs = coordinates(draws)
    many, one = build(_matching_points(logs, weights)), build((weights @ logs)[None])
    scale = one.scale
    probes = np.vstack(
        [np.zeros(len(scale)), np.eye(len(scale))[[0, -1]], rows[:: len(rows) // 40 + 1]]
    )
    probes = one.bare_evidence(probes)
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


def prior_at(points: Floats, scale: Scale, nodes: int, grouping: Grouping | None = None) -> Prior:
    """Return the prior at these coordinates."""
    shares = softmax(points[:, 2:], axis=-1).clip(min=LEAST_SHARE)
    quality = Quality(shares, usable(np.exp(points[:, 0])), np.abs(points[:, 1]), scale.places)
    nodes |= 1  # so that one of them has average quality
    return Prior(scale, quality.pseudo_counts(nodes), quality_grid(nodes)[1], grouping)
