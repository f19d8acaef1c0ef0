"""Scores of conditions, and differences and ranks among conditions or tasks."""

from typing import Any

import numpy as np
import pandas as pd

from rankprior.arrays import Floats, Ints, in_blocks, ratio
from rankprior.errors import InputError, listing
from rankprior.io.ids import id_text
from rankprior.raters.scores import Scorer
from rankprior.raters.screening import Screened
from rankprior.raters.tables import COLUMNS_AT_ONCE, summarise

MOST_PAIRS = 1_000_000


def condition_draws(scorer: Scorer) -> Floats:
    """Return each condition's mean score over all the tasks that it might be given, by draw.

    Its own tasks give the spread. They are moved to where the model puts the condition's mean,
    which allows for the luck of which tasks and blocks it met.
    """
    draws, codes = scorer.draws, scorer.design.panel.factors["condition"].codes
    centres = draws["task_mean"][:, None] + draws["condition_effect"]
    scores = np.zeros(centres.shape)
    for code in range(centres.shape[1]):
        own = draws["latent"][:, codes == code]
        own += (centres[:, code] - own.mean(axis=1))[:, None]
        for start in range(0, own.shape[1], COLUMNS_AT_ONCE):
            scores[:, code] += scorer(own[:, start : start + COLUMNS_AT_ONCE]).sum(axis=1)
    return scores / np.bincount(codes)


def condition_table(
    scorer: Scorer, screened: Screened, tails: tuple[float, float]
) -> pd.DataFrame | None:
    whole = screened.whole
    if "condition" not in whole.factors:
        return None
    factor, draws = whole.factors["condition"], condition_draws(scorer)
    table = pd.DataFrame({"condition": factor.categories, **summarise("score", draws, tails)})
    rated, size = factor.codes[whole.task], len(table)
    table["rank"] = table["score"].rank(method="min", ascending=False).astype(np.int64)
    table["rank_lower"], table["rank_upper"] = _rank_bounds(draws, tails)
    table["tasks"], table["n"] = np.bincount(factor.codes), np.bincount(rated, minlength=size)
    table["raw_mean"] = ratio(np.bincount(rated, whole.rating, size), table["n"])
    return table


def contrast_table(
    labels: pd.Index, draws: Floats, among: Any, against: Any, tails: tuple[float, float]
) -> pd.DataFrame:
    """Compare the columns of `draws` in pairs. Ranks are among all of them."""
    chosen = np.arange(len(labels)) if among is None else _places(labels, among)
    chosen = chosen[np.argsort(-draws.mean(axis=0)[chosen], kind="stable")]
    if against is not None:
        (baseline,) = _places(labels, [against])
        a = chosen[chosen != baseline]
        b = np.full(len(a), baseline)
    elif (pairs := len(chosen) * (len(chosen) - 1) // 2) > MOST_PAIRS:
        raise InputError(
            f"That makes {pairs:,} pairs; the limit is {MOST_PAIRS:,}. Choose some with `among=`, "
            "or compare all with one by `against=`."
        )
    else:
        a, b = (chosen[each] for each in np.triu_indices(len(chosen), 1))
    if not len(a):
        raise InputError("A contrast needs two different tasks or conditions.")
    by_label = np.ascontiguousarray(draws.T)

    def difference(at: slice) -> Floats:
        return (by_label[a[at]] - by_label[b[at]]).T

    table = pd.DataFrame({"a": labels[a], "b": labels[b]})
    table = table.assign(**summarise("difference", (len(a), difference), tails))
    signs = in_blocks(
        lambda at: np.sign(difference(at)).mean(axis=0, dtype=float), len(a), COLUMNS_AT_ONCE
    )
    table["prob_better"] = (1 + np.concatenate(signs)) / 2
    lower, upper = _rank_bounds(draws, tails)
    for side, at in (("a", a), ("b", b)):
        table[f"{side}_rank_lower"], table[f"{side}_rank_upper"] = lower[at], upper[at]
    return table


def _rank_bounds(draws: Floats, tails: tuple[float, float]) -> Ints:
    """Return the bounds of each column's rank, where 1 is the highest score."""
    ranks = np.empty(draws.shape, np.int32)
    for row, values in zip(ranks, draws, strict=True):
        row[np.argsort(-values)] = np.arange(1, len(values) + 1)
    return np.quantile(ranks, tails, axis=0, method="nearest").astype(np.int64)


def _places(labels: pd.Index, wanted: Any) -> Ints:
    names = id_text(list(wanted) if pd.api.types.is_list_like(wanted) else [wanted]).unique()
    places = id_text(labels).get_indexer(names)
    if (places < 0).any():
        raise InputError(f"There is no {listing(names[places < 0])} among {listing(labels)}.")
    return places
