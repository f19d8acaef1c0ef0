"""The ranked table."""

import numpy as np
import pandas as pd

from rankprior.arrays import Floats, Ints, distinct_rows
from rankprior.catalogue.counts import Catalogue, raw_means, totals
from rankprior.catalogue.posterior.criteria import Criterion, apply_formula
from rankprior.catalogue.posterior.summary import Summary
from rankprior.catalogue.prior.value import Prior
from rankprior.tables.cells import beside


def ranked_table(
    catalogue: Catalogue,
    prior: Prior,
    utilities: Floats,
    criterion: Criterion,
    tails: tuple[float, float],
) -> pd.DataFrame:
    """Score each distinct row of counts once, then lay the items out best first."""
    rows, which = catalogue.distinct
    wanted = tails if criterion.quantile is None else (*tails, criterion.quantile)
    summary = Summary.of(prior, rows, utilities, wanted)
    n = totals(rows)
    by_row = {
        "score": summary.mean if criterion.quantile is None else summary.quantiles[2],
        "lower": summary.quantiles[0],
        "upper": summary.quantiles[1],
        "n": n.astype(np.int64) if (n % 1 == 0).all() and n.max(initial=0) < 2**62 else n,
        "raw_mean": raw_means(rows, catalogue.scale.values),
        "prior_share": prior.strength / (prior.strength + n),
    }
    if criterion != Criterion():
        by_row["posterior_mean"] = summary.mean
    if criterion.formula is None:
        order = best_first(by_row["score"], n, which, catalogue.items)
        own = {}
    else:
        score = apply_formula(criterion.formula, catalogue.counts, utilities)
        order = best_first(score, n[which], np.arange(len(score)), catalogue.items)
        own = {"score": score[order]}
    picked = which[order]
    columns = {
        "item": catalogue.items.take(order),
        "rank": np.arange(1, len(order) + 1),
        **{name: values[picked] for name, values in by_row.items()},
        **own,
    }
    table = beside(pd.DataFrame(columns, copy=False), catalogue.attributes.take(order), after=len(columns))
    table.attrs["notes"] = [*catalogue.notes, str(prior)]
    return table


def best_first(scores: Floats, n: Floats, which: Ints, items: pd.Index) -> Ints:
    """Order items by score, then number of ratings, then id. `which` maps items to scores."""
    # Scores that differ only by rounding error are ties.
    mantissa, exponent = np.frexp(np.nan_to_num(-scores, nan=np.inf))
    _, place = distinct_rows([np.ldexp(mantissa.round(13), exponent - 1), -n])
    by_id = items.argsort()
    # Packing both keys into one integer lets NumPy use its vectorised sort.
    keys = np.sort(place[which[by_id]] * len(items) + np.arange(len(items)))
    order: Ints = by_id[keys % max(len(items), 1)]
    return order
