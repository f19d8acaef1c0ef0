"""Test every reading of a table against its contents. Take the one that is left, or ask."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rankprior.arrays import Floats, ratio
from rankprior.counts.reading.layout import (
    HOW_TO_NAME,
    SHAPES,
    Layout,
    layouts_by_name,
    level_in,
)
from rankprior.counts.reading.rivals import Readings, agree
from rankprior.errors import Answer, listing, question
from rankprior.io.names import candidates, only, plain
from rankprior.io.numbers import holds_shares
from rankprior.io.survey import MOSTLY_SINGLE, Survey
from rankprior.io.vocabulary import (
    FREQUENCY_TIERS,
    ITEM_TIERS,
    ROW_NUMBER_NAMES,
    SHARE_NAMES,
)

SCALES_OF_MEANS = ((0, 1), (1, 5), (0, 5), (1, 10), (0, 10), (0, 100))


def choose_layout(survey: Survey, scale_known: bool) -> Layout:
    """Return the one sound reading. The options include a prior's column of weights."""
    table, options = survey.table, survey.options
    # A column of weights must not be taken for a count beside a mean.
    columns = [name for name in table.columns if name != options.get("weight")]
    by_name = layouts_by_name(columns, options, table.name)
    if {"weight", "half_life", "as_of"} & set(options):
        by_name = [layout for layout in by_name if not layout.is_tally] or by_name
    readings = Readings(survey, by_name, scale_known)
    layouts = readings.layouts
    if len(layouts) > 1:
        possible = [one for one in layouts if not any(rule(readings, one) for rule in EXCLUSIONS)]
        # If nothing is possible, reading the first names the cell to blame.
        readings.layouts = layouts = possible or layouts[:1]
    doubts = [_doubt(readings, layout) for layout in layouts]
    sound = [layout for layout, doubt in zip(layouts, doubts, strict=True) if doubt is None]
    if len(sound) == 1:
        if sound[0].shape == "means" and not scale_known and "scale" not in options:
            mean, count = sound[0].roles.values()
            problem = (
                f"{table.name} gives a mean, {mean!r}, and a count, {count!r}, which do not reveal "
                'the scale. Declare it, as in `scale="1:5"`.'
            )
            raise question(problem, _answers(readings, sound), options)
        return sound[0]
    # What the contents suggest is likelier than what the names alone did.
    likeliest = sorted(sound or layouts, key=lambda layout: layout in by_name)
    raise question(_problem(readings, sound, doubts), _answers(readings, likeliest), options)


def _doubt(readings: Readings, layout: Layout) -> str | None:
    """Return the first doubt about a reading. One that the user spelt out has none."""
    form, options = SHAPES[layout.shape], readings.options
    given = {form.synonyms.get(name, name) for name in options}
    spelt = {*form.roles} <= given or (layout.shape == "wide" and "rating" in given)
    found = (
        check.doubt(readings, layout)
        for check in CHECKS
        if layout.shape in check.shapes and (check.even_if_spelt or not spelt)
    )
    return next(filter(None, found), None)


def _problem(readings: Readings, sound: Sequence[Layout], doubts: Sequence[str | None]) -> str:
    table = readings.survey.table
    if sound:
        return f"{table.name} can be read in more than one way."
    if not readings.by_name:
        return (
            f"{table.name}: no ratings were found among the columns {listing(table.columns)}. Name "
            f"them with {HOW_TO_NAME}. For a file without a header, set `names=` and perhaps "
            "`separator=`."
        )
    if not readings.layouts:
        only([], "item", table.name, table.columns)
    return f"{table.name}: {doubts[0]}"


def _answers(readings: Readings, layouts: Sequence[Layout]) -> Iterator[Answer]:
    """Yield each reading with all that it needs, so that following one raises no more questions."""
    for layout in layouts:
        meaning, options = layout.meaning, layout.options
        if layout.shape == "levels" and not layout.roles and readings.in_percent(layout):
            continue
        if layout.is_tally and _repeated_items(readings, layout):
            meaning, options = (
                f"{meaning}, in each item's first row",
                options | {"duplicates": "first"},
            )
        if layout.shape != "means" or readings.scale_known or "scale" in readings.options:
            yield meaning, options
        else:
            for scale, more in _scales_of_means(readings.survey, layout)[:2]:
                yield f"{meaning}, {scale}", options | more


def _scales_of_means(survey: Survey, layout: Layout) -> list[tuple[str, dict[str, Any]]]:
    means, n = (survey.numbers(name) for name in layout.roles.values())
    if "missing" in survey.options:
        means = np.where(np.isin(means, survey.ratings(layout.roles["mean"])), means, np.nan)
    means, found = means[np.isfinite(means) & (n > 0)], []
    for low, high in SCALES_OF_MEANS:
        outside = means[(means < low) | (means > high)]
        if not outside.any():
            unrated = {"missing": "0"} if len(outside) else {}
            text = f"from {low} to {high}" + " with 0 for none" * bool(unrated)
            found.append((text, {"scale": f"{low}:{high}", **unrated}))
    return found


def _summary(readings: Readings, layout: Layout) -> tuple[Floats, Floats, Sequence[float]]:
    """Return each row's number of ratings, their mean over the top, and the tops it may take."""
    if layout.shape == "levels":
        counts = np.nan_to_num(readings.level_counts(layout))
        named = [found[0] for name in layout.columns if (found := level_in(name))]
        values = named if len(named) == counts.shape[1] else np.arange(counts.shape[1]) + 1
        n, top = counts.sum(axis=1), float(max(values))
        return n, ratio(counts @ values, n * top), [top]
    up, other = (readings.survey.numbers(name) for name in layout.roles.values())
    with np.errstate(invalid="ignore"):
        n = up + other if layout.shape == "votes" else other
        return n, ratio(up, n), (1, 5, 10, 100)


def _sums_up_another(readings: Readings, layout: Layout) -> bool:
    """Whether a reading rests on the total or the mean of one that says more."""
    order = list(SHAPES)
    for other in readings.layouts:
        if other.shape not in order[: min(order.index(layout.shape), 3)] or _unreadable(
            readings, other
        ):
            continue
        if other.shape == "votes" and other.roles["up"] == layout.roles.get("successes"):
            if not _row_numbers(readings, other):
                return True
            continue
        if other.shape == "levels" and other.roles and "count" in readings.options:
            return True
        n, share, tops = _summary(readings, other)
        for role, name in layout.roles.items():
            values = readings.survey.numbers(name)
            # A cell's histogram may run from the top down, which only its mean can show.
            telling = other.shape != "trials" and (role != "count" or len(other.columns) != 1)
            if telling and name not in other.used and agree(values, n, 0.5):
                return True
            if role in ("mean", "rating") and any(agree(values / top, share, 0.06) for top in tops):
                return True
    return False


def _unreadable(readings: Readings, layout: Layout) -> bool:
    """Whether a column holds something other than what its part needs."""
    survey = readings.survey
    if layout.shape == "ratings":
        rating = layout.roles["rating"]
        return readings.has_tally and not len(survey.ratings(rating))
    if len(layout.columns) == 1:
        return not survey.holds_several(layout.columns[0])
    if any(not len(survey.known(name)) for name in layout.roles.values() if layout.is_tally):
        return True
    if layout.shape == "trials" and not holds_shares(survey.cells(layout.roles["successes"])):
        up, n = (survey.numbers(name) for name in layout.roles.values())
        return bool(np.mean(up > n) > 0.1)
    return False


def _coarser_item(readings: Readings, layout: Layout) -> bool:
    """Whether a log's item, such as `show`, only describes a rival id, such as `episode_id`."""
    if layout.shape != "ratings" or plain(str(layout.item)) not in ITEM_TIERS[3]:
        return False
    ids = readings.survey.ids_per_row
    return any(
        ids(other.item, whole=False) == ids(other.item, str(layout.item), whole=False) < 1
        for other in readings.layouts
        if other.shape == "ratings" and other.item not in (None, layout.item) and other.item
    )


def _percentages_beside_counts(readings: Readings, layout: Layout) -> bool:
    families = (other for other in readings.layouts if other.shape == "levels")
    return (
        layout.shape == "levels"
        and readings.in_percent(layout)
        and not all(map(readings.in_percent, families))
    )


def _guessed(readings: Readings, layout: Layout) -> str | None:
    if layout.guess and layout.shape == "ratings" and not readings.has_tally:
        return "No item column is certain, as an id may name a person, an order or a rating."
    return "No name settles what the columns hold." if layout.guess else None


def _repeated_items(readings: Readings, layout: Layout) -> str | None:
    has_rival = any(not other.is_tally for other in readings.layouts)
    if (
        has_rival
        and layout.item
        and "duplicates" not in readings.options
        and readings.ids_per_row(layout.item) < 1
    ):
        return f"Items in {layout.item!r} have several rows."
    return None


def _unused_rating(readings: Readings, layout: Layout) -> str | None:
    for other in readings.layouts:
        rating = other.roles.get("rating")
        if (
            other.guess
            and rating
            and rating not in layout.used
            and readings.survey.looks_single(rating)
        ):
            return f"{rating!r} looks like single ratings."
    return None


def _row_numbers(readings: Readings, layout: Layout) -> str | None:
    names = candidates(list(layout.roles.values()), ROW_NUMBER_NAMES)
    return next(
        (f"{name!r} numbers the rows." for name in names if readings.survey.numbers_rows(name)),
        None,
    )


def _no_down_votes(readings: Readings, layout: Layout) -> str | None:
    down = layout.roles["down"]
    for name in candidates(readings.rest(layout), SHARE_NAMES):
        if (
            not readings.survey.known(down).any()
            and len(np.unique(readings.survey.known(name))) > 1
        ):
            return (
                f"No item has a down vote in {down!r}, though the unused {name!r} says that some "
                "do. Work out the votes from that, or give it as `successes=` with the number of "
                "votes as `trials=`."
            )
    return None


def _marks(readings: Readings, layout: Layout) -> str | None:
    rivals = (other for other in readings.layouts if other.shape != layout.shape)
    if any(rival.columns == layout.columns for rival in rivals):
        return f"The numbers in {listing(layout.columns, 11)} could be counts or single ratings."
    return None


def _shares(readings: Readings, layout: Layout) -> str | None:
    families = (other for other in readings.layouts if other.shape == "levels")
    has_total = any("count" in family.roles and not family.guess for family in families)
    insisted = "levels" in readings.options and not has_total and not readings.in_percent(layout)
    if layout.roles or insisted or not readings.could_be_shares(layout):
        return None
    return (
        f"{listing(layout.columns, 11)} look like shares, which do not say how many ratings an "
        "item has. Name a column that does with `count=`."
    )


def _single_rows(readings: Readings, layout: Layout) -> str | None:
    if readings.stands_alone(layout):
        return (
            f"Each item has about one row, so {layout.roles['rating']!r} may be a mean or a total "
            "and not one rating. To rank means, their counts are needed."
        )
    return None


def _odd_ratings(readings: Readings, layout: Layout) -> str | None:
    rating = layout.roles["rating"]
    if (
        readings.has_tally
        and "frequency" not in layout.roles
        and not readings.survey.looks_single(rating)
    ):
        return f"{rating!r} does not look like single ratings."
    return None


def _frequency(readings: Readings, layout: Layout) -> str | None:
    """A count beside a rating is its frequency if its name allows and no rating repeats."""
    rating = layout.roles["rating"]
    if name := layout.roles.get("frequency"):
        plain_name = plain(name)
        if plain_name in FREQUENCY_TIERS[0] or "frequency" in readings.options:
            return None
        once_each = readings.survey.ids_per_row(str(layout.item), rating) == 1
        if plain_name in FREQUENCY_TIERS[1] and once_each and readings.survey.looks_single(rating):
            return None
    else:
        frequencies = (other.roles.get("frequency") for other in readings.layouts)
        name = next(filter(None, frequencies), None)
    return name and f"{name!r} may or may not say how often each rating was given."


def _numbered_ratings(readings: Readings, layout: Layout) -> str | None:
    has_rival = any(other.guess and other.shape == "ratings" for other in readings.layouts)
    if (
        has_rival
        and not layout.guess
        and readings.survey.ids_per_row(str(layout.item)) > MOSTLY_SINGLE
    ):
        return f"{layout.item!r} hardly repeats, so it may number the ratings."
    return None


@dataclass(frozen=True)
class Check:
    """A reason not to take a reading without asking."""

    shapes: tuple[str, ...]
    doubt: Callable[[Readings, Layout], str | None]
    even_if_spelt: bool = False


TALLIES = ("levels", "votes", "trials", "means")
# Among several readings, these rule one out.
EXCLUSIONS = (_unreadable, _percentages_beside_counts, _sums_up_another, _coarser_item)
# In the order in which they are tried.
CHECKS = (
    Check(("ratings",), _single_rows),
    Check(tuple(SHAPES), _guessed, even_if_spelt=True),
    Check(("levels", "wide"), _marks),
    Check(("levels",), _shares, even_if_spelt=True),
    Check(TALLIES, _repeated_items),
    Check(TALLIES, _unused_rating),
    Check(TALLIES, _row_numbers),
    Check(("votes",), _no_down_votes),
    Check(("ratings",), _numbered_ratings, even_if_spelt=True),
    Check(("ratings",), _frequency),
    Check(("ratings",), _odd_ratings),
)
