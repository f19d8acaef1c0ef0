"""Ratings simulated from a fit, beside each worker's own."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from rankprior.arrays import Floats
from rankprior.errors import require_at_least
from rankprior.raters.design import SHIFTS, Design
from rankprior.raters.panel import ENDS, Panel
from rankprior.raters.saturation import first_use, saturated
from rankprior.raters.tables import Draws


def rate_in_sequence(design: Design, unshifted: Floats, shifts: Mapping[str, Floats]) -> Floats:
    """Return the ratings that result when each shift starts once its own end has been used."""
    ratings = design.observed(unshifted)
    # A rating depends only on earlier ones, so each pass settles at least one more position.
    for _ in range(int(np.diff(design.panel.starts).max())):
        flags = saturated(design.panel, design.settings.saturation, ratings)
        moved = sum(shifts[SHIFTS[end]] * flags[end] for end in flags if SHIFTS[end] in shifts)
        ratings, before = design.observed(unshifted + moved), ratings
        if np.array_equal(ratings, before):
            break
    return ratings


def predictive_check(
    design: Design, draws: Draws, size: int, rng: np.random.Generator
) -> pd.DataFrame:
    """Compare each worker's ratings with ratings simulated for that worker."""
    require_at_least(1, draws=size)
    panel = design.panel
    steady = {
        name: column for name, column in design.columns.items() if name not in SHIFTS.values()
    }
    observed, simulated = _statistics(panel, panel.rating), []
    for draw in rng.integers(len(draws["noise"]), size=size):
        effects = {name: draws[name][draw, panel.worker] for name in design.effects}
        mean = design.expected(draws["latent"][draw, panel.task], effects, steady)
        noise = rng.standard_normal(len(mean)) / np.sqrt(draws["precision"][draw, panel.worker])
        simulated.append(_statistics(panel, rate_in_sequence(design, mean + noise, effects)))
    tables = []
    for name, seen in observed.items():
        others = np.array([each[name] for each in simulated])
        tied = np.isclose(others, seen)
        columns = {
            "observed": seen,
            "predicted": others.mean(axis=0),
            "p_value": np.where(tied, 0.5, others > seen).mean(axis=0),
        }
        tables.append(pd.DataFrame({"worker": panel.workers, "statistic": name, **columns}))
    return pd.concat(tables, ignore_index=True)


def _statistics(panel: Panel, ratings: Floats) -> dict[str, Floats]:
    n = np.diff(panel.starts)
    mean = panel.by_worker(ratings) / n
    statistics = {
        "mean": mean,
        "sd": np.sqrt(panel.by_worker((ratings - mean[panel.worker]) ** 2) / n),
        "share_top": panel.by_worker(ratings >= panel.ends["top"]) / n,
        "share_bottom": panel.by_worker(ratings <= panel.ends["bottom"]) / n,
    }
    for end in ENDS if panel.is_ordered else ():
        statistics[f"n_after_{end}"] = panel.by_worker(
            panel.position > first_use(panel, ratings, end)[panel.worker]
        )
    return statistics
