"""What a ranking is ordered by, and what each rating level is worth."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rankprior.arrays import Floats, frozen
from rankprior.counts import scores
from rankprior.errors import InputError, require_choice
from rankprior.io.numbers import VOTE_WORDS
from rankprior.scale import Scale

type Utilities = Mapping[Any, float] | Sequence[float]
type Formula = Callable[[Floats, Floats], Floats]
"""Takes counts by item and level, and the levels' utilities; gives one score per item."""


def _on_votes(formula: Callable[..., Floats]) -> Callable[..., Floats]:
    return lambda counts, values, *more: formula(*scores.as_votes(counts, values), *more)


def jacobs_counts(levels: int, each: float | None) -> list[float]:
    """Return the pretend ratings of Jacobs's own examples, unless told how many per level."""
    return [10, 4] if levels == 2 and each is None else [2 if each is None else each] * levels


def _jacobs(counts: Floats, values: Floats, each: float | None = None) -> Floats:
    return scores.jacobs(counts, jacobs_counts(len(values), each), values)


CLASSIC: dict[str, Callable[..., Floats]] = {
    "raw_mean": scores.mean,
    "cumulative": scores.cumulative,
    "difference": _on_votes(scores.difference),
    "proportion": _on_votes(scores.proportion),
    "laplace": _on_votes(scores.laplace),
    "wilson": scores.wilson_stars,
    "wilson_stars": scores.wilson_stars,
    "reddit": _on_votes(scores.reddit),
    "miller": _on_votes(scores.miller),
    "miller_stars": scores.miller_stars,
    "jacobs": _jacobs,
    "bayesian_average": scores.bayesian_average,
    "steamdb": _on_votes(scores.steamdb),
}
BAYESIAN = ("mean", "lower", "quantile", "loss")
TAKE_A_VALUE = (
    "quantile loss wilson wilson_stars miller miller_stars jacobs bayesian_average".split()
)


@dataclass(frozen=True)
class Criterion:
    """The posterior mean, unless a posterior `quantile` or a `formula` is set."""

    quantile: float | None = None
    formula: Formula | None = None

    @classmethod
    def read(cls, by: str | Formula, lower_tail: float) -> "Criterion":
        """Read `NAME` or `NAME:VALUE`."""
        if callable(by):
            return cls(formula=by)
        name, _, text = str(by).strip().lower().partition(":")
        name = name.replace("-", "_")
        require_choice("ranking", name, [*BAYESIAN, *CLASSIC])
        values = [_value(name, text)] if text else []
        if name in CLASSIC:
            return cls(formula=lambda counts, levels: CLASSIC[name](counts, levels, *values))
        if name == "mean":
            return cls()
        if name == "loss":
            return cls(quantile=scores.loss_quantile(values[0] if values else 5))
        quantile = values[0] if values else lower_tail
        if not 0 < quantile < 1:
            raise InputError(f"A quantile must lie between 0 and 1; got {quantile}.")
        return cls(quantile=quantile)


def _value(name: str, text: str) -> Any:
    if name not in TAKE_A_VALUE:
        raise InputError(f"The ranking {name!r} takes no value; got {text!r}.")
    if name == "bayesian_average" and text.isalpha():
        return text
    try:
        value = float(text)
    except ValueError:
        value = np.nan
    if not 0 <= value < np.inf:
        raise InputError(f"Expected a positive number after '{name}:'; got {text!r}.")
    return value


def apply_formula(formula: Formula, counts: Floats, values: Floats) -> Floats:
    """Score every item, checking what a user's own formula returns."""
    result = np.asarray(formula(counts, values), dtype=np.float64)
    if result.shape != (len(counts),):
        raise InputError(
            f"A ranking function must take (counts, levels) and return one score for each of the "
            f"{len(counts):,} items; got shape {result.shape}."
        )
    return result


def utility_per_level(utilities: Utilities | None, scale: Scale) -> Floats:
    """Read utilities keyed by level, or listed from the lowest level up."""
    if utilities is None:
        return frozen(scale.values)
    if isinstance(utilities, Mapping | pd.Series):
        keyed = dict(sorted(by_level(utilities).items()))
        complete = np.array_equal(scale.positions(list(keyed)), np.arange(len(scale)))
        values = np.array(list(keyed.values()) if complete else [])
    else:
        values = pd.to_numeric(np.array(list(utilities), object), errors="coerce").astype(float)
    if values.shape != (len(scale),):
        raise InputError(f"Give one utility for each level of the scale {scale}; got {utilities}.")
    if not np.isfinite(values).all() or np.ptp(values) == 0:
        raise InputError(f"Utilities must be numbers and not all equal; got {utilities}.")
    return frozen(values)


def by_level(values: Mapping[Any, Any]) -> dict[float, float]:
    """Read a mapping whose keys are levels: numbers, or words such as up and down."""
    try:
        read = {
            float(VOTE_WORDS.get(str(level).strip().casefold(), level)): float(value)
            for level, value in values.items()
        }
    except (AttributeError, TypeError, ValueError):
        read = {}
    if not read or len(read) != len(values):
        raise InputError(f"Expected one number per level, as in {{1: 2, 2: 0.5}}; got {values!r}.")
    return read
