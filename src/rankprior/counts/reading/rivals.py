"""The readings that a table's contents suggest, beside those that its names do."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from rankprior.arrays import Floats
from rankprior.counts.reading.layout import SHAPE_OPTIONS, Layout, item_columns, level_in
from rankprior.io.names import candidates, plain
from rankprior.io.numbers import read_measurements
from rankprior.io.reshaping import histogram_columns, unpacked
from rankprior.io.survey import HIGHEST_MARK, MOSTLY_SINGLE, Survey
from rankprior.io.vocabulary import (
    CATALOGUE_ROLES,
    EVENT_NAMES,
    FREQUENCY_TIERS,
    MARK_WORDS,
    PER_RATING_NAMES,
    PERSON_NAMES,
    TOTAL_NAMES,
)

MOST_GUESSES = 3
HISTOGRAM_SIZES = (5, 10, 11)


class Readings:
    """Every reading of one table. `scale_known` says that a prior brings the scale."""

    def __init__(self, survey: Survey, by_name: Sequence[Layout], scale_known: bool) -> None:
        self.survey, self.by_name, self.scale_known = survey, by_name, scale_known
        self.options = survey.options
        self.has_tally = any(layout.is_tally for layout in by_name)
        found = [variant for layout in by_name for variant in self._variants(layout)]
        if not by_name and not set(SHAPE_OPTIONS) - {"labels"} & set(self.options):
            found += self._unnamed_marks(any_name=True)
        self.layouts: list[Layout] = []
        for layout in found:
            if layout not in self.layouts:
                self.layouts.append(layout)

    def level_counts(self, layout: Layout) -> Floats:
        """Return the first rows' numbers by column, or by place in a cell's histogram."""
        if len(layout.columns) > 1:
            columns = [self.survey.numbers(name) for name in layout.columns]
        else:
            cells = histogram_columns(list(map(unpacked, self.survey.rows[layout.columns[0]])))
            columns = [read_measurements(column.astype("str"))[0] for _, column in cells.items()]
        counts = np.column_stack(columns or [np.full(len(self.survey.rows), np.nan)])
        return np.where(np.isfinite(counts), counts, np.nan)

    def could_be_marks(self, layout: Layout) -> bool:
        """Whether columns called 1, 2, 3... could each be one rater's."""
        found = [level_in(name) for name in layout.columns]
        numbered = all(level and level[1] in MARK_WORDS for level in found) and sorted(
            level[0] for level in found if level
        ) == list(range(1, len(found) + 1))
        if not numbered or len(self.survey.rows) < 2 or self.in_percent(layout):
            return False
        return not self.adds_up(layout) and _like_marks(self.level_counts(layout))

    def in_percent(self, layout: Layout) -> bool:
        return len(layout.columns) > 1 and any(map(self.survey.in_percent, layout.columns))

    def adds_up(self, layout: Layout) -> bool:
        """Whether the levels add up to a column that counts ratings. `total` may add up marks."""
        names = candidates(self.rest(layout), TOTAL_NAMES - {"total"})
        sums = np.nansum(self.level_counts(layout), axis=1)
        return any(agree(self.survey.numbers(name), sums, 0.5) for name in names)

    def could_be_shares(self, layout: Layout) -> bool:
        """Whether each row adds up to 100 or to 1, loosely if a total says otherwise."""
        totals = candidates(self.rest(layout), TOTAL_NAMES)
        levels = filter(None, map(level_in, layout.columns))
        words = {word for _, around in levels for word in around.split()}
        if not totals and words & {"n", "num", "count", "cnt", "number"}:
            return False
        if self.in_percent(layout):
            return True
        counts = self.level_counts(layout)
        sums = np.nansum(counts, axis=1)
        if not sums.any() or self.adds_up(layout):
            return False
        typical = np.quantile(sums[sums > 0], [0.1, 0.9])
        if totals:
            differs = not agree(self.survey.numbers(totals[0]), sums, 0.5)
            return differs and (np.allclose(typical, 100, 0.15) or np.allclose(typical, 1, 0.05))
        fractions = np.allclose(typical, 1, 0.03) and bool((np.nan_to_num(counts) % 1).any())
        return len(sums) > 1 and (np.allclose(typical, 100, 0.03) or fractions)

    def stands_alone(self, layout: Layout) -> bool:
        """Whether a supposed log has about one row per item, and signs that it holds means."""
        assert layout.item is not None
        if self.has_tally:
            return self.ids_per_row(layout.item) > MOSTLY_SINGLE
        if self.scale_known or self.survey.table.is_remote or self.people(layout):
            return False
        if self.survey.ids_per_row(layout.item, whole=False) < 0.95 or len(self.survey.rows) < 2:
            return False
        rating = layout.roles["rating"]
        odd = len(self.survey.ratings(rating)) > 0 and not self.survey.looks_single(rating)
        return (odd or bool(self._counts(layout))) and self.survey.ids_per_row(layout.item) >= 0.95

    def ids_per_row(self, item: str) -> float:
        """Only a plausible log is worth a pass over a whole table of counts."""
        ratings = (layout.roles["rating"] for layout in self.by_name if layout.shape == "ratings")
        return self.survey.ids_per_row(item, whole=any(map(self.survey.looks_single, ratings)))

    def people(self, layout: Layout) -> list[str]:
        return candidates(self.rest(layout), PERSON_NAMES) or list(
            filter(None, [layout.roles.get("user")])
        )

    def rest(self, layout: Layout) -> list[str]:
        taken = {*layout.used, self.options.get("weight")}
        return [name for name in self.survey.table.columns if name not in taken]

    def _variants(self, layout: Layout) -> Iterator[Layout]:
        if layout.shape == "ratings":
            yield from self._logs(layout)
            return
        if layout.shape == "wide":
            yield self._wide(layout.columns, layout.roles)
            return
        yield layout
        if layout.shape != "levels" or "count" in layout.roles:
            return
        if "levels" not in self.options and self.could_be_marks(layout):
            yield self._wide(layout.columns)
        elif self.could_be_shares(layout):
            named = candidates(self.rest(layout), *CATALOGUE_ROLES["count"])
            for name in named or self._counts(layout):
                yield replace(layout, roles={"count": name}, guess=not named)

    def _logs(self, layout: Layout) -> Iterator[Layout]:
        rating = layout.roles["rating"]
        if self._holds_lists(layout):
            yield from self._lists(layout)
            return
        if layout.item is not None:
            yield from self._with_frequencies(layout)
            if "rating" not in self.options and not self.has_tally and self.stands_alone(layout):
                item = item_columns([*self.rest(layout), layout.item], "means", self.options)
                for name in self._counts(layout):
                    yield Layout("means", item[0], {"mean": rating, "count": name}, guess=True)
                yield from self._unnamed_marks(any_name=False)
        doubtful = layout.item is None or plain(layout.item) == "id" or self.has_tally
        if (
            doubtful
            and "item" not in self.options
            and (layout.item is None or self._one_each(layout.item))
        ):
            yield from (replace(layout, item=name, guess=True) for name in self._labels(layout))

    def _one_each(self, item: str) -> bool:
        return self.survey.ids_per_row(item, whole=False) == 1

    def _holds_lists(self, layout: Layout) -> bool:
        """Only a plural name, or the user's choice, is worth a look at the first rows."""
        rating = layout.roles["rating"]
        nested = self.survey.table.frame.collect_schema()[rating].is_nested()
        likely = nested or plain(rating) == "ratings" or "rating" in self.options
        return likely and self.survey.holds_several(rating)

    def _lists(self, layout: Layout) -> Iterator[Layout]:
        """A cell's list is of single ratings, unless every one is as long as a usual scale."""
        wide = self._wide((layout.roles["rating"],))
        cells = [values for cell in self.survey.rows[wide.columns[0]] if (values := unpacked(cell))]
        sizes, by_level = {len(values) for values in cells}, replace(wide, shape="levels")
        keyed = any(
            isinstance(values, dict) and all(level_in(str(key)) for key in values)
            for values in cells
        )
        even = len(sizes) == 1 and sizes <= set(HISTOGRAM_SIZES)
        if "rating" not in self.options and (keyed or even):
            yield by_level
            if keyed or not _like_marks(self.level_counts(by_level)):
                return
        yield wide

    def _with_frequencies(self, layout: Layout) -> Iterator[Layout]:
        rest = self.rest(layout)
        if "frequency" in layout.roles or "weight" in self.options or self.people(layout):
            yield layout
        elif always := candidates(rest, FREQUENCY_TIERS[0]):
            yield replace(layout, roles={**layout.roles, "frequency": always[0]})
        else:
            yield layout
            if "rating" not in self.options:
                for name in candidates(rest, *CATALOGUE_ROLES["count"]):
                    yield replace(layout, roles={**layout.roles, "frequency": name})

    def _wide(self, marks: Sequence[str], roles: dict[str, str] | None = None) -> Layout:
        """Without a column of items, the rows are raters and the marks' headers are the items."""
        roles = roles or {}
        rest = [name for name in self.survey.table.columns if name not in (*marks, *roles.values())]
        items = item_columns(rest, "wide", self.options) or rest[:1]
        by_rater = "item" not in self.options and "user" in roles
        return Layout("wide", None if by_rater else next(iter(items), None), roles, tuple(marks))

    def _unnamed_marks(self, any_name: bool) -> list[Layout]:
        marks = self.survey.marks(self.survey.table.columns, any_name)
        return [replace(self._wide(marks), guess=True)] if marks else []

    def _counts(self, layout: Layout) -> list[str]:
        """Return the columns that could be the number of ratings behind a mean or behind shares."""
        rated = np.ones(len(self.survey.rows), bool)
        if "rating" in layout.roles:
            rated = self.survey.numbers(layout.roles["rating"]) > 0
        found = [
            name
            for name in self.rest(layout)
            if self.survey.could_count(name)
            and np.mean(rated & (self.survey.numbers(name) == 0)) < 0.1
        ]
        hinted = ("count", "vote", "rating", "review", "member", "user", "total")
        return sorted(found, key=lambda name: not any(word in plain(name) for word in hinted))[
            :MOST_GUESSES
        ]

    def _labels(self, layout: Layout) -> list[str]:
        """Return the columns that could name a log's items, with people as the last resort."""
        survey, must_repeat = self.survey, layout.item is not None or self.has_tally
        tallied = {name for other in self.by_name if other.is_tally for name in other.used}
        rest = [name for name in self.rest(layout) if name not in tallied]
        found = []
        for name in rest:
            if plain(name) in PER_RATING_NAMES | PERSON_NAMES | EVENT_NAMES or survey.holds_several(
                name
            ):
                continue
            repeats = survey.rows[name].nunique() <= MOSTLY_SINGLE * survey.rows[name].count()
            # Beside counts, other numbers are more counts.
            if (repeats or not must_repeat) and not (self.has_tally and len(survey.known(name))):
                found.append(name)
        if not must_repeat:
            found += candidates(rest, PERSON_NAMES | EVENT_NAMES)
        return found[:MOST_GUESSES]


def agree(one: Floats, other: Floats, within: float) -> bool:
    """Whether two columns are nearly equal on nearly all of the rows that have both."""
    both = np.isfinite(one) & np.isfinite(other)
    return bool(both.any() and np.mean(np.abs(one[both] - other[both]) <= within) >= 0.9)


def _like_marks(values: Floats) -> bool:
    """Raters seldom give zero, and on a long scale an item's marks lie close together."""
    given = values[np.isfinite(values)]
    if not len(given) or given.max() > HIGHEST_MARK or np.mean(given == 0) >= 1 / 3:
        return False
    rows = values[np.nansum(values, axis=1) > 0]
    return bool(
        given.max() <= 10 or np.median(np.nanstd(rows, axis=1) / np.nanmean(rows, axis=1)) < 0.35
    )
