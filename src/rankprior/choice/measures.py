"""What Talton et al. (2019) measure, for any table of choices."""

from collections.abc import Callable
from dataclasses import replace
from itertools import combinations
from typing import Any, Unpack

import numpy as np
import pandas as pd
from scipy.special import ndtr

from rankprior.arrays import Floats, Ints, ratio
from rankprior.choice.design import count_bin, share_bin
from rankprior.choice.options import DISPLAYS, PairOptions
from rankprior.choice.pairs import Choices, Pairs
from rankprior.choice.preference import RULE_SCORES
from rankprior.choice.reading import read_choices, read_pairs
from rankprior.errors import InputError, listing, require_choice
from rankprior.io.names import chosen_column
from rankprior.io.sources import Source
from rankprior.signatures import with_options

type Score = str | Callable[[Floats, Floats], Floats]

OPTION_COLUMNS = ["share_a", "n_a", "share_b", "n_b"]


@with_options
def categories(pairs: Source, **options: Unpack[PairOptions]) -> Ints:
    """Tell the paper's four kinds of pair apart.

    Parameters
    ----------
    pairs
        A path or a data frame of pairs, as for `choose`.
    **options
        Those of `fit_choice` for reading.

    Returns
    -------
    numpy.ndarray
        Each row's category. 1: the same count. 2: the same share. 3: one option has the higher
        share and count. 4: one has the higher share and the lower count. 0: the options are alike,
        or one has no ratings.
    """
    return category_of(read_pairs(pairs, options)[1])


def category_of(pairs: Pairs) -> Ints:
    share, count = _signs(pairs)
    kinds = [(pairs.n == 0).any(axis=0) | ((share == 0) & (count == 0)), count == 0, share == 0]
    return np.select([*kinds, share == count], [0, 1, 2, 3], 4)


def favoured_side(pairs: Pairs) -> Floats:
    """Return 1 where A has the higher share, or at equal shares the higher count, and else -1."""
    share, count = _signs(pairs)
    return np.where(share != 0, share, count)


def scored_side(pairs: Pairs, score: Score) -> Floats:
    """Return 1 where a score prefers A, -1 where it prefers B, and 0 on a tie."""
    if isinstance(score, str):
        require_choice("score", score, RULE_SCORES)
        score = RULE_SCORES[score]
    a, b = (score(up, np.maximum(n - up, 0)) for up, n in zip(pairs.up, pairs.n, strict=True))
    return np.sign(np.round(a - b, 12))


def _signs(pairs: Pairs) -> tuple[Floats, Floats]:
    return np.sign((pairs.share[0] - pairs.share[1]).round(12)), np.sign(pairs.n[0] - pairs.n[1])


@with_options
def reliability(choices: Source, **options: Unpack[PairOptions]) -> pd.DataFrame:
    """Measure inter-rater reliability, |n_A - n_B| / n, for each pair and display.

    A pair shown both ways round counts as one, with A as the higher share or count.

    Parameters
    ----------
    choices
        A path or a data frame of choices, as for `fit_choice`.
    **options
        Those of `fit_choice` for reading.

    Returns
    -------
    pandas.DataFrame
        `share_a`, `n_a`, `share_b`, `n_b`, `display`, `category`, `n_chose_a`, `n_people` and
        `reliability`.

    Examples
    --------
    >>> import rankprior as rp
    >>> import pandas as pd
    >>> pair = {"up_a": 9, "down_a": 1, "up_b": 80, "down_b": 20, "n_chose_a": 3, "n_people": 10}
    >>> rp.study.reliability(pd.DataFrame([pair]))[["category", "reliability"]]
       category  reliability
    0         4          0.4
    """
    return by_pair(read_choices(choices, options))[0]


def by_pair(choices: Choices) -> tuple[pd.DataFrame, Pairs, Ints]:
    """Return the table of `reliability`, its pairs, and the pair of each of the choices."""
    shown, swap = choices.pairs, favoured_side(choices.pairs) < 0
    up, n = (np.where(swap, values[::-1], values) for values in (shown.up, shown.n))
    pairs, which = replace(shown, up=up, n=n, above=None).distinct()
    picks = np.where(swap, choices.people - choices.chose_a, choices.chose_a)
    chose_a, people = np.bincount(which, picks), np.bincount(which, choices.people)
    table = pd.DataFrame(
        np.c_[pairs.share[0], pairs.n[0], pairs.share[1], pairs.n[1]], columns=OPTION_COLUMNS
    )
    table = table.assign(
        display=np.array(DISPLAYS)[pairs.display.clip(min=0)],
        category=category_of(pairs),
        n_chose_a=chose_a,
        n_people=people,
        reliability=ratio(np.abs(2 * chose_a - people), people),
    )
    return table, pairs, which


@with_options
def agreement(choices: Source, score: Score, **options: Unpack[PairOptions]) -> pd.DataFrame:
    """Measure the share of single choices that follow a score. A tie counts as half.

    Parameters
    ----------
    choices
        A path or a data frame of choices, as for `fit_choice`.
    score
        `"proportion"`, `"difference"`, `"laplace"`, `"wilson"`, or a function of `(up, down)`.
    **options
        Those of `fit_choice` for reading.

    Returns
    -------
    pandas.DataFrame
        One row per `display` and `category`, with `n_people`, the number of choices, and
        `agreement`.
    """
    table, pairs, _ = by_pair(read_choices(choices, options))
    lead = scored_side(pairs, score) * (table["n_chose_a"] - table["n_people"] / 2)
    sums = table.assign(lead=lead).groupby(["display", "category"])[["lead", "n_people"]].sum()
    return sums.assign(agreement=0.5 + sums.pop("lead") / sums["n_people"]).reset_index()


@with_options
def display_differences(
    choices: Source, alpha: float = 0.05, **options: Unpack[PairOptions]
) -> pd.DataFrame:
    """Test each pair that was shown in two displays, by the two-proportion z-test.

    Parameters
    ----------
    choices
        A path or a data frame of choices, as for `fit_choice`.
    alpha
        The level of each test.
    **options
        Those of `fit_choice` for reading.

    Returns
    -------
    pandas.DataFrame
        One row per pair, `display` and other display `against`, with `z`, `p_value` and whether the
        share that picks A `differs`.
    """
    table = reliability(choices, **options)
    tests = []
    for one, other in combinations(DISPLAYS, 2):
        left, right = (table[table["display"] == name] for name in (one, other))
        both = left.merge(right, on=OPTION_COLUMNS, suffixes=("", "_other"))
        a, n, b, m = (
            both[name + side] for side in ("", "_other") for name in ("n_chose_a", "n_people")
        )
        pooled = (a + b) / (n + m)
        z = ratio(a / n - b / m, np.sqrt(pooled * (1 - pooled) * (1 / n + 1 / m)), empty=0)
        p_value = 2 * ndtr(-np.abs(z))
        tests.append(
            both[OPTION_COLUMNS].assign(
                display=one, against=other, z=z, p_value=p_value, differs=p_value < alpha
            )
        )
    return pd.concat(tests, ignore_index=True)


@with_options
def time_to_rank(
    choices: Source, time: str = "seconds", **options: Unpack[PairOptions]
) -> pd.DataFrame:
    """Measure how long each pair takes to choose from.

    Times more than two standard deviations above their person's mean are left out.

    Parameters
    ----------
    choices
        A path or a data frame of single choices, each with its person.
    time
        The column of durations.
    **options
        Those of `fit_choice` for reading.

    Returns
    -------
    pandas.DataFrame
        The table of `reliability`, with the mean `time` of the `n_timed` choices that were kept.
    """
    read = read_choices(choices, options)
    name = chosen_column(list(read.table.columns), time, "time", "The table of choices")
    times = pd.to_numeric(read.table[name], errors="coerce")
    if read.person is None:
        raise InputError("Times are trimmed person by person, so set `person=`.")
    if (bad := read.table[name].notna() & ~(times >= 0)).any():
        raise InputError(
            f"The column {name!r} must hold durations; got {listing(read.table[name][bad], 3)}."
        )
    by_person = times.groupby(read.person)
    kept = times.mask(times > by_person.transform("mean") + 2 * by_person.transform("std"))
    table, _, which = by_pair(read)
    return table.assign(time=kept.groupby(which).mean(), n_timed=kept.groupby(which).count())


@with_options
def contention(choices: Source, **options: Unpack[PairOptions]) -> pd.DataFrame:
    """Average reliability by display, category and cell of the paper's 16 by 16 grid.

    Parameters
    ----------
    choices
        A path or a data frame of choices, as for `fit_choice`.
    **options
        Those of `fit_choice` for reading.

    Returns
    -------
    pandas.DataFrame
        `display`, `category`, `share_bin_a`, `count_bin_a`, `share_bin_b`, `count_bin_b`, and the
        mean `reliability` of the `pairs` there. Bins run from 0 to 3: shares by quarters, and
        counts up to 10, 100, 1,000 and beyond.
    """
    return contention_cells(reliability(choices, **options))


def contention_cells(table: pd.DataFrame) -> pd.DataFrame:
    bins: dict[str, Any] = {
        f"{kind}_bin_{side}": find(table[f"{column}_{side}"].to_numpy())
        for side in "ab"
        for kind, column, find in (("share", "share", share_bin), ("count", "n", count_bin))
    }
    grouped = table.assign(**bins).groupby(["display", "category", *bins])["reliability"]
    return grouped.agg(reliability="mean", pairs="size").reset_index()
