"""Quadrature over a standard normal variable, by the trapezoid rule."""

import numpy as np

from rankprior.arrays import Floats

REACH = 5.0


def normal_nodes(size: int) -> tuple[Floats, Floats]:
    """Return evenly spaced nodes and their weights."""
    nodes = np.linspace(-REACH, REACH, size) if size > 1 else np.zeros(1)
    weights = np.exp(-(nodes**2) / 2)
    weights[[0, -1]] /= 2  # without which the ends would move with the grid
    return nodes, weights / weights.sum()
