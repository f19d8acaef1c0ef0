"""A second table, with one row per item."""

from dataclasses import replace

import numpy as np
import pandas as pd

from rankprior.catalogue.counts import Catalogue, empty_counts
from rankprior.tables.cells import Cells, collect_rows
from rankprior.tables.ids import id_text, join_keys
from rankprior.tables.names import ITEM_TIERS, lookup, named, only
from rankprior.tables.own_columns import beside, other_columns
from rankprior.tables.sources import Source, open_table
from rankprior.tables.totals import without_totals


def read_item_table(source: Source, key: str | None) -> tuple[pd.Index, pd.DataFrame]:
    """Return ids and attributes. The ids are in the column `key`, or in one with a usual name."""

    def ids_in(columns: list[str]) -> list[str]:
        return (named(columns, key) if key else []) or lookup(columns, None, *ITEM_TIERS)

    with open_table(source, lambda columns: bool(ids_in(columns)), {}) as table:
        name = only(ids_in(table.columns), "item", table.name, table.columns)
        rows = without_totals(collect_rows(table), None, name)
        return Cells.of(table, rows, name).distinct_items(), other_columns(table, rows, {name})


def with_item_table(catalogue: Catalogue, ids: pd.Index, attributes: pd.DataFrame) -> Catalogue:
    """Add attributes to a catalogue, and the listed items that have no ratings."""
    rated = catalogue.items
    if rated.dtype != ids.dtype and not (rated.dtype.kind in "iu" and ids.dtype.kind in "iu"):
        rated, ids = id_text(rated), id_text(ids)
    rated_keys, keys = join_keys(rated, ids) if rated.dtype == "str" else (rated, ids)
    places = rated_keys.get_indexer(keys)
    unrated = places < 0
    items = rated.append(ids[unrated])
    places[unrated] = np.arange(len(rated), len(items))
    counts = empty_counts(len(items), catalogue.scale)
    counts[: len(rated)] = catalogue.counts
    own = catalogue.attributes.reindex(range(len(items)))
    added = attributes.set_axis(places).reindex(range(len(items)))
    for name in own.columns.intersection(added.columns):
        added[name] = added[name].combine_first(own.pop(name))
    notes = catalogue.notes
    if unlisted := len(items) - len(ids):
        notes += (f"Rated items that the table of items lacks: {unlisted:,} of {len(rated):,}.",)
    attributes = beside(own, added, after=len(own.columns))
    return replace(catalogue, items=items, counts=counts, attributes=attributes, notes=notes)
