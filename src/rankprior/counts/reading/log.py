"""One row per rating: count inside the engine, then interpret the few distinct values."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from rankprior.arrays import Floats, Ints
from rankprior.counts.catalogue import Catalogue, empty_counts
from rankprior.counts.reading.layout import Layout
from rankprior.counts.reading.options import DUPLICATES
from rankprior.counts.reading.weights import FREQUENCY, TIME, WEIGHT, Weights, time_column
from rankprior.counts.weighting import Weighting
from rankprior.errors import InputError, require_choice
from rankprior.io.coding import Coding, settle_scale
from rankprior.io.engine import with_row_numbers
from rankprior.io.names import candidates, plain
from rankprior.io.other_columns import other_columns
from rankprior.io.reshaping import View
from rankprior.io.survey import ROWS_SURVEYED
from rankprior.io.table import Cells, Frame, Table, grouped
from rankprior.io.vocabulary import ACCOUNT_TIERS, ANONYMOUS, PER_RATING_NAMES, TOTAL_NAMES
from rankprior.scale import Scale

N, LATE, UNWEIGHED = "_rankprior_n", "_rankprior_late", "_rankprior_unweighed"

PLACE, APART = "_rankprior_place", "_rankprior_apart"


class Log:
    """A table of single ratings, which can be counted under any weighting."""

    def __init__(self, table: Table, layout: Layout, coding: Coding, saved: Scale | None) -> None:
        assert layout.item is not None
        self.table, self.item, self.rating = table, layout.item, layout.roles["rating"]
        self.frequency, self.coding, self.saved = layout.roles.get("frequency"), coding, saved
        self.extras = _possible_attributes(table, layout)
        self.notes: list[str] = []

    def weights(self, weighting: Weighting, shuffle: np.random.Generator | None = None) -> Weights:
        others = [self.item, self.rating, *self.extras]
        return Weights(self.table, others, weighting, shuffle, self.frequency)

    def tally(self, frame: Frame, weights: Weights, weighting: Weighting) -> Frame:
        """Return a row per item and rating, with the ratings' number, weight and attributes."""
        extras = self.kept(weights)
        frame, schema = weights.attach(frame), frame.collect_schema()
        # Categories have no order to take a minimum in.
        labels = [name for name in extras if schema[name] in (nw.Categorical, nw.Enum)]
        columns = {name: nw.col(name).cast(nw.String) for name in labels}
        amounts = {}
        if weighting.changes_counts:
            amounts[WEIGHT] = weights.of_each_rating(weighting)
        if weighting.uses_time:
            amounts[LATE] = (nw.col(TIME) > weighting.as_of).cast(nw.Float64)
        if weighting.weight:
            amounts[UNWEIGHED] = (nw.col(WEIGHT) == 0).cast(nw.Float64)
        if self.frequency:
            amounts = {name: amount * nw.col(FREQUENCY) for name, amount in amounts.items()}
        frame = frame.with_columns(**columns, **amounts) if columns or amounts else frame
        return grouped(
            frame,
            [self.item, self.rating],
            (nw.col(FREQUENCY).sum() if self.frequency else nw.len()).alias(N),
            *(nw.col(name).sum() for name in amounts),
            *(nw.col(name).min() for name in extras),
            *(nw.col(name).max().alias(N + name) for name in extras),
        )

    def kept(self, weights: Weights) -> list[str]:
        return [name for name in self.extras if name not in weights.columns]

    def levels(self, groups: pd.DataFrame) -> tuple[Scale, Any, list[str]]:
        """Return the scale, each distinct rating's place or -1, and notes on what is left out."""
        cells, n = self.cells(groups, self.rating), groups[N].to_numpy(np.float64)
        ratings = self.coding.read(cells)
        scale, positions, notes = settle_scale(cells, ratings, n, self.coding, self.saved)
        if blanks := n[positions < 0].sum():
            kind = "blank or missing" if self.coding.missing else "blank"
            notes.append(f"Left out {blanks:,.0f} {kind} rating{'s' * int(blanks > 1)}.")
        for name, which in ((LATE, "after the as-of time"), (UNWEIGHED, "whose weight is zero")):
            if name in groups and (left_out := groups[name].sum()):
                notes.append(f"Left out ratings {which}: {left_out:,.0f}.")
        return scale, positions, [*self.notes, *notes]

    def count(self, weights: Weights, weighting: Weighting) -> Catalogue:
        """Count ratings per item and level, keeping the columns that never vary within an item."""
        groups = weights.table.collect(lambda frame: self.tally(frame, weights, weighting))
        ids = self.cells(groups, self.item).ids("item")
        sums = [name for name in (N, LATE, UNWEIGHED) if name in groups]
        rating, ratings = pd.factorize(groups[self.rating], use_na_sentinel=False)
        distinct = {name: np.bincount(rating, groups[name], len(ratings)) for name in sums}
        scale, places, notes = self.levels(pd.DataFrame({self.rating: ratings, **distinct}))
        positions = places[rating]
        which, items = pd.factorize(ids, sort=True)
        totals = [
            name for name in candidates(self.table.columns, TOTAL_NAMES) if name != weighting.weight
        ]
        if totals and not self.frequency and len(items) == groups[N].sum() > 1:
            raise InputError(
                f"{self.table.name} has one row per item and a count, {totals[0]!r}, so "
                f"{self.rating!r} is not a single rating. Pass it as `mean=`."
            )
        counts, rated = empty_counts(len(items), scale), positions >= 0
        amounts: Floats = groups[WEIGHT if WEIGHT in groups else N].to_numpy(np.float64)
        np.add.at(counts.reshape(-1), which * len(scale) + positions.clip(min=0), amounts * rated)
        attributes = other_columns(
            self.table, _constant_within(groups, which, self.kept(weights)), set()
        )
        weighting = weights.recorded(weighting)
        return Catalogue(pd.Index(items), counts, scale, attributes, tuple(notes), weighting)

    def cells(self, groups: pd.DataFrame, name: str) -> Cells:
        return Cells(self.table, name, groups[name], _row_finder(self.table, groups[name], name))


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
    item = str(layout.item)

    def variety(frame: Frame) -> Frame:
        head = frame.select(item, *names).head(ROWS_SURVEYED)
        kinds = grouped(head, [item], nw.col(names).n_unique())
        return kinds.select(nw.col(names).max())

    # Blanks count as a value here, so two values may yet be one.
    most = table.collect(variety).fillna(0).iloc[0]
    return [name for name in names if most[name] <= 2]


def _constant_within(groups: pd.DataFrame, which: Ints, extras: list[str]) -> pd.DataFrame:
    if not extras:
        return pd.DataFrame(index=range(which.max(initial=-1) + 1))
    by_item = groups.groupby(which)
    least = by_item[extras].min()
    return least[[name for name in extras if least[name].equals(by_item[N + name].max())]]


def _row_finder(table: Table, values: pd.Series, name: str) -> Callable[[int], Any]:
    def row_of(at: int) -> Any:
        value = values.iloc[at : at + 1].tolist()[0]
        return table.first_row(nw.col(name).is_null() if pd.isna(value) else nw.col(name) == value)

    return row_of


def without_repeats(
    table: Table, layout: Layout, weighting: Weighting, options: Mapping[str, Any]
) -> tuple[Table, list[str]]:
    """Keep each user's latest rating of an item, by time and then by row. Return any note too."""
    keep = options.get("duplicates", "last")
    require_choice("way to treat duplicates", keep, DUPLICATES)
    rest = [name for name in table.columns if name not in layout.used]
    user = layout.roles.get("user") or next(iter(candidates(rest, *ACCOUNT_TIERS)), None)
    if user is None or keep == "sum" or "frequency" in layout.roles:
        return table, []
    table.spill_early()
    pair, counted = [user, str(layout.item)], _is_known(table, user, layout.roles["rating"])

    def count(frame: Frame) -> Frame:
        pairs = grouped(frame.filter(counted), pair, nw.len().alias(PLACE))
        return pairs.select(pairs=nw.len(), rows=nw.col(PLACE).sum())

    pairs, rows = map(int, table.collect(count).fillna(0).iloc[0])
    if pairs == rows:
        return table, []
    found = f"{rows - pairs:,} of {rows:,} ratings repeat an item for one {user!r}"
    if keep == "error":
        raise InputError(f"{table.name}: {found}. Set `duplicates=` to 'last', 'first' or 'sum'.")

    order, frame = [PLACE], table.frame
    try:
        if time_column(table, weighting):
            clock = Weights(table, table.columns, replace(weighting, weight=None, latest=True))
            order, frame = [TIME, PLACE], clock.attach(clock.table.frame)
    except InputError as error:
        raise InputError(
            f'{error} Times are needed because {found}; `duplicates="sum"` counts them all.'
        ) from error
    if weighting.as_of is not None and not weighting.latest and TIME in order:
        counted &= nw.col(TIME) <= weighting.as_of
    # A row that is not counted here is put in a group of its own.
    frame = with_row_numbers(frame, PLACE).with_columns(
        (nw.col(PLACE) * (~counted).cast(nw.Int64)).alias(APART)
    )
    kept = frame.unique([*pair, APART], keep=keep, order_by=order).select(table.columns)
    which = "latest" if keep == "last" else "first"
    note = (
        f'{found}, so only the {which} of each counts. To count them all, set `duplicates="sum"`.'
    )
    return View(table, kept, lambda _: None, table.first_row), [note]


def _is_known(table: Table, user: str, rating: str) -> nw.Expr:
    """Anonymous ratings are not one person's, and a blank rating replaces nothing."""
    known = ~nw.col(user).is_null() & ~nw.col(rating).is_null()
    if table.frame.collect_schema()[user].is_numeric():
        return (known & (nw.col(user) != -1)).fill_null(False)
    name = nw.col(user).cast(nw.String).str.to_lowercase()
    return (known & ~name.is_in(ANONYMOUS).fill_null(True)).fill_null(False)
