"""Exact draws of an item's expected utility."""

import numpy as np

from rankprior.arrays import Floats, Ints, in_blocks
from rankprior.ranking.interface import ItemModel

# Array elements in one block of work: few enough to stay in cache.
BLOCK = 250_000
# With pseudo-counts that add up to less, all of a row's gamma draws could underflow to zero.
TINY_SHAPE = 0.1


def draw_utilities(
    prior: ItemModel, rows: Floats, utilities: Floats, size: int, rng: np.random.Generator
) -> Floats:
    """Return `size` draws (rows of the result) for each row of statistics (columns)."""
    # Items share the hyperparameters, so each draw of the items uses one draw of those.
    prior = at_random_draw(prior, rng) if size == 1 else prior
    n_draws, levels = prior.n_draws, len(utilities)
    picks = rng.integers(n_draws, size=size) if n_draws > 1 else np.zeros(size, np.int64)
    step = max(BLOCK // max(size * prior.n_outcomes, n_draws * levels), 1)
    if len(rows) <= step:
        return _block_of_utilities(prior, rows, utilities, picks, rng)
    draws, seed = np.empty((size, len(rows))), int(rng.integers(2**63))

    def fill(at: slice) -> None:
        # A stream for each block makes the result the same on any number of threads.
        stream = np.random.default_rng([seed, at.start])
        draws[:, at] = _block_of_utilities(prior, rows[at], utilities, picks, stream)

    in_blocks(fill, len(rows), step)
    return draws


def at_random_draw[M: ItemModel](prior: M, rng: np.random.Generator) -> M:
    return prior if prior.n_draws == 1 else prior.by_draw[int(rng.integers(prior.n_draws))]


def _block_of_utilities(
    prior: ItemModel, rows: Floats, utilities: Floats, picks: Ints, rng: np.random.Generator
) -> Floats:
    # What all hyperparameter draws share is broadcast, which spares a copy for each draw.
    shapes, worth = (
        each[:, 0] if each.shape[1] == 1 else each.swapaxes(0, 1).take(picks, axis=0)
        for each in prior.dirichlets(rows, utilities)
    )
    size = (len(picks), len(rows))
    if shapes.shape[-1] == 2:
        shares = rng.beta(shapes[..., 1], shapes[..., 0], size)
        return worth[..., 0] + (worth[..., 1] - worth[..., 0]) * shares
    gammas = draw_gammas(np.broadcast_to(shapes, (*size, shapes.shape[-1])), rng)
    return np.einsum("...k,...k->...", gammas, worth) / np.einsum("...k->...", gammas)


def draw_gammas(shapes: Floats, rng: np.random.Generator) -> Floats:
    """Return values in proportion to a Dirichlet's shares, along the last axis."""
    if np.einsum("...k->...", shapes).min(initial=1) > TINY_SHAPE:
        return rng.standard_gamma(shapes)
    logs = np.log(rng.standard_gamma(shapes + 1)) - rng.standard_exponential(shapes.shape) / shapes
    return np.exp(logs - logs.max(axis=-1, keepdims=True))
