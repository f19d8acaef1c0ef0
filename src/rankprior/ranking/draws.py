"""Exact draws of an item's expected utility."""

import numpy as np

from rankprior.arrays import Floats, Ints, in_blocks
from rankprior.catalogue.dirichlets import posterior_dirichlets
from rankprior.catalogue.prior import Prior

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
    points, _, levels = prior.pseudo_counts.shape
    point = rng.integers(points, size=size) if points > 1 else np.zeros(size, np.int64)
    step = max(BLOCK // max(size * (2 if prior.quality else levels), points * levels), 1)
    if len(rows) <= step:
        return _block_of_utilities(prior, rows, utilities, point, rng)
    draws, seed = np.empty((size, len(rows))), int(rng.integers(2**63))

    def fill(at: slice) -> None:
        # A stream for each block makes the result the same on any number of threads.
        own = np.random.default_rng([seed, at.start])
        draws[:, at] = _block_of_utilities(prior, rows[at], utilities, point, own)

    in_blocks(fill, len(rows), step)
    return draws


def draw_shares(prior: Prior, placed: Floats, rng: np.random.Generator) -> Floats:
    """Draw the true shares of the levels for new items, from the model itself."""
    prior = prior.at_random_point(rng)
    step = BLOCK // len(prior.scale)

    def block(own: Floats) -> Floats:
        if (quality := prior.quality) is None:
            return _draw_gammas(prior.pseudo_counts[0].repeat(len(own), axis=0), rng)
        offsets, doubts = own.T if own.size else (0, 0)
        shifts = rng.normal(offsets, np.sqrt(quality.spreads**2 + doubts), (1, len(own)))
        return _draw_gammas(quality.concentrations * quality.at(shifts)[0], rng)

    gammas = np.concatenate([block(placed[at : at + step]) for at in range(0, len(placed), step)])
    return gammas / gammas.sum(axis=1, keepdims=True)


def _block_of_utilities(
    prior: Prior, rows: Floats, utilities: Floats, point: Ints, rng: np.random.Generator
) -> Floats:
    # What all points share is broadcast, which spares a copy for each draw.
    shapes, worth = (
        each[:, 0] if each.shape[1] == 1 else each.swapaxes(0, 1)[point]
        for each in posterior_dirichlets(prior, rows, utilities)
    )
    size = (len(point), len(rows))
    if shapes.shape[-1] == 2:
        shares = rng.beta(shapes[..., 1], shapes[..., 0], size)
        return worth[..., 0] + (worth[..., 1] - worth[..., 0]) * shares
    gammas = _draw_gammas(np.broadcast_to(shapes, (*size, shapes.shape[-1])), rng)
    return np.einsum("...k,...k->...", gammas, worth) / np.einsum("...k->...", gammas)


def _draw_gammas(shapes: Floats, rng: np.random.Generator) -> Floats:
    """Return values in proportion to a Dirichlet's shares, along the last axis."""
    if np.einsum("...k->...", shapes).min(initial=1) > TINY_SHAPE:
        return rng.standard_gamma(shapes)
    logs = np.log(rng.standard_gamma(shapes + 1)) - rng.standard_exponential(shapes.shape) / shapes
    return np.exp(logs - logs.max(axis=-1, keepdims=True))
