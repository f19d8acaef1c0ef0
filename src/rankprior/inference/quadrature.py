"""Quadrature over a standard normal variable, by the trapezoid rule."""

import numpy as np
from scipy.special import log_softmax, softmax

from rankprior.arrays import Floats, Ints

REACH = 5.0


def normal_nodes(size: int) -> tuple[Floats, Floats]:
    """Return evenly spaced nodes and their weights."""
    nodes = np.linspace(-REACH, REACH, size) if size > 1 else np.zeros(1)
    weights = np.exp(-(nodes**2) / 2)
    weights[[0, -1]] /= 2  # without which the ends would move with the grid
    return nodes, weights / weights.sum()


def draw_nodes(log_weights: Floats, which: Ints, rng: np.random.Generator) -> Ints:
    """Draw a node for each entry of `which`, which picks rows of weights by node."""
    running = softmax(log_weights, axis=1).cumsum(axis=1)
    # With each row raised by its number, one search serves them all.
    running += np.arange(len(running))[:, None]
    found = np.searchsorted(running.ravel(), which + rng.random(len(which)))
    return (found - which * running.shape[1]).clip(0, running.shape[1] - 1)


def jittered_nodes(size: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Return nodes moved by a random part of a step, and their log weights.

    A draw among them is one from the smooth density, where fixed nodes would give a comb.
    """
    nodes = normal_nodes(size)[0] + (rng.random() - 0.5) * 2 * REACH / max(size - 1, 1)
    return nodes, log_softmax(-(nodes**2) / 2)
