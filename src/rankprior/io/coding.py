"""How a column writes its ratings: as numbers or words, and with which codes for none."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from rankprior.arrays import Floats
from rankprior.errors import InputError, listing
from rankprior.io.cells import Cells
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
from rankprior.io.questions import question
from rankprior.io.table import Table
from rankprior.io.vocabulary import WORD_SCALES
from rankprior.scale import Scale, ScaleLike, declared_scale

MOST_WORDS = 15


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
            raise InputError(f"--labels needs two or more different words; got {listing(words)}.")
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
                f"is none of the labels {listing(self.labels)}. Add it to --labels or --missing.",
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
            raise InputError(f"The scale {scale} needs {len(scale)} --labels, lowest first.")
        return scale

    def _ask_for_labels(self, cells: Cells, error: InputError) -> InputError:
        """Turn the complaint about one cell into advice, if the whole column is words."""
        text = cells.values.astype("str").dropna().drop_duplicates()
        words = dict(zip(_folded(text), text.str.strip(), strict=True))
        words = {folded: own for folded, own in words.items() if folded not in BLANKS}
        numbers = np.isfinite(read_measurements(pd.Series(list(words), dtype="str"))[0])
        if numbers.any() or len(words) > MOST_WORDS:
            return error
        known = max((own.split(",") for own in WORD_SCALES), key=lambda own: len({*own} & {*words}))
        ordered = [words[word] for word in known if word in words]
        problem = (
            f"{cells.table.name}, column {cells.name!r} holds the words {listing(words.values())}. "
            "List every level with --labels, lowest first, and words for none with --missing."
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
