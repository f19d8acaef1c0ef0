"""Read pairs, and the choices made between them."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import pandas as pd

from rankprior.arrays import Floats, Ints
from rankprior.choice.options import DISPLAYS, ChoiceColumns, PairOptions
from rankprior.choice.pairs import Choices, Pairs, above_each_level
from rankprior.counts.catalogue import place_levels
from rankprior.counts.reading.layout import level_families
from rankprior.errors import InputError, listing, require_choice
from rankprior.io.names import candidates, chosen_column, only, vocabulary
from rankprior.io.numbers import read_count_columns, read_ratings_column
from rankprior.io.options import given_options
from rankprior.io.other_columns import other_columns
from rankprior.io.reshaping import without_totals
from rankprior.io.sources import Source, open_table
from rankprior.io.table import Cells, Table, collect_rows
from rankprior.io.vocabulary import CATALOGUE_ROLES, USER_NAMES
from rankprior.scale import VOTES, Scale, declared_scale

FIVE_STARS = Scale.spanning(1, 5, 1)
SIDES = {
    **dict.fromkeys(["a", "left", "first"], 1.0),
    **dict.fromkeys(["b", "right", "second"], 0.0),
}
SIDE_NAME = re.compile(r"(.+?)[\W_]+([ab])\W*|([ab])[\W_]+(.+)|(.+)([ab])", re.IGNORECASE)


@dataclass(frozen=True)
class _Shown:
    """For each thing shown about an option, such as `up` or a level, its columns for A and B."""

    roles: dict[str | float, tuple[str, str]]

    @classmethod
    def find(cls, columns: Sequence[str]) -> "_Shown | None":
        stems: dict[str, dict[str, str]] = {}
        for column in columns:
            if match := SIDE_NAME.fullmatch(column):
                stem, side = (match[1] or match[4] or match[5]), (match[2] or match[3] or match[6])
                stems.setdefault(stem.casefold(), {})[side.lower()] = column
        both = {stem: (sides["a"], sides["b"]) for stem, sides in stems.items() if len(sides) == 2}
        for family in level_families(list(both))[:1]:
            return cls(
                {
                    level: both[stem]
                    for level, stem in sorted(zip(family.values(), family, strict=True))
                }
            )
        for roles in (("up", "down"), ("mean", "count")):
            found = [candidates(list(both), *CATALOGUE_ROLES[role]) for role in roles]
            if all(len(names) == 1 for names in found):
                return cls({role: both[names[0]] for role, names in zip(roles, found, strict=True)})
        return None


def has_pairs(columns: Sequence[str]) -> bool:
    return _Shown.find(columns) is not None


def read_pairs(
    source: Source, options: PairOptions, scale: Scale | None = None
) -> tuple[pd.DataFrame, Pairs]:
    """Return a table as it was given, and its pairs. `scale` is assumed for mean ratings."""
    with _opened(source, options, scale) as (_, table, pairs):
        return table, pairs


def read_choices(source: Source, options: PairOptions, scale: Scale | None = None) -> Choices:
    """Read single choices, with or without a person, or totals per pair."""
    with _opened(source, options, scale) as (find, table, pairs):
        if not len(pairs):
            raise InputError("There are no choices to learn from.")
        chosen = find("chosen", vocabulary("chosen choice picked"))
        totals = find("n_chose_a", vocabulary("nchosea chosea")), find("n_people", {"npeople"})
        if chosen is not None:
            picks = (
                chosen.values.astype("str").str.strip().str.casefold().map(SIDES).to_numpy(float)
            )
            chosen.refuse(
                np.isnan(picks), "is neither a nor b. Correct the cell or remove the row."
            )
            people = np.ones(len(picks))
        elif totals[0] is not None and totals[1] is not None:
            picks, people = _counts([totals[0], totals[1]])
            totals[0].refuse(
                picks > people, "is more than the row's number of people. Correct one."
            )
        else:
            raise InputError(
                f"No choices were found among the columns {listing(table.columns)}. Give 'chosen', "
                "holding a or b (or set `chosen=`); or 'n_chose_a' and 'n_people'."
            )
        who = find("person", USER_NAMES)
        person, ids = (None, None) if who is None else pd.factorize(who.ids("person"), sort=True)
        return Choices(table, pairs, picks, people, person, ids)


@contextmanager
def _opened(
    source: Source, options: PairOptions, scale: Scale | None
) -> Iterator[tuple[Callable[..., Cells | None], pd.DataFrame, Pairs]]:
    options = given_options(options, PairOptions)
    with open_table(source, has_pairs, options) as table:
        shown = _Shown.find(table.columns)
        if shown is None:
            raise InputError(
                f"{table.name}: no pairs were found among the columns {listing(table.columns)}. "
                "Give up_a, down_a, up_b and down_b; or rating_a, count_a, rating_b and count_b; "
                "or a count per level, such as n1_a to n5_a and n1_b to n5_b."
            )
        counted = [name for role, names in shown.roles.items() if role != "mean" for name in names]
        rows = without_totals(collect_rows(table), counted, None)

        def find(role: str, usual: Collection[str]) -> Cells | None:
            is_option = role in ChoiceColumns.__annotations__
            wanted = options.get(role) if is_option else None
            found = candidates(table.columns, usual)
            if wanted is not None:
                found = [chosen_column(table.columns, wanted, role, table.name)]
            if len(found) > 1 and not is_option:
                raise InputError(
                    f"{table.name}: {listing(found)} could each be the {role} column. Keep one."
                )
            return (
                Cells.of(table, rows, only(found, role, table.name, table.columns))
                if found
                else None
            )

        display = _displays(find("display", {"display"}), options, len(rows))
        if "scale" in options:
            scale = declared_scale(options["scale"])
        pairs, numbers = _pairs(table, rows, shown, display, scale)
        given = other_columns(table, rows, set())
        yield find, given.assign(**numbers) if table.text_only else given, pairs


def _displays(cells: Cells | None, options: PairOptions, size: int) -> Ints:
    if "display" in options:
        require_choice("display", options["display"], DISPLAYS)
    chosen = DISPLAYS.index(options["display"]) if "display" in options else -1
    if cells is None:
        return np.full(size, chosen)
    stated = pd.Index(DISPLAYS).get_indexer(cells.values.astype("str").str.strip().str.casefold())
    cells.refuse(stated < 0, f"is no display. Write one of {listing(DISPLAYS)}.")
    cells.refuse(
        (stated != chosen) & (chosen >= 0), "differs from `display=`. Drop one of the two."
    )
    return stated


def _counts(columns: Sequence[Cells], hints: Sequence[Cells] = ()) -> Floats:
    counts = read_count_columns(columns, hints)
    for cells, values in zip(columns, counts, strict=True):
        cells.refuse(np.isnan(values), "is no count. Write 0 for none.")
    return np.array(counts)


def _pairs(
    table: Table, rows: pd.DataFrame, shown: _Shown, display: Ints, scale: Scale | None
) -> tuple[Pairs, dict[str, Floats]]:
    """Return the pairs, and the numbers read from each of their columns."""
    cells = {
        role: [Cells.of(table, rows, name) for name in names] for role, names in shown.roles.items()
    }
    means = cells.pop("mean", [])
    columns = [each for sides in cells.values() for each in sides]
    values = _counts(columns, means)
    numbers = {each.name: counts for each, counts in zip(columns, values, strict=True)}
    counts = values.reshape(len(cells), 2, len(rows))
    if "up" in cells:
        return Pairs(counts[0], counts.sum(axis=0), display, VOTES), numbers
    if not means:
        written = Scale(tuple(map(float, cells)))
        scale = written if scale is None or scale.is_votes else scale
        histograms = np.array(
            [place_levels(side.T, written, scale, table.name).T for side in counts.swapaxes(0, 1)]
        )
        above = above_each_level(histograms)
        up = np.diff(scale.places) @ above
        return Pairs(up, counts.sum(axis=0), display, scale, above), numbers
    scale = scale or FIVE_STARS
    places = []
    for each, n in zip(means, counts[0], strict=True):
        numbers[each.name] = read_ratings_column(each)
        place = (numbers[each.name] - scale.levels[0]) / np.ptp(scale.values)
        each.refuse(
            (n > 0) & ~((place >= 0) & (place <= 1)),
            f"is not a mean rating on the scale {scale}. Correct it, or set `scale=`.",
        )
        places.append(np.where(n > 0, place, 0))
    return Pairs(np.array(places) * counts[0], counts[0], display, scale), numbers
