"""The 18 summary figures of Talton et al. (2019)."""

from typing import Any, Unpack

import numpy as np
import pandas as pd

from rankprior.arrays import Floats, ratio
from rankprior.choice.measures import by_pair, category_of, favoured_side, scored_side
from rankprior.choice.options import DISPLAYS, PairOptions
from rankprior.choice.pairs import Pairs
from rankprior.choice.reading import read_choices
from rankprior.io.sources import Source
from rankprior.signatures import with_options


def figure_weights(pairs: Pairs) -> dict[str, tuple[Floats, Floats]]:
    """Express each figure as weights on every pair's p_a - 1/2, and on its reliability.

    A figure that is a share of choices adds one half to its weighted sum.
    """
    category, shown, none = category_of(pairs), pairs.display.clip(min=0), np.zeros(len(pairs))
    below = (pairs.share < 0.5).all(axis=0)
    figures = {}
    for number in (1, 2, 3):
        among = (category == number) & (shown == 0)
        figures[f"category {number}: share choosing"] = (
            favoured_side(pairs) * _mean_over(among),
            none,
        )
        figures[f"category {number}: reliability"] = (none, _mean_over(among))
        fall = _mean_over(among & ~below) - _mean_over(among & below)
        figures[f"category {number}: fall when both are below 50%"] = (none, fall)
    for at, display in enumerate(DISPLAYS):
        weights = _mean_over((category == 4) & (shown == at))
        figures[f"category 4, {display}: reliability"] = (none, weights)
        for rule in ("laplace", "wilson"):
            figures[f"category 4, {display}: agrees with {rule.title()}"] = (
                scored_side(pairs, rule) * weights,
                none,
            )
    return figures


def _mean_over(among: Any) -> Floats:
    return ratio(among, among.sum())


@with_options
def figures(choices: Source, **options: Unpack[PairOptions]) -> pd.Series:
    """Compute the paper's 18 summary figures for these choices.

    Parameters
    ----------
    choices
        A path or a data frame of choices, as for `fit_choice`.
    **options
        Those of `fit_choice` for reading.

    Returns
    -------
    pandas.Series
        Percentages, by the name of the figure.
    """
    table, pairs, _ = by_pair(read_choices(choices, options))
    lead, agreed = (
        (table["n_chose_a"] / table["n_people"] - 0.5).to_numpy(),
        table["reliability"].to_numpy(),
    )
    found = {
        name: 0.5 * on_lead.any() + on_lead @ lead + on_reliability @ agreed
        for name, (on_lead, on_reliability) in figure_weights(pairs).items()
    }
    return 100 * pd.Series(found)
