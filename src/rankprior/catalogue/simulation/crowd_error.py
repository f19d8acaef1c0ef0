"""The error of a crowd's average guess."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from rankprior.arrays import Seed
from rankprior.errors import InputError, require_at_least

MOST_GUESSES = 200_000_000


def crowd_error(
    sizes: Sequence[int] = (1, 2, 5, 10, 20, 50, 100, 200, 500, 1000),
    correlations: Sequence[float] = (0, 0.1, 0.5),
    *,
    trials: int = 2000,
    seed: Seed = 0,
) -> pd.DataFrame:
    """Simulate the squared error of a crowd's average guess, relative to one guess's.

    Independent guesses give 1 / size. With correlation r, it never falls below r.
    """
    require_at_least(1, sizes=min(sizes, default=0), trials=trials)
    if trials * max(sizes) > MOST_GUESSES:
        raise InputError(f"The limit is {MOST_GUESSES:,} guesses. Lower --trials or --sizes.")
    if not all(0 <= r <= 1 for r in correlations):
        raise InputError(f"--correlations must lie from 0 to 1; got {list(correlations)}.")
    rng, size = np.random.default_rng(seed), np.array(sizes)
    own = rng.standard_normal((trials, size.max()), np.float32).cumsum(axis=1)[:, size - 1] / size
    shared = rng.standard_normal((trials, 1))
    tables = (
        pd.DataFrame(
            {
                "correlation": r,
                "size": size,
                "error": np.mean((r**0.5 * shared + (1 - r) ** 0.5 * own) ** 2, axis=0),
                "theory": r + (1 - r) / size,
            }
        )
        for r in correlations
    )
    return pd.concat(tables, ignore_index=True)
