"""An evaluation's finding in words."""

from collections.abc import Mapping, Sequence

import numpy as np

from rankprior.arrays import Floats
from rankprior.catalogue.evaluation.coverage import FEWEST_HELD_OUT
from rankprior.catalogue.evaluation.methods import TUNED

type Measures = Mapping[str, Floats]
"""One method's part in each measure, by item."""


def verdict(
    by_method: Mapping[str, Measures], ours: Sequence[str], theirs: Sequence[str], top: int
) -> str:
    """Compare rankprior's best row with the tuned damped mean and with the user's formulas."""
    name = min(ours, key=lambda each: by_method[each]["mse"].mean())
    best = by_method[name]
    rivals = {"the best tuned damped mean": TUNED} | {f"your {each}": each for each in theirs}
    comparisons = (_against(best, by_method[row], rival) for rival, row in rivals.items())
    return (
        f"rankprior's best row is {name}, with a squared error of {best['mse'].mean():.4g}. "
        f"{' '.join(comparisons)} Its top {top:,} promised {best['top_k_promised'].mean():.3g} and "
        f"got {best['top_k'].mean():.3g}.{_of_intervals(best['coverage'])}"
    )


def standard_error(gaps: Floats) -> float:
    return float(gaps.std(ddof=1) / np.sqrt(len(gaps)))


def _of_intervals(coverage: Floats) -> str:
    held = coverage[~np.isnan(coverage)]
    if not len(held):
        return ""
    return (
        f" Among items with {FEWEST_HELD_OUT} or more held-out ratings, its 90% intervals held for "
        f"{held.sum():,.0f} of {len(held):,}, or {held.mean():.0%}."
    )


def _against(best: Measures, other: Measures, rival: str) -> str:
    """A score that predicts no mean, such as Wilson's bound, is judged by its order."""
    if "mse" in other:
        gains, figures = other["mse"] - best["mse"], f", at {other['mse'].mean():.4g}"
    else:
        gains = best["spearman"] - other["spearman"]
        figures = (
            f" in rank correlation, {best['spearman'].mean():.3f} against "
            f"{other['spearman'].mean():.3f}"
        )
    gain, error = gains.mean(), standard_error(gains)
    relation = "is level with" if abs(gain) <= 2 * error else "beats" if gain > 0 else "loses to"
    return f"It {relation} {rival}{figures} (standard error of the gap {error:.2g})."
