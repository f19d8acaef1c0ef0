"""Simulated people who choose between pairs."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
import pandas as pd
from scipy.special import erf

from rankprior.arrays import Seed
from rankprior.choice.options import PairOptions
from rankprior.choice.preference import attention, probability
from rankprior.choice.result import Model, read_for_model
from rankprior.errors import InputError, reject_unknown, require_at_least
from rankprior.io.names import candidates, vocabulary
from rankprior.io.sources import Source
from rankprior.signatures import with_options

MOST_CHOICES = 50_000_000


@with_options
def crowd(
    pairs: Source,
    model: Model = None,
    people: int = 100,
    *,
    pairs_each: int | None = None,
    parameters: Mapping[str, Any] | None = None,
    seed: Seed = 0,
    **options: Unpack[PairOptions],
) -> pd.DataFrame:
    """Simulate people choosing between pairs.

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
    **options
        How to read the pairs.

    Returns
    -------
    pandas.DataFrame
        One row per choice: the pair, with `person` and `chosen`.
    """
    fit, table, read = read_for_model(pairs, model, options)
    rng = np.random.default_rng(seed)
    if not len(read):
        raise InputError("There are no pairs to show.")
    reject_unknown(parameters or {}, {*fit.typical, "utility_steps"}, "parameter")
    given = {
        name: np.asarray(value, float)
        for name, value in {**fit.typical, **(parameters or {})}.items()
    }
    each = len(read) if pairs_each is None else pairs_each
    require_at_least(1, people=people, pairs_each=each)
    if each > len(read) or people * each > MOST_CHOICES:
        raise InputError(
            f"Show at most {len(read):,} pairs to each person, and {MOST_CHOICES:,} in all. "
            "Lower `pairs_each=` or `people=`."
        )
    shown = np.concatenate(
        [np.sort(rng.choice(len(read), each, replace=False)) for _ in range(people)]
    )
    person = np.repeat(np.arange(people), each)
    structure = replace(fit.structure, learns_utilities="utility_steps" in given)
    seen = read.take(shown)
    leaning, spread = structure.preference(given, seen)
    chance = probability(
        attention(given, seen),
        leaning + spread * rng.standard_normal(people)[person],
        erf,
    )
    chosen = np.where(rng.random(len(shown)) < chance, "a", "b")
    answers = candidates(list(table), vocabulary("nchosea npeople chosen person"))
    rows = table.drop(columns=answers).take(shown)
    rows = rows.assign(**({"display": options["display"]} if options.get("display") else {}))
    return rows.assign(person=person + 1, chosen=chosen).reset_index(drop=True)
