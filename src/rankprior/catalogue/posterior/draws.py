"""Exact draws of an item's expected utility."""

import numpy as np

from rankprior.arrays import Floats, Ints, in_blocks
from rankprior.catalogue.prior.value import Prior

# Array elements in one block of work: few enough to stay in cache.
BLOCK = 250_000
# With pseudo-counts that add up to less, all of a row's gamma draws could underflow to zero.
TINY_SHAPE = 0.1


def draw_utilities(
    prior: Prior, rows: Floats, utilities: Floats, size: int, rng: np.random.Generator
) -> Floats:
    """Return `size` draws (rows of the result) for each row of evidence (columns)."""
    # Items share the hyperparameters, so each draw uses one point for all of them.
    prior = prior.at_random_point(rng) if size == 1 else prior
    points, nodes, levels = prior.pseudo_counts.shape
    point = rng.integers(points, size=size) if points > 1 else np.zeros(size, np.int64)
    step = max(BLOCK // max(size * levels, points * nodes), 1)
    if len(rows) <= step:
        return _block_of_utilities(prior, rows, utilities, point, rng)
    draws, seed = np.empty((size, len(rows))), int(rng.integers(2**63))

    def fill(at: slice) -> None:
        # A stream for each block makes the result the same on any number of threads.
        own = np.random.default_rng([seed, at.start])
        draws[:, at] = _block_of_utilities(prior, rows[at], utilities, point, own)

    in_blocks(fill, len(rows), step)
    return draws


def draw_shares(prior: Prior, rows: Floats, rng: np.random.Generator) -> Floats:
    """Return one draw of each row's shares of the levels."""
    prior, point = prior.at_random_point(rng), np.zeros(1, np.int64)
    step = BLOCK // max(prior.pseudo_counts.shape[1:])
    blocks = (rows[at : at + step] for at in range(0, max(len(rows), 1), step))
    gammas = np.concatenate([_draw_gammas(prior, block, point, rng)[:, 0] for block in blocks])
    return gammas / gammas.sum(axis=1, keepdims=True)


def _block_of_utilities(
    prior: Prior, rows: Floats, utilities: Floats, point: Ints, rng: np.random.Generator
) -> Floats:
    if prior.pseudo_counts.shape == (1, 1, 2):
        down, up = prior.pseudo_counts[0, 0]
        shares = rng.beta(up + rows[:, 1], down + rows[:, 0], (len(point), len(rows)))
        return utilities[0] + (utilities[1] - utilities[0]) * shares
    gammas = _draw_gammas(prior, rows, point, rng)
    worth, total = (np.einsum("rdk,k->dr", gammas, by) for by in (utilities, 0 * utilities + 1))
    return worth / total


def _draw_gammas(prior: Prior, rows: Floats, point: Ints, rng: np.random.Generator) -> Floats:
    """Return, by row, draw and level, values in proportion to the Dirichlet's shares."""
    _, nodes, levels = prior.pseudo_counts.shape
    node = _draw_nodes(prior, rows, point, rng) if nodes > 1 else 0
    pseudo = prior.pseudo_counts.reshape(-1, levels).take(point * nodes + node, axis=0)
    shapes = pseudo + rows[:, None, :levels]
    if prior.pseudo_counts[:, 0].sum(axis=-1).min() > TINY_SHAPE:
        return rng.standard_gamma(shapes)
    logs = np.log(rng.standard_gamma(shapes + 1)) - rng.standard_exponential(shapes.shape) / shapes
    return np.exp(logs - logs.max(axis=-1, keepdims=True))


def _draw_nodes(prior: Prior, rows: Floats, point: Ints, rng: np.random.Generator) -> Ints:
    points, nodes, _ = prior.pseudo_counts.shape
    # Each row and point holds 1/points of the running total, so one search finds every node.
    running = np.cumsum(prior.responsibilities(rows)) * points
    slot = np.arange(len(rows))[:, None] * points + point
    found = np.searchsorted(running, slot + rng.random(slot.shape))
    return np.clip(found - slot * nodes, 0, nodes - 1)
