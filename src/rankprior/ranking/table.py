"""The ranked table."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd

from rankprior.arrays import Floats, Ints, distinct_rows, ratio
from rankprior.counts.catalogue import Catalogue, raw_means, totals
from rankprior.io.ids import sort_order
from rankprior.io.other_columns import beside
from rankprior.ranking.criteria import Criterion, apply_formula
from rankprior.ranking.interface import ItemModel
from rankprior.ranking.summary import Summary
from rankprior.ranking.within import split_into_lists

# With the two means closer than this share of the scale, a score's place between them says little.
LEAST_GAP = 0.01


def ranked_table(
    catalogue: Catalogue,
    prior: ItemModel,
    utilities: Floats,
    criterion: Criterion,
    tails: tuple[float, float],
    percentile: bool,
    within: list[str],
    separator: str,
) -> pd.DataFrame:
    """Score each distinct row of counts once, then lay the items out best first, in each list."""
    wanted = tails if criterion.quantile is None else (*tails, criterion.quantile)
    with ThreadPoolExecutor(1) as background:
        by_id = background.submit(sort_order, catalogue.items)
        rows, which = prior.distinct_statistics(catalogue)
        summary = Summary.of(prior, rows, utilities, wanted)
    counts, values = rows[:, : len(utilities)], catalogue.scale.values
    n, raw = totals(counts), raw_means(counts, values)
    if catalogue.means_only:
        raw = raw.round(12)  # as it was given
    expected = summary.mean if np.array_equal(utilities, values) else prior.expected(rows, values)
    by_row = {
        "score": summary.mean if criterion.quantile is None else summary.quantiles[2],
        "lower": summary.quantiles[0],
        "upper": summary.quantiles[1],
        "n": n.astype(np.int64) if (n % 1 == 0).all() and n.max(initial=0) < 2**62 else n,
        "raw_mean": raw,
        "prior_share": _prior_shares(prior, n, raw, expected, prior.unrated_means(rows)),
    }
    if criterion != Criterion():
        by_row["posterior_mean"] = summary.mean
    if criterion.formula is None:
        order = best_first(by_row["score"], n, which, by_id.result())
    else:
        score = apply_formula(criterion.formula, prior.histograms(catalogue), utilities)
        order = best_first(score, n[which], np.arange(len(score)), by_id.result())
    attributes, ranks = catalogue.attributes, np.arange(1, len(order) + 1)
    lists = np.zeros(len(order), np.int64)
    if within:
        places, lists, labels = split_into_lists(catalogue.take(order), within, separator)
        order, attributes = order[places], attributes.drop(columns=within)
        ranks = np.arange(1, len(order) + 1) - np.searchsorted(lists, lists)
    picked = which[order]
    columns = {
        "item": catalogue.items.take(order),
        "rank": ranks,
        **{name: values[picked] for name, values in by_row.items()},
        **({} if criterion.formula is None else {"score": score[order]}),
    }
    if percentile:
        columns["percentile"] = _percentiles(columns["score"], ranks, lists)
    table = pd.DataFrame(columns, copy=False)
    if len(attributes.columns):
        table = beside(table, attributes.take(order), after=len(columns))
    if within:
        table = beside(table, labels, after=len(columns))
    table.attrs["notes"] = [*catalogue.notes, str(prior)]
    return table


def _percentiles(scores: Floats, ranks: Ints, lists: Ints) -> Floats:
    return 100 * (1 - ahead_of_ties(ranks, [tie_key(scores)]) / np.bincount(lists)[lists])


def ahead_of_ties(ranks: Ints, keys: Sequence[Floats]) -> Ints:
    """Return how many rows of its list come before the first that has each row's keys."""
    first = ranks == 1
    for key in keys:
        first[1:] |= key[1:] != key[:-1]
    return ranks[first][first.cumsum() - 1] - 1


def _prior_shares(
    prior: ItemModel, n: Floats, raw: Floats, expected: Floats, usual: Floats
) -> Floats:
    """Return how far each expected rating lies along the way from the raw mean to the prior's."""
    apart = np.abs(usual - raw) > LEAST_GAP * np.ptp(prior.scale.values)
    moved = ratio(expected - raw, usual - raw).clip(0, 1)
    return np.where(apart, moved, prior.strength / (prior.strength + n))


def best_first(scores: Floats, n: Floats, which: Ints, by_id: Ints) -> Ints:
    """Order items by score, then number of ratings, then id. `which` maps items to scores."""
    _, place = distinct_rows([tie_key(scores), -n])
    # Packing both keys into one integer lets NumPy use its vectorised sort.
    keys = place[which[by_id]]
    keys <<= 32
    keys += np.arange(len(by_id))
    keys.sort()
    keys &= 2**32 - 1
    return by_id[keys]


def tie_key(scores: Floats) -> Floats:
    """Return a key that sorts the best first and NaN last, and that ignores rounding error."""
    mantissa, exponent = np.frexp(np.nan_to_num(-scores, nan=np.finfo(float).max))
    return np.ldexp(mantissa.round(13), exponent - 1)
