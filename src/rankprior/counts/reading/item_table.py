"""A second table, with one row per item."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from rankprior.counts.catalogue import Catalogue, empty_counts
from rankprior.io.cells import Cells, collect_rows
from rankprior.io.frames import is_long
from rankprior.io.ids import id_text, join_keys
from rankprior.io.names import candidates, named, only
from rankprior.io.own_columns import beside, other_columns
from rankprior.io.reshaping import key_columns, keyed
from rankprior.io.sources import Source, open_table
from rankprior.io.totals import without_totals
from rankprior.io.vocabulary import ITEM_TIERS


def read_item_table(source: Source, key: Any) -> tuple[pd.Index, pd.DataFrame]:
    """Return ids and attributes. The ids are in the columns of `key`, or have a usual name."""

    def has_key(columns: list[str]) -> bool:
        return bool(key) and all(named(columns, own) for own in key_columns(columns, key))

    def is_header(columns: list[str]) -> bool:
        return has_key(columns) or bool(candidates(columns, *ITEM_TIERS))

    with open_table(source, is_header, {}) as table:
        if has_key(table.columns):
            table, name = keyed(table, key, "item")
        else:
            name = only(candidates(table.columns, *ITEM_TIERS), "item", table.name, table.columns)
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
    own = _padded(catalogue.attributes, len(items))
    added = _padded(attributes.set_axis(places), len(items))
    for name in own.columns.intersection(added.columns):
        added[name] = added[name].combine_first(own.pop(name))
    notes = catalogue.notes
    if unlisted := len(items) - len(ids):
        notes += (f"Rated items that the table of items lacks: {unlisted:,} of {len(rated):,}.",)
    attributes = beside(own, added, after=len(own.columns))
    return replace(catalogue, items=items, counts=counts, attributes=attributes, notes=notes)


def _padded(rows: pd.DataFrame, size: int) -> pd.DataFrame:
    """Add blank rows, without turning long ids into floats."""
    long = [name for name, own in rows.select_dtypes("integer").items() if is_long(own).any()]
    return rows.assign(**{name: rows[name].convert_dtypes() for name in long}).reindex(range(size))
