"""One row per item: a column per level, votes, or a mean and a count."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from rankprior.arrays import Floats
from rankprior.counts.catalogue import MEANS_ONLY, Catalogue, as_counts, place_levels, totals
from rankprior.counts.reading.layout import Layout, level_in, level_values
from rankprior.counts.reading.options import DUPLICATES, ReadOptions
from rankprior.errors import InputError, listing, question, require_choice
from rankprior.io.coding import USUAL_SCALES, Coding, infer_scale
from rankprior.io.ids import all_distinct
from rankprior.io.names import plain
from rankprior.io.numbers import holds_shares, read_count_columns, without_percent
from rankprior.io.other_columns import other_columns
from rankprior.io.reshaping import LEFT_OUT, ends_with_totals, spread
from rankprior.io.table import Cells, Table, collect_rows
from rankprior.io.vocabulary import MEAN_NAMES, TOTAL_NAMES
from rankprior.scale import TOLERANCE, VOTES, Scale, declared_scale

type Column = Callable[[str], Cells]


def read_tallies(
    table: Table, layout: Layout, options: ReadOptions, saved: Scale | None
) -> tuple[Catalogue, Layout]:
    """Read a table of counts. The layout comes back too, as the ids may be found by content."""
    levels: dict[float, str] = {}
    if len(layout.columns) == 1:
        table, levels = _spread_histograms(table, layout.columns[0], options)
    elif layout.columns:
        levels = level_values(layout.columns, options, table.name)
    layout = replace(layout, columns=tuple(levels.values()))
    if (
        layout.item is None
        and "levels" not in options
        and len(levels) > 2
        and np.ptp(np.diff(list(levels))) > 0
    ):
        raise InputError(
            f"{table.name}: {listing(layout.columns)} are not evenly spaced levels. For a file "
            "without a header, set `names=`; otherwise name the id column with `item=`."
        )
    rows = collect_rows(table)
    notes = []

    def column(name: str) -> Cells:
        return Cells.of(table, rows, name)

    names = _count_names(layout)
    hints = [column(layout.roles["mean"])] if layout.shape == "means" else []
    may_be_shares = layout.columns if layout.roles else ()
    counted = [
        without_percent(column(name))[0]
        if name in (*may_be_shares, layout.roles.get("successes"))
        else column(name)
        for name in names
    ]
    numbers = np.column_stack(read_count_columns(counted, hints))
    if ends_with_totals(rows, numbers, layout.item):
        rows, numbers = rows.iloc[:-1], numbers[:-1]
        notes.append(LEFT_OUT)
    layout = replace(layout, item=layout.item or _first_column_if_ids(rows, layout))
    ids = column(layout.item).ids("item") if layout.item else pd.RangeIndex(1, len(rows) + 1)

    scale = declared_scale(options["scale"]) if "scale" in options else saved
    if layout.shape == "means":
        assert scale is not None
        counts = _from_means(layout, column, numbers[:, 0], scale, options, notes)
        notes.append(MEANS_ONLY)
    else:
        numbers = _fill_blanks(numbers, [column(name) for name in names], layout, notes)
        if layout.shape == "levels":
            written = Scale(tuple(levels))
            numbers = _scale_shares(numbers, layout, column)
            if "scale" not in options:
                scale = _scale_of_columns(written, saved, table.name)
        else:
            written = VOTES
            numbers = _as_votes(numbers, column(names[-1]), layout)
        scale = scale or written
        counts = place_levels(numbers, written, scale, table.name)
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


def _spread_histograms(
    table: Table, name: str, options: ReadOptions
) -> tuple[Table, dict[float, str]]:
    """A list's places are the levels from the lowest up, and a dictionary's keys must name them."""
    table, by_key = spread(table, name)
    scale = {"scale": options["scale"]} if "scale" in options else {}
    if list(by_key) == [str(at + 1) for at in range(len(by_key))]:
        return table, level_values(list(by_key.values()), scale, table.name)
    if not all(map(level_in, by_key)):
        raise InputError(
            f"{table.name}: the keys {listing(by_key)} in {name!r} are not levels, such as 1 to 5."
        )
    return table, {
        level: by_key[key] for level, key in level_values(list(by_key), {}, table.name).items()
    }


def _count_names(layout: Layout) -> list[str]:
    """Return the columns that hold counts, lowest level first."""
    if layout.columns:
        return list(layout.columns)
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
        if (whole := _whole_of_shares(successes, up)) is not None:
            successes.refuse(up > whole, "is more than the whole. Correct it.")
            up = trials * up / whole
        successes.refuse(
            up > trials, f"is more than the row's {layout.roles['trials']!r}. Correct one of them."
        )
        return np.column_stack([trials - up, up])
    return numbers


def _whole_of_shares(cells: Cells, numbers: Floats) -> float | None:
    """Return 100 or 1 if the successes are given as shares."""
    if not holds_shares(cells):
        return None
    bare, in_percent = without_percent(cells)
    if bare is not cells or numbers.max(initial=0) > 1:
        return 100
    if in_percent and numbers.any():
        raise InputError(
            f"{cells.table.name}: {cells.name!r} is called a percentage but never exceeds 1. Write "
            "its cells with % signs, or call it a ratio if it runs from 0 to 1."
        )
    return 1


def _scale_of_columns(written: Scale, saved: Scale | None, source: str) -> Scale:
    if saved is None:
        return infer_scale(written.values, np.full(len(written), np.inf))
    whole = any(written == Scale.spanning(*span) for span in USUAL_SCALES)
    if whole and written.levels[-1] != saved.levels[-1]:
        raise InputError(
            f"{source} has columns for {written}, but the prior is for {saved}. Use a prior for "
            "these levels, or set `scale=` if the others were only left out."
        )
    return saved


def _scale_shares(numbers: Floats, layout: Layout, column: Column) -> Floats:
    """Turn each level's share into a count, where a column gives the total."""
    if "count" not in layout.roles:
        return numbers
    cells, sums = column(layout.roles["count"]), totals(numbers)
    (n,) = read_count_columns([cells])
    cells.refuse(np.isnan(n) & (sums > 0), "leaves the row's shares without a total. Fill it in.")
    cells.refuse((n > 0) & (sums == 0), "counts ratings that no level holds. Correct the row.")
    return np.nan_to_num(numbers * (n / np.where(sums > 0, sums, 1))[:, None])


def _from_means(
    layout: Layout, column: Column, n: Floats, scale: Scale, options: ReadOptions, notes: list[str]
) -> Floats:
    cells, count = column(layout.roles["mean"]), column(layout.roles["count"])
    coding = Coding.of(cells.table, cells.name, options)
    means = coding.read(cells)
    count.refuse(np.isnan(n) & (means > 0), "leaves a mean without its count. Fill it in.")
    # Sites withhold the mean of an item with few ratings.
    if (withheld := (n > 0) & np.isnan(means)).any():
        notes.append(f"Items with a count but no mean are taken as unrated: {withheld.sum():,}.")
    n = np.where(withheld, 0, np.nan_to_num(n))
    outside = (n > 0) & (
        (means < scale.levels[0] - TOLERANCE) | (means > scale.levels[-1] + TOLERANCE)
    )
    if outside.any():
        codes = np.unique(means[outside])
        raise question(
            cells.error(outside, f"is outside the scale {scale}. Correct it, or change `scale=`."),
            [("that means no rating", coding.with_missing(codes.tolist()))]
            * (len(codes) == 1 and not codes[0] % 1),
            {},
        )
    return as_counts(means, n, scale)


def _one_row_each(catalogue: Catalogue, cells: Cells, duplicates: str) -> Catalogue:
    require_choice("way to treat duplicates", duplicates, DUPLICATES)
    if all_distinct(catalogue.items):
        return catalogue
    which, items = pd.factorize(catalogue.items)
    first = np.unique(which, return_index=True)[1]
    repeat = first[which] != np.arange(len(which))
    if duplicates == "last":
        first = len(which) - 1 - np.unique(which[::-1], return_index=True)[1]
    counts = catalogue.counts[first]
    if duplicates == "error":
        same = np.array_equal(counts[which], catalogue.counts)
        advice = (
            'The rows are identical, so keep one with `duplicates="first"`; '
            '`duplicates="sum"` would count each rating twice.'
            if same
            else 'If each row has other ratings, add them up with `duplicates="sum"`. If they are '
            'running totals, keep one with `duplicates="first"` or `duplicates="last"`. '
            "Or name the ids with `item=`."
        )
        if MEANS_ONLY in catalogue.notes and not same:
            advice += (
                " If each row counts one level of an item, set `rating=` and `frequency=` instead."
            )
        earlier = cells.row_of(int(first[which[np.argmax(repeat)]]))
        cells.refuse(
            repeat, f"is also on {f'row {earlier}' if earlier else 'another row'}. {advice}"
        )
    if duplicates == "sum":
        np.add.at(counts, which[repeat], catalogue.counts[repeat])
    verb = "Added" if duplicates == "sum" else "Left out"
    note = f"{verb} {repeat.sum():,} rows that repeat an item."
    attributes = catalogue.attributes.iloc[first].reset_index(drop=True)
    notes = (*catalogue.notes, note)
    return replace(catalogue, items=items, counts=counts, attributes=attributes, notes=notes)
