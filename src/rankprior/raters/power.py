"""How large a study must be to find a shift."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from rankprior.arrays import Seed
from rankprior.errors import InputError, require_at_least
from rankprior.raters.design import Design
from rankprior.raters.options import Settings
from rankprior.raters.reading import read_panels
from rankprior.raters.sampling import Recipe
from rankprior.raters.simulation import panel


def shift_power(
    shift: float,
    workers: Sequence[int] = (10, 20, 40, 80),
    *,
    studies: int = 20,
    power: float = 0.8,
    seed: Seed = 0,
    **study: Any,
) -> pd.DataFrame:
    """Estimate how often a study finds a shift, by simulating and fitting it at each size.

    A study finds the shift when the 90% interval excludes zero on the right side. `power` counts
    those studies. `smooth_power` comes from the intervals' widths and is far less noisy, and
    `workers_needed` extrapolates it to the wanted power. `**study` goes to `panel`.
    """
    require_at_least(1, studies=studies)
    if shift == 0 or not 0 < power < 1:
        raise InputError(
            f"Give a --shift other than 0, and a --power below 1; got {shift}, {power}."
        )
    rng, rows, z = np.random.default_rng(seed), [], ndtri(0.95)
    scale = study.get("scale", "1:5")
    for size in workers:
        found = []
        for _ in range(studies):
            ratings = panel(size, shift=shift, seed=rng, **study).ratings
            panels = read_panels(ratings, Settings(), None, None, {"scale": scale})
            table = Recipe().crowd_shifts(Design(panels[None], Settings()), rng, 0.9)
            found.append(table.iloc[0][["lower", "upper"]].to_numpy(float))
        lower, upper = np.sort(np.sign(shift) * np.array(found)).T
        error = np.median(np.nan_to_num(upper - lower, nan=np.inf)) / (2 * z)
        rows.append(
            {
                "workers": size,
                "power": np.mean(lower > 0),
                "smooth_power": ndtr(abs(shift) / error - z),
                "standard_error": error,
                "workers_needed": np.ceil(size * (error * (z + ndtri(power)) / shift) ** 2),
            }
        )
    return pd.DataFrame(rows)
