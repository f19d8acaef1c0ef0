"""Exact draws of an item's expected utility."""

import numpy as np

from rankprior.arrays import Floats, Ints
from rankprior.catalogue.prior.value import Prior

BLOCK = 1_000_000


def draw_utilities(
    prior: Prior, rows: Floats, utilities: Floats, size: int, rng: np.random.Generator
) -> Floats:
    """Return `size` draws (rows of the result) for each row of counts (columns)."""
    points, nodes, levels = prior.pseudo_counts.shape
    # Items share the hyperparameters, so each draw uses one point for all of them.
    point = rng.integers(points, size=size)
    draws = np.empty((size, len(rows)))
    step = max(BLOCK // max(size * levels, points * nodes), 1)
    for at in range(0, len(rows), step):
        block = rows[at : at + step]
        node = _draw_nodes(prior, block, point, rng) if nodes > 1 else 0
        shapes = prior.pseudo_counts[point[:, None], node] + block
        draws[:, at : at + step] = dirichlet(shapes, rng) @ utilities
    return draws


def _draw_nodes(prior: Prior, rows: Floats, point: Ints, rng: np.random.Generator) -> Ints:
    points, nodes, _ = prior.pseudo_counts.shape
    # Each row and point holds 1/points of the running total, so one search finds every node.
    running = np.cumsum(prior.responsibilities(rows)) * points
    slot = np.arange(len(rows)) * points + point[:, None]
    found = np.searchsorted(running, slot + rng.random(slot.shape))
    return np.clip(found - slot * nodes, 0, nodes - 1)


def dirichlet(shapes: Floats, rng: np.random.Generator) -> Floats:
    """Draw shares along the last axis, also where every shape is so small that gammas underflow."""
    if shapes.max(axis=-1).min(initial=1) > 0.1:
        gammas = rng.standard_gamma(shapes)
    else:
        logs = (
            np.log(rng.standard_gamma(shapes + 1)) - rng.standard_exponential(shapes.shape) / shapes
        )
        gammas = np.exp(logs - logs.max(axis=-1, keepdims=True))
    return gammas / gammas.sum(axis=-1, keepdims=True)
