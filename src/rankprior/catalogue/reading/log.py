"""One row per rating: count inside the engine, then interpret the few distinct values."""

from collections.abc import Callable

import narwhals as nw
import numpy as np
import pandas as pd

from rankprior.catalogue.counts import Catalogue, empty_counts
from rankprior.catalogue.reading.layout import TOTAL_NAMES, Layout
from rankprior.tables.cells import Cells, other_columns
from rankprior.tables.errors import InputError
from rankprior.tables.names import TIME_NAMES, USER_NAMES, candidates, plain, vocabulary
from rankprior.tables.numbers import read_ratings_column
from rankprior.tables.scale import Scale, ScaleLike, settle_scale
from rankprior.tables.table import Frame, Table

N = "_rankprior_n"
ROWS_PREVIEWED = 5000
PER_RATING_NAMES = (
    USER_NAMES | TIME_NAMES | vocabulary("id reviewid ratingid review reviewtext comment email ip")
)


def read_log(
    table: Table, layout: Layout, declared: ScaleLike | None, saved: Scale | None
) -> Catalogue:
    """Count ratings per item and level, keeping the columns that never vary within an item."""
    assert layout.item is not None
    item, rating = layout.item, layout.roles["rating"]
    extras = _possible_attributes(table, layout)
    groups = table.collect(lambda frame: _tally(frame, [item, rating], extras))

    ids = _grouped_cells(table, groups, item).ids("item")
    cells = _grouped_cells(table, groups, rating)
    ratings, n = read_ratings_column(cells), groups[N].to_numpy(dtype=np.float64)
    scale, positions = settle_scale(cells, ratings, n, declared, saved)
    rated = positions >= 0

    which, items = pd.factorize(ids, sort=True)
    if len(items) == n.sum() > 1 and (count := candidates(table.columns, TOTAL_NAMES)):
        raise InputError(
            f"{table.name} has one row per item and a count, {count[0]!r}, so {rating!r} is not "
            f"a single rating. Pass it as --mean."
        )
    counts = empty_counts(len(items), scale)
    np.add.at(counts, (which[rated], positions[rated]), n[rated])
    blanks = n[~rated].sum()
    notes = (f"Left out {blanks:,.0f} blank rating{'s' * int(blanks > 1)}.",) if blanks else ()
    attributes = other_columns(table, _constant_within(groups, which, extras), used=set())
    return Catalogue(pd.Index(items), counts, scale, attributes, notes)


def _tally(frame: Frame, keys: list[str], extras: list[str]) -> Frame:
    schema = frame.collect_schema()
    # Categories have no order, and pandas would list combinations that never occur.
    labels = [name for name in extras if schema[name] in (nw.Categorical, nw.Enum)]
    frame = frame.select(*keys, *extras).with_columns(
        nw.col(name).cast(nw.String) for name in labels
    )
    return frame.group_by(keys).agg(
        nw.len().alias(N),
        *(nw.col(name).min() for name in extras),
        *(nw.col(name).max().alias(N + name) for name in extras),
    )


def _possible_attributes(table: Table, layout: Layout) -> list[str]:
    """Rule out most per-rating columns on the first rows, before paying to aggregate them."""
    names = [
        name
        for name, kind in table.frame.collect_schema().items()
        if name not in layout.used and plain(name) not in PER_RATING_NAMES
        if not kind.is_nested() and kind not in (nw.Object, nw.Unknown, nw.Binary)
    ]
    if not names:
        return []
    head = table.collect(lambda frame: frame.select(str(layout.item), *names).head(ROWS_PREVIEWED))
    varies = head.groupby(layout.item).nunique().max() > 1
    return [name for name in names if not varies[name]]


def _constant_within(groups: pd.DataFrame, which: object, extras: list[str]) -> pd.DataFrame:
    by_item = groups.groupby(which)
    least = by_item[extras].min()
    kept = [name for name in extras if least[name].equals(by_item[N + name].max())]
    return least[kept]


def _grouped_cells(table: Table, groups: pd.DataFrame, name: str) -> Cells:
    return Cells(table, name, groups[name], _row_finder(table, groups[name], name))


def _row_finder(table: Table, values: pd.Series, name: str) -> Callable[[int], int | None]:
    def row_of(at: int) -> int | None:
        value = values.iloc[at : at + 1].tolist()[0]
        return table.first_row(nw.col(name).is_null() if pd.isna(value) else nw.col(name) == value)

    return row_of
