"""Count each user's rating of an item once."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import narwhals as nw

from rankprior.counts.reading.layout import Layout
from rankprior.counts.reading.options import DUPLICATES
from rankprior.counts.reading.weights import TIME, Weights, time_column
from rankprior.counts.weighting import Weighting
from rankprior.errors import InputError, require_choice
from rankprior.io.engine import with_row_numbers
from rankprior.io.names import candidates
from rankprior.io.reshaping import View
from rankprior.io.table import Frame, Table, grouped
from rankprior.io.vocabulary import ACCOUNT_TIERS, ANONYMOUS

PLACE, APART = "_rankprior_place", "_rankprior_apart"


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
        raise InputError(f"{table.name}: {found}. Set --duplicates to last, first or sum.")

    order, frame = [PLACE], table.frame
    try:
        if time_column(table, weighting):
            clock = Weights(table, table.columns, replace(weighting, weight=None, latest=True))
            order, frame = [TIME, PLACE], clock.attach(clock.table.frame)
    except InputError as error:
        raise InputError(
            f"{error} Times are needed because {found}; --duplicates sum counts them all."
        ) from error
    if weighting.as_of is not None and not weighting.latest and TIME in order:
        counted &= nw.col(TIME) <= weighting.as_of
    # A row that is not counted here is put in a group of its own.
    frame = with_row_numbers(frame, PLACE).with_columns(
        (nw.col(PLACE) * (~counted).cast(nw.Int64)).alias(APART)
    )
    kept = frame.unique([*pair, APART], keep=keep, order_by=order).select(table.columns)
    which = "latest" if keep == "last" else "first"
    note = f"{found}, so only the {which} of each counts. To count them all, set --duplicates sum."
    return View(table, kept, lambda _: None, table.first_row), [note]


def _is_known(table: Table, user: str, rating: str) -> nw.Expr:
    """Anonymous ratings are not one person's, and a blank rating replaces nothing."""
    known = ~nw.col(user).is_null() & ~nw.col(rating).is_null()
    if table.frame.collect_schema()[user].is_numeric():
        return (known & (nw.col(user) != -1)).fill_null(False)
    name = nw.col(user).cast(nw.String).str.to_lowercase()
    return (known & ~name.is_in(ANONYMOUS).fill_null(True)).fill_null(False)
