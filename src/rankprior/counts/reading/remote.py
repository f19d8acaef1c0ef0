"""Catalogues that stay on Spark. Only their distinct rows of counts come to the driver."""

from dataclasses import dataclass, replace
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from rankprior.counts.attributes import ITEM
from rankprior.counts.catalogue import Catalogue, empty_counts
from rankprior.counts.reading.layout import Layout
from rankprior.counts.reading.log import LATE, UNWEIGHED, Log, N
from rankprior.counts.reading.options import ReadOptions
from rankprior.counts.reading.tallies import read_tallies
from rankprior.counts.reading.weights import WEIGHT, Weights
from rankprior.counts.weighting import Weighting
from rankprior.errors import InputError
from rankprior.io.names import named
from rankprior.io.table import Frame, Table
from rankprior.scale import Scale

KEY, ID, LEVEL = "_rankprior_key", "_rankprior_id", "_rankprior_level_{}"


@dataclass(frozen=True, eq=False, repr=False)
class RemoteCatalogue(Catalogue):
    """Nameless items on the driver, and in `frame` the real ones, each with the `KEY` of its row.

    The items here are numbers, unless `ITEM` was carried, and have their `KEY` as an attribute.
    """

    frame: Any = None
    item: str = ""


def read_remote_log(
    log: Log, weights: Weights, weighting: Weighting, carried: list[str]
) -> RemoteCatalogue:
    """Pivot a log to a row per item inside the engine."""
    table, item = log.table, log.item
    groups = _settled(log.tally(table.frame, weights, weighting))
    sums = [nw.col(name).sum() for name in (N, LATE, UNWEIGHED) if name in groups.collect_schema()]
    ratings = table.collect(lambda _: groups.group_by(log.rating).agg(sums))
    scale, positions, notes = log.levels(ratings)
    amount = nw.col(WEIGHT if weighting.changes_counts else N).cast(nw.Float64)
    levels, extras = [LEVEL.format(at) for at in range(len(scale))], log.kept(weights)
    counts = {
        name: nw.when(nw.col(log.rating).is_in(ratings[log.rating][positions == at].tolist()))
        .then(amount)
        .otherwise(0.0)
        for at, name in enumerate(levels)
    }
    wide = groups.with_columns(**counts).group_by(item)
    items = _settled(
        wide.agg(
            nw.col(levels).sum(),
            *(nw.col(name).min() for name in extras),
            *(nw.col(N + name).max() for name in extras),
        )
    )
    varies = {
        name: (nw.col(name) != nw.col(N + name)).fill_null(False).cast(nw.Int64).max()
        for name in extras
    }
    found = table.collect(lambda _: items.select(**varies)).fillna(0).iloc[0] if extras else {}
    items = items.select(item, *levels, *(name for name in extras if not found[name]))
    frame, rows = _compressed(table, items, item, levels, carried)
    distinct = Catalogue(
        pd.Index(rows[KEY]),
        rows[levels].to_numpy(float),
        scale,
        rows.drop(columns=[*levels, KEY, N]),
        tuple(notes),
        weights.recorded(weighting),
    )
    return _expanded(distinct, rows[N], frame, item)


def read_remote_tallies(
    table: Table, layout: Layout, options: ReadOptions, saved: Scale | None, carried: list[str]
) -> RemoteCatalogue:
    """Read a table with a row per item by reading its distinct rows as any other table."""
    if layout.item is None:
        raise InputError(
            "Rows on Spark have no order to number them by. Name the ids with `item=`."
        )
    item = layout.item
    repeated = table.collect(
        lambda frame: frame.group_by(item).agg(nw.len().alias(N)).filter(nw.col(N) > 1).head(1)
    )
    if len(repeated):
        raise table.error(
            None,
            item,
            repeated[item].iloc[0],
            "is on several rows. Sum or drop them in Spark first.",
        )
    frame, rows = _compressed(table, table.frame, item, sorted(layout.used - {item}), carried)
    local = Table(table.name, nw.from_native(rows.drop(columns=N)).lazy(), None)
    distinct, _ = read_tallies(local, replace(layout, item=KEY), options, saved)
    return _expanded(distinct, rows[N], frame, item)


def _settled(frame: Frame) -> Frame:
    """Compute a frame once. Sums of weights could otherwise round differently on each use."""
    return nw.from_native(frame.to_native().localCheckpoint())


def _compressed(
    table: Table, items: Frame, item: str, counts: list[str], carried: list[str]
) -> tuple[Frame, pd.DataFrame]:
    """Return the items with a key in place of their counts, and the rows behind the keys."""
    if len(table.collect(lambda _: items.filter(nw.col(item).is_null()).head(1))):
        raise table.error(None, item, None, "names no item. Fill it in or remove the row.")
    names = [name for name in items.collect_schema() if name not in (item, *counts)]
    columns = [
        *counts,
        *dict.fromkeys(found for name in carried if name != ITEM for found in named(names, name)),
    ]
    if ITEM in carried:
        items, columns = items.with_columns(nw.col(item).alias(ID)), [*columns, ID]
    parts = [nw.col(name).cast(nw.String).fill_null("") for name in columns]
    keyed = items.with_columns(nw.concat_str([nw.lit("#"), *parts], separator="\x1f").alias(KEY))
    rows = table.collect(
        lambda _: keyed.group_by(KEY).agg(nw.len().alias(N), nw.col(columns).min())
    )
    return keyed.drop([*counts, ID], strict=False), rows


def _expanded(
    distinct: Catalogue, items_each: pd.Series, frame: Frame, item: str
) -> RemoteCatalogue:
    empty_counts(int(items_each.sum()), distinct.scale)
    whole = distinct.take(np.repeat(np.arange(len(distinct)), items_each.to_numpy()))
    attributes = whole.attributes.assign(**{KEY: whole.items})
    return RemoteCatalogue(
        pd.Index(attributes.pop(ID)).rename(None)
        if ID in attributes
        else pd.RangeIndex(len(whole)),
        whole.counts,
        whole.scale,
        attributes,
        whole.notes,
        whole.weighting,
        whole.means_only,
        frame,
        item,
    )
