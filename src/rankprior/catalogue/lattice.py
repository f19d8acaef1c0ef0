"""The fixed lattice of logit shifts on which a grouped prior is fitted."""

from typing import Any

import numpy as np

from rankprior.arrays import Floats
from rankprior.catalogue.prior import Prior

LATTICE_REACH, LATTICE_NODES = 5.5, 45
# A normal this wide, in steps of the lattice, keeps its mean and variance to three digits on it.
NARROWEST = 0.6


def logit_scale(prior: Prior) -> tuple[float, float]:
    """Return how far a mean moves per logit of shift, and the items' spread in logits."""
    below, values = prior.shares.cumsum()[:-1], prior.scale.values
    per_logit = float(np.diff(prior.scale.levels) @ (below * (1 - below)))
    between = prior.shares @ (values - prior.mean) ** 2 / (1 + prior.strength)
    return per_logit, float(np.clip(np.sqrt(between) / per_logit, 0.05, 3))


def lattice_for(pilot: Prior, size: int) -> Floats:
    # Means flatten towards the ends of the scale, so the linear estimate of the spread runs low.
    return np.linspace(-1, 1, size) * LATTICE_REACH * 1.2 * logit_scale(pilot)[1]


def blurred(spread: Any, lattice: Floats) -> Any:
    return (spread**2 + (NARROWEST * (lattice[1] - lattice[0])) ** 2) ** 0.5
