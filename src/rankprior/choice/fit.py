"""Fit the choice model to an experiment."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from rankprior.arrays import Seed
from rankprior.choice.likelihood import NODES, Tally
from rankprior.choice.options import DISPLAYS, RULES, PairOptions
from rankprior.choice.pairs import Choices
from rankprior.choice.preference import Structure
from rankprior.choice.reading import read_choices
from rankprior.choice.result import ChoiceFit, Coverage
from rankprior.errors import InputError, require_choice
from rankprior.io.sources import Source

if TYPE_CHECKING:
    import pandas as pd

    from rankprior.inference.fitting import Method

log = logging.getLogger(__name__)

# A strong prior can stand in for a taste for popularity, which makes a second mode.
SECOND_MODE = ("prior_strength", 3.5)


def fit_choice(
    source: Source,
    seed: Seed = 0,
    *,
    rule: str | None = None,
    method: "Method" = "auto",
    hyperpriors: Mapping[str, Any] | None = None,
    **options: Unpack[PairOptions],
) -> ChoiceFit:
    """Learn how people choose between two rated items.

    Parameters
    ----------
    source
        A path or a data frame of pairs, with `chosen` and perhaps `person`, or with `n_chose_a`
        and `n_people`. Pairs with a count per level also teach the utility of each level.
    seed
        Fixes every random choice.
    rule
        Fit a rival instead, in which people follow `"proportion"`, `"difference"`, `"laplace"`
        or `"wilson"`, with noise and lapses.
    method
        `"auto"` tries importance sampling and falls through to NUTS.
    hyperpriors
        By name: text such as `"HalfNormal(sigma=1)"`, a PyMC `.dist()`, or a fixed value.
    **options
        The display, the scale, column names and file details.

    Raises
    ------
    ConvergenceError
        If no sampler converged.
    """
    return fit_read(read_choices(source, options), rule, method, hyperpriors, seed)


def compare_rules(source: Source, seed: Seed = 0, **options: Unpack[PairOptions]) -> "pd.DataFrame":
    """Rank the full model and the pure rules with `arviz.compare`, leaving out whole people."""
    import arviz_stats

    choices = read_choices(source, options)
    fits = {
        rule or "full model": fit_read(choices, rule, "auto", None, seed) for rule in (None, *RULES)
    }
    return arviz_stats.compare({name: fit.with_log_likelihood() for name, fit in fits.items()})


def fit_read(
    choices: Choices,
    rule: str | None,
    method: "Method",
    hyperpriors: Mapping[str, Any] | None,
    seed: Seed,
) -> ChoiceFit:
    if rule is not None:
        require_choice("rule", rule, RULES)
    if not choices.people.any() or (
        choices.person is not None and (choices.chose_a % 1 + choices.people % 1).any()
    ):
        raise InputError(
            "The numbers of people must not all be 0, and per person they must be whole."
        )

    from rankprior.choice.model import build_model
    from rankprior.inference.fitting import Fitter, fit_model
    from rankprior.inference.hyperpriors import resolve

    pairs = choices.pairs
    displays = tuple(DISPLAYS[at] for at in np.unique(pairs.display.clip(min=0)))
    structure = Structure(pairs.scale, displays, pairs.above is not None and not rule, rule)
    chosen, tally = resolve(structure.default_hyperpriors(), hyperpriors), Tally.of(choices)
    nodes = NODES if tally.by_person and not rule else 1
    while True:
        fitter = Fitter(build_model(structure, tally, nodes, chosen), SECOND_MODE)
        needed = tally.nodes_needed(structure, fitter.mode)
        if needed <= nodes * 1.1:
            break
        nodes = needed
    sampled = fit_model(fitter, method, np.random.default_rng(seed), tally.work(nodes))
    people = f" by {tally.counts.shape[0]:,} people" if tally.by_person else ""
    source = f"{choices.people.sum():,.0f} choices{people} among {len(tally.pairs):,} pairs"
    fit = ChoiceFit.of(structure, sampled, chosen, Coverage.of(pairs), source)
    log.info("Fitted to %s. %s", source, sampled.diagnostics)
    return replace(fit, _model=fitter.model, _tally=tally)
