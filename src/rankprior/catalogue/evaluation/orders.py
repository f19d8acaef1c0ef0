"""Compare a ranking with an outside order."""

import os
from collections.abc import Iterable

import narwhals as nw
import numpy as np
import pandas as pd

from rankprior.tables.cells import Cells, collect_rows, id_text
from rankprior.tables.errors import InputError
from rankprior.tables.names import ITEM_TIERS, lookup
from rankprior.tables.sources import Source, open_table


def compare_order(
    ranking: Source | Iterable[object], order: Source | Iterable[object], top: int = 10
) -> pd.Series:
    """Measure how far two orders agree, on the items that both have.

    Each is a list of ids, or a table whose rows are in order, with ids in a column of a usual
    name or else the first. The result has Spearman's and Kendall's correlations, the share of the
    `top` items in common, and the mean number of places that an item moves.
    """
    from scipy.stats import kendalltau

    one, other = _ids(ranking), _ids(order)
    places = other[other.isin(one)].get_indexer(one[one.isin(other)])
    if len(places) < 2 or top < 1:
        raise InputError(
            f"The orders share {len(places)} ids, and top is {top}. They need 2, and top 1 or more."
        )
    own = np.arange(len(places))
    measures = {
        "items": len(places),
        "spearman": np.corrcoef(own, places)[0, 1],
        "kendall": kendalltau(own, places).statistic,
        "top_overlap": np.mean(places[:top] < top),
        "mean_move": np.abs(places - own).mean(),
    }
    return pd.Series(measures)


def _ids(given: Source) -> pd.Index:
    is_table = isinstance(nw.from_native(given, pass_through=True), nw.DataFrame | nw.LazyFrame)
    if is_table or isinstance(given, str | os.PathLike):
        with open_table(given, lambda names: bool(lookup(names, None, *ITEM_TIERS)), {}) as table:
            name = (lookup(table.columns, None, *ITEM_TIERS) or table.columns)[0]
            given = Cells.of(table, collect_rows(table, [name]), name).ids("item")
    ids = id_text(given if isinstance(given, pd.Series) else list(given))
    if not ids.is_unique:
        raise InputError(f"The id {ids[ids.duplicated()][0]!r} appears twice in an order.")
    return ids
