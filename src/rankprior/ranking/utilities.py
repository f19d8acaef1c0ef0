"""What each rating level is worth."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from rankprior.arrays import Floats, frozen
from rankprior.catalogue.prior import by_level
from rankprior.errors import InputError
from rankprior.scale import Scale

type Utilities = Mapping[Any, float] | Sequence[float]


def utility_per_level(utilities: Utilities | None, scale: Scale) -> Floats:
    """Read utilities keyed by level, or listed from the lowest level up."""
    if utilities is None:
        return frozen(scale.values)
    if isinstance(utilities, Mapping | pd.Series):
        keyed = dict(sorted(by_level(utilities).items()))
        complete = np.array_equal(scale.positions(list(keyed)), np.arange(len(scale)))
        values = np.array(list(keyed.values()) if complete else [])
    else:
        values = pd.to_numeric(np.array(list(utilities), object), errors="coerce").astype(float)
    if values.shape != (len(scale),):
        raise InputError(f"Give one utility for each level of the scale {scale}; got {utilities}.")
    if not np.isfinite(values).all() or np.ptp(values) == 0:
        raise InputError(f"Utilities must be numbers and not all equal; got {utilities}.")
    return frozen(values)
