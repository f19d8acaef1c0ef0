"""An item's rank as the ratings arrive."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Unpack

import numpy as np
import pandas as pd

from rankprior.arrays import Ints, Seed
from rankprior.catalogue.evaluation.history import History, open_history
from rankprior.catalogue.evaluation.methods import (
    FITTED,
    Method,
    Methods,
    named_methods,
    predict,
    weighting_of,
)
from rankprior.catalogue.fit import fit_prior
from rankprior.counts.catalogue import Catalogue, totals
from rankprior.counts.reading.options import ReadOptions
from rankprior.errors import InputError, listing, require_at_least
from rankprior.io.ids import id_text
from rankprior.io.options import given_options, split_list
from rankprior.io.sources import Source


def rank_history(
    source: Source,
    follow: Sequence[object],
    methods: Methods = "fitted,raw_mean",
    *,
    points: int = 30,
    seed: Seed = 0,
    **options: Unpack[ReadOptions],
) -> pd.DataFrame:
    """Follow some items' percentile ranks as the catalogue's ratings arrive.

    Ratings arrive by time where they have one, and else in a random order, as for a simulated
    catalogue. `methods` are names of classic scores, or as for `evaluate`; `"fitted"` is the
    prior of the whole catalogue. A percentile is among the items rated so far.
    """
    require_at_least(1, points=points)
    chosen, rng = named_methods(methods), np.random.default_rng(seed)
    with open_history(source, given_options(options, ReadOptions), rng) as history:
        whole = history.whole
        places = _places(whole, split_list(follow) if isinstance(follow, str) else follow)
        for name, method in chosen.items():
            if method == FITTED:
                chosen[name] = fit_prior(whole, seed=seed).prior
        shares = np.arange(1, points + 1) / points
        tables = [table for share in shares for table in _standings(history, share, chosen, places)]
    if not tables:
        raise InputError("A history needs ratings, and at least one method.")
    return pd.concat(tables, ignore_index=True)


def _places(catalogue: Catalogue, follow: Sequence[object]) -> Ints:
    wanted = id_text(list(follow))
    places: Ints = id_text(catalogue.items).get_indexer(wanted)
    if (places < 0).any():
        raise InputError(f"The items {listing(wanted[places < 0])} are not in the catalogue.")
    return places


def _standings(
    history: History, share: float, methods: Mapping[str, Method], places: Ints
) -> Iterator[pd.DataFrame]:
    """Yield a table for each method, once this share of the ratings has arrived."""
    seen, when = history.until(share), {"progress": share}
    n = totals(seen.counts)
    if history.is_timed:
        when["time"] = pd.Timestamp(round(history.moment(share)), unit="s")
    for name, method in methods.items() if n.any() else ():
        weighting = weighting_of(method)
        shown = history.until(share, weighting) if weighting.changes_counts else seen
        scores = predict(method, shown, 0).scores
        rated = np.where(n > 0, scores.round(12), np.nan)
        percentiles = 100 * pd.Series(rated).rank(pct=True).to_numpy()[places]
        columns = {"n": n[places], "score": scores[places], "percentile": percentiles}
        yield pd.DataFrame({"item": seen.items[places], "method": name, **when, **columns})
