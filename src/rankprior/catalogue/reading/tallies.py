"""One row per item: a column per level, votes, or a mean and a count."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from rankprior.arrays import Floats
from rankprior.catalogue.counts import Catalogue, place_levels, totals
from rankprior.catalogue.means import MEANS_ONLY, as_counts
from rankprior.catalogue.reading.layout import MEAN_NAMES, TOTAL_NAMES, Layout
from rankprior.catalogue.reading.options import ReadOptions
from rankprior.tables.cells import Cells, collect_rows
from rankprior.tables.errors import InputError, listing, require_choice
from rankprior.tables.ids import all_distinct
from rankprior.tables.names import candidates, plain
from rankprior.tables.numbers import read_count_columns, read_ratings_column
from rankprior.tables.own_columns import other_columns
from rankprior.tables.scale import TOLERANCE, VOTES, Scale, declared_scale
from rankprior.tables.scale_finding import USUAL_SCALES, infer_scale
from rankprior.tables.table import Table
from rankprior.tables.totals import LEFT_OUT, ends_with_totals

type Column = Callable[[str], Cells]


def read_tallies(
    table: Table, layout: Layout, options: ReadOptions, saved: Scale | None
) -> tuple[Catalogue, Layout]:
    """Read a table of counts. The layout comes back too, as the ids may be found by content."""
    rows = collect_rows(table)
    notes = []

    def column(name: str) -> Cells:
        return Cells.of(table, rows, name)

    names = _count_names(layout)
    hints = [column(layout.roles["mean"])] if layout.shape == "means" else []
    numbers = np.column_stack(read_count_columns([column(name) for name in names], hints))
    if ends_with_totals(rows, numbers, layout.item):
        rows, numbers = rows.iloc[:-1], numbers[:-1]
        notes.append(LEFT_OUT)
    layout = replace(layout, item=layout.item or _first_column_if_ids(rows, layout))
    ids = column(layout.item).ids("item") if layout.item else pd.RangeIndex(1, len(rows) + 1)

    scale = declared_scale(options["scale"]) if "scale" in options else saved
    if layout.shape == "means":
        counts, scale = _from_means(layout, column, numbers[:, 0], scale)
        notes.append(MEANS_ONLY)
    else:
        numbers = _fill_blanks(numbers, [column(name) for name in names], layout, notes)
        if layout.shape == "levels":
            own = Scale(tuple(layout.levels))
            numbers = _scale_shares(numbers, table, layout, column)
            if "scale" not in options:
                scale = _scale_of_columns(own, saved, table.name)
        else:
            own = VOTES
            numbers = _as_votes(numbers, column(names[-1]), layout)
        scale = scale or own
        counts = place_levels(numbers, own, scale, table.name)
    attributes = other_columns(table, rows, layout.used)
    # On two levels, a count and a sum are the whole histogram.
    means_only = layout.shape == "means" and len(scale) > 2
    catalogue = Catalogue(
        pd.Index(ids), counts, scale, attributes, tuple(notes), means_only=means_only
    )
    if layout.item:
        catalogue = _one_row_each(
            catalogue, column(layout.item), options.get("duplicates", "error")
        )
    return catalogue, layout


def _count_names(layout: Layout) -> list[str]:
    """Return the columns that hold counts, lowest level first."""
    if layout.levels:
        return list(layout.levels.values())
    return [name for role, name in reversed(layout.roles.items()) if role != "mean"]


def _first_column_if_ids(rows: pd.DataFrame, layout: Layout) -> str | None:
    """Recognise ids under an unusual name: a first column of distinct labels or of row numbers."""
    name = str(rows.columns[0])
    values = rows[name]
    if name in layout.used or plain(name) in TOTAL_NAMES | MEAN_NAMES:
        return None
    if (
        values.isna().any()
        or not pd.api.types.is_scalar(next(iter(values), ""))
        or not values.is_unique
    ):
        return None
    numbers = pd.to_numeric(values, errors="coerce")
    return name if numbers.isna().any() or numbers.isin(range(len(rows) + 1)).all() else None


def _fill_blanks(numbers: Floats, cells: list[Cells], layout: Layout, notes: list[str]) -> Floats:
    """Read blanks as zero in an unrated row, or in a table that, like a pivot, writes no zeros."""
    blank = np.isnan(numbers)
    if not blank.any():
        return numbers
    doubtful = blank & (numbers > 0).any(axis=1, keepdims=True)
    blank_is_zero = layout.shape != "trials" and not (numbers == 0).any()
    for at, column in enumerate(cells):
        written = column.values.notna().to_numpy() & (column.values != "-").to_numpy(na_value=False)
        column.refuse(
            doubtful[:, at] & (written | (not blank_is_zero)),
            "could mean zero or an unknown count. Write the count, or remove the row.",
        )
    if doubtful.any():
        notes.append(f"Read {doubtful.sum():,} blank counts as zero.")
    return np.where(blank, 0, numbers)


def _as_votes(numbers: Floats, successes: Cells, layout: Layout) -> Floats:
    if layout.shape == "trials":
        trials, up = numbers.T
        successes.refuse(
            up > trials, f"is more than the row's {layout.roles['trials']!r}. Correct one of them."
        )
        return np.column_stack([trials - up, up])
    return numbers


def _scale_of_columns(own: Scale, saved: Scale | None, source: str) -> Scale:
    if saved is None:
        return infer_scale(own.values, np.full(len(own), np.inf))
    whole = any(own == Scale.spanning(*span) for span in USUAL_SCALES)
    if whole and own.levels[-1] != saved.levels[-1]:
        raise InputError(
            f"{source} has columns for {own}, but the prior is for {saved}. Use a prior for these "
            "levels, or set --scale if the others were only left out."
        )
    return saved


def _scale_shares(numbers: Floats, table: Table, layout: Layout, column: Column) -> Floats:
    """Turn percentages into counts when asked to, and never take them for counts."""
    sums = totals(numbers)
    if "count" in layout.roles:
        cells = column(layout.roles["count"])
        (n,) = read_count_columns([cells])
        cells.refuse(
            np.isnan(n) & (sums > 0), "leaves the row's shares without a total. Fill it in."
        )
        cells.refuse((n > 0) & (sums == 0), "counts ratings that no level holds. Correct the row.")
        return np.nan_to_num(numbers * (n / np.where(sums > 0, sums, 1))[:, None])
    typical = np.quantile(sums[sums > 0], [0.1, 0.9]) if sums.any() else np.zeros(2)
    if np.allclose(typical, 100, rtol=0.15) or np.allclose(typical, 1, rtol=0.05):
        for name in candidates(table.columns, TOTAL_NAMES)[:1]:
            if np.mean(np.abs(read_count_columns([column(name)])[0] - sums) > 0.5) > 0.5:
                raise InputError(
                    f"{table.name}: {listing(layout.levels.values())} add up to about "
                    f"{typical.mean():.0f}, not to {name!r}, so they look like shares. Set "
                    f"--count to {name!r} to turn them into counts, or use --mean and --count."
                )
    return numbers


def _from_means(
    layout: Layout, column: Column, n: Floats, scale: Scale | None
) -> tuple[Floats, Scale]:
    cells, count = column(layout.roles["mean"]), column(layout.roles["count"])
    if scale is None:
        raise InputError(
            f"{cells.table.name} gives a mean, {cells.name!r}, and a count, {count.name!r}, which "
            "do not reveal the scale. Declare it, as in --scale 1:5. If each row is one rating "
            "instead, name its column with --rating."
        )
    means = read_ratings_column(cells)
    count.refuse(np.isnan(n) & (means > 0), "leaves a mean without its count. Fill it in.")
    cells.refuse((n > 0) & np.isnan(means), "is no mean for an item with ratings. Fill it in.")
    low, high = scale.levels[0] - TOLERANCE, scale.levels[-1] + TOLERANCE
    cells.refuse(
        (n > 0) & ((means < low) | (means > high)),
        f"is outside the scale {scale}. Correct it, or change --scale.",
    )
    return as_counts(means, np.nan_to_num(n), scale), scale


def _one_row_each(catalogue: Catalogue, cells: Cells, duplicates: str) -> Catalogue:
    require_choice("way to treat duplicates", duplicates, ("error", "sum", "first"))
    if all_distinct(catalogue.items):
        return catalogue
    which, items = pd.factorize(catalogue.items)
    first = np.unique(which, return_index=True)[1]
    repeat = first[which] != np.arange(len(which))
    counts = catalogue.counts[first]
    if duplicates == "error":
        same = np.array_equal(counts[which], catalogue.counts)
        advice = (
            "The rows are identical, so keep one with --duplicates first; "
            "--duplicates sum would double the evidence."
            if same
            else "Add the rows up with --duplicates sum, keep one with --duplicates first, "
            "or name another id column with --item."
        )
        if MEANS_ONLY in catalogue.notes and not same:
            advice += " If each row counts one level of an item, set --rating and --weight instead."
        earlier = cells.row_of(int(first[which[np.argmax(repeat)]]))
        cells.refuse(
            repeat, f"is also on {f'row {earlier}' if earlier else 'another row'}. {advice}"
        )
    if duplicates == "sum":
        np.add.at(counts, which[repeat], catalogue.counts[repeat])
    verb = "Added" if duplicates == "sum" else "Left out"
    note = f"{verb} {repeat.sum():,} rows that repeat an earlier item."
    attributes = catalogue.attributes.iloc[first].reset_index(drop=True)
    notes = (*catalogue.notes, note)
    return replace(catalogue, items=items, counts=counts, attributes=attributes, notes=notes)
