"""Exact draws of an item's expected utility."""

import numpy as np

from rankprior.arrays import Floats, Ints
from rankprior.catalogue.prior.value import Prior

BLOCK = 1_000_000
# With every shape below this, all of a row's gamma draws could underflow to zero.
TINY_SHAPE = 0.1


def draw_utilities(
    prior: Prior, rows: Floats, utilities: Floats, size: int, rng: np.random.Generator
) -> Floats:
    """Return `size` draws (rows of the result) for each row of evidence (columns)."""
    # Items share the hyperparameters, so each draw uses one point for all of them.
    prior = prior.at_random_point(rng) if size == 1 else prior
    points, nodes, levels = prior.pseudo_counts.shape
    if (points, nodes, levels) == (1, 1, 2):
        down, up = prior.pseudo_counts[0, 0]
        shares = rng.beta(up + rows[:, 1], down + rows[:, 0], (size, len(rows)))
        return utilities[0] + (utilities[1] - utilities[0]) * shares
    point = rng.integers(points, size=size)
    draws = np.empty((size, len(rows)))
    step = max(BLOCK // max(size * levels, points * nodes), 1)
    for at in range(0, len(rows), step):
        block = rows[at : at + step]
        node = _draw_nodes(prior, block, point, rng) if nodes > 1 else 0
        shapes = prior.pseudo_counts[point[:, None], node] + block[:, :levels]
        draws[:, at : at + step] = dirichlet(shapes, rng) @ utilities
    return draws


def _draw_nodes(prior: Prior, rows: Floats, point: Ints, rng: np.random.Generator) -> Ints:
    points, nodes, _ = prior.pseudo_counts.shape
    # Each row and point holds 1/points of the running total, so one search finds every node.
    running = np.cumsum(prior.responsibilities(rows)) * points
    slot = np.arange(len(rows))[:, None] * points + point
    found = np.searchsorted(running, slot + rng.random(slot.shape))
    return np.clip(found - slot * nodes, 0, nodes - 1).T


def dirichlet(shapes: Floats, rng: np.random.Generator) -> Floats:
    """Draw shares along the last axis, also where the shapes are tiny."""
    ones = np.ones(shapes.shape[-1])
    if (shapes @ ones).min(initial=1) > TINY_SHAPE:
        gammas = rng.standard_gamma(shapes)
    else:
        logs = (
            np.log(rng.standard_gamma(shapes + 1)) - rng.standard_exponential(shapes.shape) / shapes
        )
        gammas = np.exp(logs - logs.max(axis=-1, keepdims=True))
    return gammas / (gammas @ ones)[..., None]


def draw_shares(prior: Prior, rows: Floats, rng: np.random.Generator) -> Floats:
    """Return one draw of each row's shares of the levels."""
    prior, levels = prior.at_random_point(rng), len(prior.scale)
    step, parts = BLOCK // max(prior.pseudo_counts.shape[1:]), []
    for at in range(0, max(len(rows), 1), step):
        block = rows[at : at + step]
        node = _draw_nodes(prior, block, np.zeros(1, np.int64), rng)[0]
        parts.append(dirichlet(prior.pseudo_counts[0, node] + block[:, :levels], rng))
    return np.concatenate(parts)
