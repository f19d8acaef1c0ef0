"""The stratified design of Talton et al. (2019), and crowds to show it to."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations_with_replacement, product
from typing import Any, Unpack

import numpy as np
import pandas as pd
from scipy.special import erf

from rankprior.arrays import Floats, Ints, Seed
from rankprior.choice.options import PairOptions
from rankprior.choice.preference import attention, probability
from rankprior.choice.reading import read_pairs
from rankprior.choice.result import ChoiceFit, as_choice_fit
from rankprior.tables.atomic import PathLike
from rankprior.tables.errors import InputError, reject_unknown
from rankprior.tables.sources import Source

COUNT_EDGES = (1, 10, 100, 1000, 10_000)
BINS = 4
MOST_CHOICES = 50_000_000


def share_bin(shares: Floats) -> Ints:
    return np.minimum(shares * BINS, BINS - 1).astype(np.int64)


def count_bin(counts: Floats | Ints) -> Ints:
    return np.searchsorted(COUNT_EDGES[1:-1], counts)


def design(seed: Seed = 0) -> pd.DataFrame:
    """Draw one pair from each cell of share bins and count bins that a category allows.

    That gives 40, 40, 100 and 100 pairs. The sides are random.
    """
    rng, rows = np.random.default_rng(seed), []
    same = [(at, at) for at in range(BINS)]
    ordered = [(high, low) for low, high in combinations_with_replacement(range(BINS), 2)]
    cells = {
        1: product(ordered, same),
        2: product(same, ordered),
        3: product(ordered, ordered),
        4: product(ordered, [bins[::-1] for bins in ordered]),
    }
    for category, allowed in cells.items():
        for share_bins, count_bins in allowed:
            options = _draw_pair(category, np.c_[list(share_bins)], np.c_[list(count_bins)], rng)
            rows.append((*rng.permutation(options).ravel(), category))
    return pd.DataFrame(rows, columns=["up_a", "down_a", "up_b", "down_b", "category"])


def _draw_pair(category: int, share_bins: Ints, count_bins: Ints, rng: np.random.Generator) -> Ints:
    """Return up and down votes for the option with the higher share or count, then the other."""
    edges, tries = np.array(COUNT_EDGES), (2, 100)
    while True:
        n = rng.integers(edges[count_bins] + 1, edges[count_bins + 1] + 1, tries)
        if category == 1:
            n[0] = n[1]
        up = np.round((share_bins + rng.random(tries)) / BINS * n).astype(np.int64)
        if category == 2:
            times = np.maximum(n[0] // n[1], 2)
            up[0], n[0] = up[1] * times, n[1] * times
        in_bins = (
            (share_bin(up / n) == share_bins) & (count_bin(n) == count_bins) & (n <= edges[-1])
        )
        signs = np.sign([up[0] * n[1] - up[1] * n[0], n[0] - n[1]]).T
        wanted = {1: (1, 0), 2: (0, 1), 3: (1, 1), 4: (1, -1)}[category]
        for at in np.flatnonzero(in_bins.all(axis=0) & (signs == wanted).all(axis=1)):
            return np.column_stack([up[:, at], n[:, at] - up[:, at]])


def crowd(
    pairs: Source,
    model: ChoiceFit | PathLike | None = None,
    people: int = 100,
    *,
    pairs_each: int | None = None,
    parameters: Mapping[str, Any] | None = None,
    seed: Seed = 0,
    **options: Unpack[PairOptions],
) -> pd.DataFrame:
    """Simulate people choosing. The result has one row per choice, with `person` and `chosen`.

    Parameters
    ----------
    pairs
        The pairs to show.
    model
        A fit, its path or its name. By default the shipped model for these pairs.
    people, pairs_each
        How many people there are, and how many random pairs each sees. By default they see all.
    parameters
        Values to use in place of the model's posterior means. `utility_steps`, the rises from
        level to level that add up to 1, makes people read histograms.
    seed
        Fixes every random choice.
    """
    table, read = read_pairs(pairs, options)
    fit, rng = as_choice_fit(model, read.scale), np.random.default_rng(seed)
    reject_unknown(parameters or {}, {*fit.typical, "utility_steps"}, "parameter")
    given = {
        name: np.asarray(value, float)
        for name, value in {**fit.typical, **(parameters or {})}.items()
    }
    each = len(read) if pairs_each is None else pairs_each
    if not (1 <= each <= len(read) and 1 <= people * each <= MOST_CHOICES):
        raise InputError(
            f"Show 1 to {len(read):,} pairs to each person, and at most {MOST_CHOICES:,} in all."
        )
    shown = np.concatenate(
        [np.sort(rng.choice(len(read), each, replace=False)) for _ in range(people)]
    )
    person = np.repeat(np.arange(people), each)
    structure = replace(fit.structure, learns_utilities="utility_steps" in given)
    leaning, spread = structure.preference(given, read.take(shown))
    chance = probability(
        attention(given, read.take(shown)),
        leaning + spread * rng.standard_normal(people)[person],
        erf,
    )
    chosen = np.where(rng.random(len(shown)) < chance, "a", "b")
    rows = table.drop(columns=["n_chose_a", "n_people"], errors="ignore").take(shown)
    rows = rows.assign(**({"display": options["display"]} if options.get("display") else {}))
    return rows.assign(person=person + 1, chosen=chosen).reset_index(drop=True)
