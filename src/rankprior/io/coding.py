"""How a column writes its ratings: as numbers or words, with which codes, and on which scale."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from rankprior.arrays import Flags, Floats, Ints
from rankprior.errors import Answer, InputError, listing, question
from rankprior.io.numbers import (
    BLANKS,
    VOTE_WORDS,
    fold,
    holds_votes,
    read_measurements,
    read_ratings_column,
    without_percent,
)
from rankprior.io.options import split_list
from rankprior.io.table import Cells, Table
from rankprior.io.vocabulary import WORD_SCALES
from rankprior.scale import MAX_LEVELS, TOLERANCE, VOTES, Scale, ScaleLike, declared_scale

MOST_WORDS = 15

# Enough ratings that an unused end of a usual scale probably does not exist.
SETTLED_RATINGS = 200
USUAL_SCALES = (
    (0, 1, 1),
    (-1, 1, 2),
    (-1, 1, 1),
    (1, 5, 1),
    (-2, 2, 1),
    (0, 5, 1),
    (0.5, 5, 0.5),
    (0, 5, 0.5),
    (1, 10, 1),
    (0, 10, 1),
    (0, 100, 1),
)
SHORT_SCALE = 11
# Ratings with more distinct values than this off a scale are continuous, and not mistyped.
MANY_VALUES = 20
# Continuous ratings are rounded to about this many steps, and any rating is on a scale this fine.
ROUNDED_STEPS, FINE_STEPS = 100, 40
# Fewer ratings than this make no pile, and show no gap.
ENOUGH = 20


@dataclass(frozen=True)
class Coding:
    """The options that give a rating's cell its meaning. `given` has all of the user's options."""

    given: Mapping[str, Any]
    missing: tuple[str, ...]
    labels: tuple[str, ...]

    @classmethod
    def of(cls, table: Table, column: str, options: Mapping[str, Any]) -> "Coding":
        codes = options.get("missing", ())
        missing = tuple(map(fold, split_list(str(codes) if np.isscalar(codes) else codes)))
        words = split_list(options.get("labels", ())) or _categories(table, column)
        labels = tuple(word for word in map(fold, words) if word not in missing)
        if words and not len(set(labels)) == len(labels) > 1:
            raise InputError(f"`labels=` needs two or more different words; got {listing(words)}.")
        return cls(options, missing, labels)

    @property
    def declared(self) -> ScaleLike | None:
        """The scale that the user set, or that of the labels."""
        return self.given.get("scale") or (f"1:{len(self.labels)}" if self.labels else None)

    def holds_votes(self, cells: Cells) -> bool:
        return not self.labels and holds_votes(self._without_codes(cells))

    def read(self, cells: Cells) -> Floats:
        """Read ratings or means. Blanks and missing codes give NaN."""
        cells = self._without_codes(cells)
        if self.labels:
            words = _folded(cells.values)
            places = pd.Index(self.labels).get_indexer(words)
            cells.refuse(
                (places < 0) & ~words.fillna("").isin(BLANKS).to_numpy(),
                f"is none of the labels {listing(self.labels)}. Add it to `labels=` or `missing=`.",
            )
            return np.append(self._label_scale().values, np.nan)[places]
        try:
            numbers = read_ratings_column(without_percent(cells)[0])
        except InputError as error:
            raise self._ask_for_labels(cells, error) from None
        if not self.missing:
            return numbers
        return np.where(
            np.isin(numbers, read_measurements(pd.Series(self.missing))[0]), np.nan, numbers
        )

    def with_missing(self, codes: Sequence[float]) -> dict[str, list[str]]:
        """Return the option that adds these codes."""
        return {"missing": [*self.missing, *(f"{code:g}" for code in codes)]}

    def _without_codes(self, cells: Cells) -> Cells:
        if not self.missing or pd.api.types.is_numeric_dtype(cells.values):
            return cells
        text = cells.values.astype("str")
        return replace(cells, values=text.mask(_folded(text).isin(self.missing)))

    def _label_scale(self) -> Scale:
        scale = declared_scale(self.declared or "")
        if len(scale) != len(self.labels):
            raise InputError(f"The scale {scale} needs {len(scale)} `labels=`, lowest first.")
        return scale

    def _ask_for_labels(self, cells: Cells, error: InputError) -> InputError:
        """Turn the complaint about one cell into advice, if the whole column is words."""
        text = cells.values.astype("str").dropna().drop_duplicates()
        words = dict(zip(_folded(text), text.str.strip(), strict=True))
        words = {folded: written for folded, written in words.items() if folded not in BLANKS}
        numbers = np.isfinite(read_measurements(pd.Series(list(words), dtype="str"))[0])
        if numbers.any() or len(words) > MOST_WORDS:
            return error
        scales = (levels.split(",") for levels in WORD_SCALES)
        known = max(scales, key=lambda levels: len({*levels} & {*words}))
        ordered = [words[word] for word in known if word in words]
        problem = (
            f"{cells.table.name}, column {cells.name!r} holds the words {listing(words.values())}. "
            "List every level with `labels=`, lowest first, and words for none with `missing=`."
        )
        answers = [("no level went unused", {"labels": ordered})] * (len(ordered) == len(words) > 1)
        return question(problem, answers, self.given)


def _categories(table: Table, column: str) -> list[str]:
    """Return the words of an ordered categorical. DuckDB's enums need not be in a chosen order."""
    kind = table.frame.collect_schema()[column]
    if not isinstance(kind, nw.Enum) or table.frame.implementation.is_duckdb():
        return []
    words = _folded(pd.Series(kind.categories))
    has_meaning = np.isfinite(read_measurements(words)[0]) | words.isin(VOTE_WORDS)
    return [] if has_meaning.all() else list(words)


def _folded(values: pd.Series) -> pd.Series:
    which, words = pd.factorize(values.astype("str"))
    return pd.Series(
        pd.array(list(map(fold, words)), "str").take(which, allow_fill=True), values.index
    )


def infer_scale(ratings: Floats, frequency: Floats) -> Scale:
    """Choose the scale for these distinct ratings: the smallest usual one that holds them all.

    Plenty of ratings that fill a shorter scale from its start, such as 1 to 7, get that scale.
    """
    usual = usual_scale(ratings)
    low, high = ratings.min(), ratings.max()
    if low == high:
        return usual or Scale.spanning(min(low, 0), max(high, 0), abs(low))
    millionths = np.round((ratings - low) / TOLERANCE).clip(max=2**62).astype(np.int64)
    step = max(int(np.gcd.reduce(millionths)), 1) * TOLERANCE
    if (high - low) / step >= MAX_LEVELS - 0.5 or not _fits(low, high, step):
        return _fine_scale(low, high)
    filled = len(ratings) == round((high - low) / step) + 1
    from_start = low in (0, 1, -high) or abs(low - step) < TOLERANCE
    settled = filled and from_start and len(ratings) > 2 and frequency.sum() >= SETTLED_RATINGS
    if usual is None or settled or (len(usual) > SHORT_SCALE and high <= 20):
        return Scale.spanning(low, high, step)
    return usual


def usual_scale(ratings: Floats) -> Scale | None:
    scales = (Scale.spanning(*span) for span in USUAL_SCALES)
    return next((scale for scale in scales if (scale.positions(ratings) >= 0).all()), None)


def _fits(low: float, high: float, step: float) -> bool:
    return abs((high - low) / step - round((high - low) / step)) < TOLERANCE


def _fine_scale(low: float, high: float) -> Scale:
    """Return round steps that cover a range."""
    least = (high - low) / ROUNDED_STEPS * (1 - TOLERANCE)
    step = min(
        size for size in np.array([1, 2, 5, 10]) * 10 ** np.floor(np.log10(least)) if size >= least
    )
    ends = np.floor(low / step + TOLERANCE), np.ceil(high / step - TOLERANCE)
    return Scale.spanning(ends[0] * step, ends[1] * step, step)


def settle_scale(
    cells: Cells, ratings: Floats, frequency: Floats, coding: Coding, saved: Scale | None = None
) -> tuple[Scale, Ints, list[str]]:
    """Return a column's scale, each rating's position on it or -1 if blank, and any note."""
    rated = ~np.isnan(ratings)
    which, distinct = pd.factorize(ratings[rated], sort=True)
    if coding.declared is not None:
        scale = declared_scale(coding.declared, ratings)
    elif saved is not None:
        scale = saved
    elif not rated.any():
        raise InputError(f"{cells.table.name} holds no ratings in the column {cells.name!r}.")
    else:
        uses = np.bincount(which, frequency[rated]).astype(np.float64)
        scale = _inferred(cells, ratings, distinct, uses, coding)
    if coding.holds_votes(cells):
        cells.refuse(rated & (len(scale) > 2), f"is a vote, which does not fit the scale {scale}.")
        return scale, VOTES.positions(ratings), []
    signed = scale.is_votes and not (ratings == 0).any()  # -1 and +1 under a prior for votes
    positions = scale.positions(np.where(signed & (ratings == -1), 0, ratings))
    between = (positions < 0) & (ratings > scale.levels[0]) & (ratings < scale.levels[-1])
    continuous = coding.declared is not None and len(np.unique(ratings[between])) > MANY_VALUES
    notes = []
    if between.any() and (continuous or len(scale) >= FINE_STEPS):
        if continuous and not _has_step(coding.declared) and len(scale) < FINE_STEPS:
            scale = _fine_scale(scale.levels[0], scale.levels[-1])
        inside = between | (positions >= 0)
        nearest = np.searchsorted((scale.values[1:] + scale.values[:-1]) / 2, ratings)
        moved = frequency[inside & (scale.positions(ratings) < 0)].sum()
        positions = np.where(inside, nearest, -1)
        notes += [f"Rounded {moved:,.0f} ratings to the scale {scale}."] * bool(moved)
    cells.refuse(
        rated & (positions < 0),
        f"is not on the scale {scale}. Correct it, change `scale=`, or list it with `missing=`.",
    )
    return scale, positions, notes


def _has_step(declared: object) -> bool:
    return len(declared.split(":") if isinstance(declared, str) else declared) > 2  # type: ignore[arg-type]


def _inferred(
    cells: Cells, ratings: Floats, distinct: Floats, uses: Floats, coding: Coding
) -> Scale:
    """Infer a scale, unless some ratings may be codes or a pile suggests another top."""
    scale = infer_scale(distinct, uses)
    for suspects, doubt in SUSPECTS:
        if len(distinct) > 1 and (codes := suspects(distinct, uses)).any():
            refusal = cells.error(np.isin(ratings, distinct[codes]), doubt)
            answers: list[Answer] = [
                ("that means no rating", coding.with_missing(distinct[codes].tolist())),
                ("it is a rating", {"scale": scale.as_option}),
            ]
            others = {name: value for name, value in coding.given.items() if name != "missing"}
            raise question(refusal, answers, others)
    piled = uses[-1] >= max(ENOUGH, uses.sum() / 4) and len(distinct) > 2
    if piled and distinct[-1] < scale.levels[-1] and len(scale) <= SHORT_SCALE:
        shorter = Scale(scale.levels[: int(scale.positions(distinct[-1])) + 1])
        if uses.sum() >= SETTLED_RATINGS:
            return shorter
        raise question(
            f"{cells.table.name}, column {cells.name!r}: the ratings pile up at {distinct[-1]:g} "
            "with none above, which leaves the top of the scale in doubt.",
            [(f"the scale is {each}", {"scale": each.as_option}) for each in (shorter, scale)],
            coding.given,
        )
    return scale


def _strays(ratings: Floats, uses: Floats) -> Flags:
    """Mark rare values that alone would stretch a short scale, as 55 or -1 would among 1 to 5."""
    above_five = ratings > 5
    if 0 < uses[above_five].sum() <= 0.005 * uses.sum() and ratings.min() >= 0:
        return above_five
    usual = usual_scale(ratings)
    evenly_spaced = len(ratings) > 2 and np.ptp(np.diff(ratings)) < TOLERANCE
    rare = max(0.02 * uses.sum(), 1 if uses.sum() >= 8 else 0)
    if not evenly_spaced and (usual is None or len(usual) > SHORT_SCALE):
        for span in USUAL_SCALES[:-1]:
            outside: Flags = Scale.spanning(*span).positions(ratings) < 0
            if uses[outside].sum() <= rare:
                return outside
    return np.zeros(len(ratings), dtype=bool)


def far_values(ratings: Floats, uses: Floats) -> Flags:
    """Mark up to three whole numbers that stand apart, as -1, 9 or 99 do beside 1 to 5."""
    negative = ratings < 0
    # Below zero, only a scale that is about as long as above it is a scale.
    codes: Flags = negative & (negative.sum() <= 2) & ((ratings > 0).sum() >= 3 * negative.sum())
    codes &= ratings.min() != -ratings.max()
    kept = ratings[~codes]
    for size in (3, 2, 1):
        rest = kept[:-size]
        if len(rest) >= 3 and uses[np.isin(ratings, rest)].sum() >= ENOUGH / 2:
            gap, step = kept[-size] - rest[-1], np.median(np.diff(rest))
            nines = set(f"{kept[-1]:g}") == {"9"} and uses.sum() >= ENOUGH
            far = gap > np.ptp(rest) + 2 * step and kept[-1] > 10
            if far or (nines and rest[-1] <= 5 and gap > 2 * step + 0.5):
                codes |= ratings > rest[-1]
                break
    return codes & (ratings[codes] % 1 == 0).all()


def _unrated_zeros(ratings: Floats, uses: Floats) -> Flags:
    """Mark a heap at zero that stands alone below the mostly high ratings of a short scale."""
    top = ratings[-1]
    lowish, high = (
        uses[band].sum() for band in ((ratings > 0) & (ratings < 0.3 * top), ratings > top / 2)
    )
    heaped = ratings[0] == 0 and uses[0] >= max(5, 3 * lowish, 0.05 * uses.sum())
    return (ratings == 0) & (
        heaped and 4 <= top <= 10 and len(ratings) > 3 and 2 * high >= uses[1:].sum()
    )


SUSPECTS = (
    (far_values, "is off the scale of the other ratings."),
    (_strays, "is off the scale of nearly all other ratings."),
    (_unrated_zeros, "is far more common than the ratings just above it, so it may mean unrated."),
)
