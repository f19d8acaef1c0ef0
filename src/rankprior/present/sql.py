"""A prior as one SQL expression: the damped mean that is nearest to it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from sqlglot import Dialects, exp

from rankprior.arrays import Floats
from rankprior.catalogue.prior import Prior
from rankprior.catalogue.result import PriorLike, as_prior
from rankprior.catalogue.simulation import true_shares
from rankprior.counts.catalogue import Catalogue, totals
from rankprior.errors import InputError, require_choice
from rankprior.io.options import split_list
from rankprior.ranking.criteria import Utilities, utility_per_level

ALIASES = {"postgresql": "postgres", "sqlserver": "tsql", "mssql": "tsql"}
# Languages that SQLGlot only reads.
NOT_WRITTEN = {"", "prql", "dax"}
TRIAL_ITEMS, MOST_TRIAL_RATINGS = 20_000, 1000


@dataclass(frozen=True)
class SqlScore:
    """A scoring expression, its damped mean, and its distance from the exact score.

    The distances are over 20,000 items drawn from the prior, with 0 to 1,000 ratings.
    """

    sql: str
    strength: float
    centre: float
    typical_error: float
    largest_error: float

    def __str__(self) -> str:
        return self.sql

    @property
    def description(self) -> str:
        return (
            f"The expression adds {self.strength:.4g} ratings at {self.centre:.4g}. On "
            f"{TRIAL_ITEMS:,} items drawn from the prior, it misses the exact score by "
            f"{self.typical_error:.2g} (root mean square) and by at most {self.largest_error:.2g}."
        )


def export_sql(
    prior: PriorLike,
    to: str,
    utilities: Utilities | None = None,
    *,
    levels: str | Sequence[str] | None = None,
    up: str | None = None,
    down: str | None = None,
    mean: str | None = None,
    count: str | None = None,
    rating: str | None = None,
) -> SqlScore:
    """Write a score for a database. It computes in floating point, and takes NULL as no ratings.

    Parameters
    ----------
    prior
        A prior without groups, a fit, or the path or name of either.
    to
        `"postgres"`, `"duckdb"`, `"sqlite"`, `"spark"`, or another dialect of SQLGlot.
    utilities
        What each level is worth. They need a count per level.
    levels, up, down
        The columns of counts, lowest level first. By default `down` and `up`, or `n1`, `n2`...
    mean, count
        The columns of a table with only those.
    rating
        The column of single ratings, for an aggregate to use with `GROUP BY`.

    Returns
    -------
    SqlScore
        The expression as `.sql`; the `strength` and `centre` of its damped mean; and its
        `typical_error` and `largest_error` against the exact score.

    Examples
    --------
    >>> import rankprior as rp
    >>> score = rp.export_sql(rp.Prior.from_counts({"up": 3, "down": 1}), "postgres")
    >>> score.strength, score.centre, score.largest_error
    (4.0, 0.75, 0.0)
    """
    model, dialect = as_prior(prior), ALIASES.get(to.lower(), to.lower())
    require_choice("dialect", dialect, {each.value for each in Dialects} - NOT_WRITTEN)
    if model.grouping:
        raise InputError(
            "A prior with groups is not one damped mean. Fit one without, or load the ranking "
            "into the database."
        )
    if sum(map(bool, (levels, up or down, mean or count, rating))) > 1 or bool(mean) != bool(count):
        raise InputError(
            "Name the columns in one way: `levels=`; `up=` and `down=`; `mean=` "
            "and `count=`; or `rating=`."
        )
    worth = utility_per_level(utilities, model.scale)
    if mean or rating:
        if utilities is not None:
            raise InputError("Utilities need a count per level.")
        total, n = _from_ratings(rating) if rating else _from_mean(str(mean), str(count))
    else:
        votes = model.scale.is_votes or up or down
        names = (
            [down or "down", up or "up"]
            if votes
            else [f"n{level:g}" for level in model.scale.levels]
        )
        total, n = _from_counts(split_list(levels or names), worth)
    strength, centre, misses = _nearest_damped_mean(model, worth)
    score = exp.Div(
        this=exp.paren(total + strength * centre), expression=exp.paren(n + strength), typed=True
    )
    errors = float(np.sqrt(np.mean(misses**2))), float(np.abs(misses).max())
    return SqlScore(score.sql(dialect), strength, centre, *errors)


def _number(name: str) -> Any:
    return exp.cast(exp.column(name, quoted=True), "double")


def _or_zero(value: Any) -> Any:
    return exp.func("coalesce", value, 0)


def _from_counts(names: list[str], worth: Floats) -> tuple[Any, Any]:
    if len(names) != len(worth):
        raise InputError(
            f"The prior has {len(worth)} levels, so name as many columns; got {names}."
        )
    counts = [_or_zero(_number(name)) for name in names]
    terms = [
        each if value == 1 else each * value
        for each, value in zip(counts, worth.tolist(), strict=True)
        if value
    ]
    return _sum(terms), _sum(counts)


def _sum(terms: list[Any]) -> Any:
    return reduce(
        lambda left, right: exp.Add(this=left, expression=right.copy()), terms[1:], terms[0].copy()
    )


def _from_mean(mean: str, count: str) -> tuple[Any, Any]:
    # A count beside a NULL mean says nothing, and the product is NULL just then.
    return _or_zero(_number(mean) * _number(count)), _or_zero(_number(mean) * 0 + _number(count))


def _from_ratings(rating: str) -> tuple[Any, Any]:
    return _or_zero(exp.func("sum", _number(rating))), exp.cast(
        exp.func("count", exp.column(rating, quoted=True)), "double"
    )


def _nearest_damped_mean(prior: Prior, worth: Floats) -> tuple[float, float, Floats]:
    """Return a strength, a centre, and the misses on items drawn from the prior."""
    rng = np.random.default_rng(0)
    n = np.exp(rng.uniform(0, np.log(MOST_TRIAL_RATINGS + 2), TRIAL_ITEMS)).astype(np.int64) - 1
    counts = rng.multinomial(n, true_shares(prior, TRIAL_ITEMS, rng)).astype(float)
    rows, which = Catalogue.bare(counts, prior.scale).distinct
    exact = prior.expected(rows, worth)[which]

    def misses(log_strength: float, centre: float) -> Floats:
        strength = np.exp(log_strength)
        return (counts @ worth + strength * centre) / (totals(counts) + strength) - exact

    best = np.array([np.log(prior.strength), prior.shares @ worth])
    if prior.pseudo_counts[..., 0].size > 1:
        from scipy.optimize import least_squares

        best = least_squares(lambda x: misses(*x), best).x
    return float(f"{np.exp(best[0]):.12g}"), float(f"{best[1]:.12g}"), misses(*best).round(12)
