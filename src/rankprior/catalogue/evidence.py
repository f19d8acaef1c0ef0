"""The arithmetic that the PyMC model and the NumPy scorer share.

Only operators and methods that both libraries have are used, so each formula is written once.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from rankprior.arrays import Floats

GRID_REACH, NODES = 5.0, 41
# A floor that keeps every pseudo-count positive.
LEAST_SHARE = 1e-280


def quality_grid(size: int) -> tuple[Floats, Floats]:
    """Return evenly spaced nodes for a standard normal quality, and their weights."""
    nodes = np.linspace(-GRID_REACH, GRID_REACH, size) if size > 1 else np.zeros(1)
    weights = np.exp(-(nodes**2) / 2)
    weights[[0, -1]] /= 2  # the trapezoid rule, without which the ends move with the grid
    return nodes, weights / weights.sum()


def usable(concentration: Any) -> Any:
    """Level off near 1e8, where items are alike to four digits and log-gamma loses its own."""
    return concentration / (1 + concentration / 1e8)


def tilted_logs(shares: Any, shifts: Any, places: Floats, log: Callable[[Any], Any]) -> Any:
    """Return the log shares after each shift, up to a constant. Levels are the last axis."""
    return log(shares) + shifts * tilt_per_logit(shares, places) * places


def tilt_per_logit(shares: Any, places: Floats) -> Any:
    """Return the tilt that moves the mean as far as one logit on each cumulative share would.

    Shifts then mean the same on any scale, and on two levels they are plain logits.
    """
    up_to = shares.cumsum(axis=-1)[..., :-1]
    beyond = shares[..., ::-1].cumsum(axis=-1)[..., -2::-1]
    centred = places - (shares * places).sum(axis=-1, keepdims=True)
    variance = (shares * centred**2).sum(axis=-1, keepdims=True)
    return (up_to * beyond * np.diff(places)).sum(axis=-1, keepdims=True) / variance
