"""Compare a ranking with an outside order."""

import os
from collections.abc import Iterable
from typing import Unpack

import narwhals as nw
import numpy as np
import pandas as pd

from rankprior.errors import InputError, listing, require_at_least
from rankprior.io.ids import id_text, join_keys, stated_order
from rankprior.io.names import candidates, chosen_column, lookup, plain
from rankprior.io.options import FileOptions, given_options
from rankprior.io.reshaping import without_totals
from rankprior.io.sources import Source, open_table
from rankprior.io.table import Cells, Table, collect_rows
from rankprior.io.vocabulary import ITEM_TIERS
from rankprior.signatures import with_options


@with_options
def compare_order(
    ranking: Source | Iterable[object],
    order: Source | Iterable[object],
    top: int = 10,
    *,
    item: str | None = None,
    **options: Unpack[FileOptions],
) -> pd.Series:
    """Measure how far two orders agree, on the items that both have.

    Parameters
    ----------
    ranking
        A list of ids, or a table whose rows are in order. A table sorted by id may give its order
        in a column `rank`. Ids are in a column of a usual name, or else in the first.
    order
        Another such list or table. `item` and the options for reading a file apply to this one.
    top
        How many items `top_overlap` looks at.
    item
        The column of item ids.
    **options
        Those of `read_ratings` for reading a file.

    Returns
    -------
    pandas.Series
        The number of shared `items`, the correlations `spearman` and `kendall`, the share
        `top_overlap` of the top items in common, and the `mean_move` of an item in places.

    Examples
    --------
    >>> import rankprior as rp
    >>> measures = rp.compare_order(["a", "b", "c", "d"], ["b", "a", "c", "d"])
    >>> measures[["spearman", "mean_move"]].round(2).tolist()
    [0.8, 0.5]
    """
    from scipy.stats import kendalltau

    require_at_least(1, top=top)
    one, other = _ids(ranking, None, {}), _ids(order, item, given_options(options, FileOptions))
    if not (len(one) and len(other)):
        raise InputError(f"The {'order' if len(one) else 'ranking'} holds no items.")
    one, other = join_keys(one, other)
    found = other.get_indexer(one)
    places = found[found >= 0].argsort().argsort()
    if len(places) < 2:
        raise InputError(
            f"The orders share {len(places)} ids: one starts with {listing(one[:3])} and the other "
            f"with {listing(other[:3])}. Name the second one's ids with `item=`."
        )
    ranked = np.arange(len(places))
    measures = {
        "items": len(places),
        "spearman": np.corrcoef(ranked, places)[0, 1],
        "kendall": kendalltau(ranked, places).statistic,
        "top_overlap": np.mean(places[:top] < top),
        "mean_move": np.abs(places - ranked).mean(),
    }
    return pd.Series(measures)


def _ids(given: Source, item: str | None, options: FileOptions) -> pd.Index:
    is_table = isinstance(nw.from_native(given, pass_through=True), nw.DataFrame | nw.LazyFrame)
    if is_table or isinstance(given, str | os.PathLike):
        with open_table(
            given, lambda names: bool(lookup(names, item, *ITEM_TIERS)), options
        ) as table:
            return _ids_in_order(table, item)
    ids = id_text(given if isinstance(given, pd.Series) else list(given))
    if not ids.is_unique:
        raise InputError(f"The id {ids[ids.duplicated()][0]!r} appears twice in an order.")
    return ids


def _ids_in_order(table: Table, item: str | None) -> pd.Index:
    others = [name for name in table.columns if plain(name) != "rank"] or table.columns
    if item is None:
        name = (candidates(others, *ITEM_TIERS) or others)[0]
    else:
        name = chosen_column(table.columns, item, "item", table.name)
    rows = without_totals(collect_rows(table), None, name)
    ids = id_text(Cells.of(table, rows, name).distinct_items())
    return ids[stated_order(ids, rows, table.name)]
