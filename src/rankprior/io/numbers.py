"""Numbers as people and spreadsheets write them."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rankprior.arrays import Flags, Floats
from rankprior.io.names import plain
from rankprior.io.table import Cells
from rankprior.io.vocabulary import SHARE_NAMES

MOST_COUNT = 1e15
PERCENT = re.compile("%|percent|pct", re.IGNORECASE)
BLANKS = frozenset({"", "na", "n/a", "nan", "null", "none", "<na>", "#n/a", "\\n", "-"})
_UP = (
    "true t up upvote like liked yes y positive good helpful recommended success \N{THUMBS UP SIGN}"
)
_DOWN = (
    "false f down downvote dislike disliked no n negative bad unhelpful failure "
    "\N{THUMBS DOWN SIGN}"
)
VOTE_WORDS = {
    **dict.fromkeys([*_UP.split(), "thumbs up", "thumbs_up"], 1.0),
    **dict.fromkeys([*_DOWN.split(), "thumbs down", "thumbs_down", "not recommended"], 0.0),
}
_SPELLINGS = {
    mark: re.compile(
        rf"[+-]?([1-9]\d{{0,2}}(([{group} ']\d{{3}})+|(,\d\d)+,\d{{3}})|\d*)"
        rf"(\{mark}\d*)?(e[+-]?\d+)?"
    )
    for mark, group in ((".", ","), (",", "."))
}


def read_ratings_column(cells: Cells) -> Floats:
    """Read ratings or means; blanks give NaN.

    No rating runs to thousands, so a point or a comma can only be the decimal mark.
    """
    numbers = _plain_numbers(cells.values)
    if numbers is None:
        point, comma = _read_both_ways(cells.values, VOTE_WORDS).values()
        numbers = np.where(np.abs(comma) < np.abs(point), comma, point)
        if not np.isin(numbers[np.isfinite(numbers)], (0, 1)).all():
            cells.refuse(_vote_words(cells.values), "is a word among numbers. Correct the cell.")
    return _checked(cells, numbers)


def without_percent(cells: Cells) -> tuple[Cells, bool]:
    """Return the cells without percent signs, and whether they or their header had any."""
    if cells.values.dtype == "str" and (signed := cells.values.str.endswith("%")).any():
        bare = cells.values.mask(signed, cells.values.str.removesuffix("%").str.rstrip())
        return replace(cells, values=bare), True
    return cells, bool(PERCENT.search(cells.name))


def holds_shares(cells: Cells) -> bool:
    """Whether a column's name or its percent signs say that it holds shares, and not counts."""
    return plain(cells.name) in SHARE_NAMES or without_percent(cells)[1]


def holds_votes(cells: Cells) -> bool:
    """Whether a column is written as true and false, up and down, or the like."""
    if pd.api.types.is_numeric_dtype(cells.values):
        return bool(pd.api.types.is_bool_dtype(cells.values))
    return bool(_vote_words(cells.values.drop_duplicates()).any())


def _vote_words(values: pd.Series) -> Flags:
    return np.asarray(values.astype("str").str.strip().str.casefold().isin(VOTE_WORDS))


def read_count_columns(columns: Sequence[Cells], hints: Sequence[Cells] = ()) -> list[Floats]:
    """Read counts; blanks give NaN.

    Whether 1.234 is about one or about a thousand is settled by the cells that can be read only
    one way, here and in `hints`, which hold means.
    """
    table = columns[0].table
    simple = [_plain_numbers(cells.values, decimals=False) for cells in columns]
    unsettled = {
        at: _read_both_ways(columns[at].values, {})
        for at, numbers in enumerate(simple)
        if numbers is None
    }
    mark = table.decimal or (_decimal_mark([*unsettled.values()], hints) if unsettled else ".")
    if mark is None and table.comma_separated:
        mark = "."
    counts = []
    for at, (cells, numbers) in enumerate(zip(columns, simple, strict=True)):
        if numbers is None:
            point, comma = unsettled[at].values()
            if mark is None:
                cells.refuse(
                    np.isfinite(point) & np.isfinite(comma) & (point != comma),
                    "could hold a decimal mark or a thousands separator. "
                    "Set `decimal=` to '.' or ','.",
                )
            numbers = unsettled[at][mark or "."]
        numbers = _checked(cells, numbers)
        cells.refuse(numbers < 0, "is negative, which a count cannot be. Correct the cell.")
        cells.refuse(numbers > MOST_COUNT, f"is above the limit of {MOST_COUNT:.0e} for a count.")
        counts.append(numbers + 0.0)
    return counts


def read_measurements(values: pd.Series) -> tuple[Floats, Flags]:
    """Read numbers whose file is no longer known, and mark those that could be read two ways.

    NaN is a blank, and infinity is unreadable.
    """
    if pd.api.types.is_numeric_dtype(values):
        return values.to_numpy(np.float64, na_value=np.nan), np.zeros(len(values), bool)
    readings = _read_both_ways(values, {})
    mark, (point, comma) = _decimal_mark([readings], ()), readings.values()
    differ = np.isfinite(point) & np.isfinite(comma) & (point != comma)
    # Where every cell has three digits after one mark, the readings differ only in their unit.
    settled = mark is not None or differ[np.isfinite(point)].all()
    return readings[mark or "."], differ & (not settled)


def _checked(cells: Cells, numbers: Floats) -> Floats:
    cells.refuse(np.isinf(numbers), "is not a finite number. Correct the cell or leave it blank.")
    return numbers


def _plain_numbers(values: pd.Series, decimals: bool = True) -> Floats | None:
    """Convert a column that needs no interpretation, at Arrow's speed."""
    if pd.api.types.is_numeric_dtype(values):
        if values.dtype == np.float32:  # 4.1 must stay 4.1, not become 4.099999904632568
            values = values.astype("str")
        return np.asarray(values.astype(np.float64))
    text = pa.array(values.astype("str"))
    try:
        numbers = pc.cast(text, pa.float64() if decimals else pa.int64())
    except pa.ArrowInvalid:
        return None
    return np.asarray(numbers.to_numpy(zero_copy_only=False), dtype=np.float64)


def fold(text: str) -> str:
    """Spell a cell's text one way, whatever its width, case and outer spaces."""
    return unicodedata.normalize("NFKC", text).strip().casefold()


def _read_both_ways(values: pd.Series, words: Mapping[str, float]) -> dict[str, Floats]:
    """Read a column under each decimal mark. NaN is a blank, and infinity is unreadable."""
    codes, spellings = pd.factorize(values.astype("str"))
    texts = [
        fold(text).replace("\N{MINUS SIGN}", "-").replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
        for text in spellings
    ]
    return {
        mark: np.array([*(words.get(text, _read(text, mark)) for text in texts), np.nan])[codes]
        for mark in _SPELLINGS
    }


def _read(text: str, mark: str) -> float:
    if text in BLANKS:
        return np.nan
    if not _SPELLINGS[mark].fullmatch(text):
        return np.inf
    try:
        return float(re.sub(rf"[^-+e\d{mark}]", "", text).replace(mark, "."))
    except ValueError:
        return np.inf


def _decimal_mark(counts: Sequence[Mapping[str, Floats]], hints: Sequence[Cells]) -> str | None:
    votes = dict.fromkeys(_SPELLINGS, 0)
    for readings in counts:
        for mark, other in (".,", ",."):
            votes[mark] += int((np.isfinite(readings[mark]) & np.isinf(readings[other])).sum())
    for mark in votes:
        # A mean's mark settles it only if the counts are then whole: 4.4 may stand beside 1.200.
        if hints and not any((read[mark][np.isfinite(read[mark])] % 1).any() for read in counts):
            for cells in hints:
                votes[mark] += int(cells.values.astype("str").str.contains(mark, regex=False).sum())
    return max(votes, key=votes.__getitem__) if any(votes.values()) else None
