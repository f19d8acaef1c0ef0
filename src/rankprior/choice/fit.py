"""Fit the choice model to an experiment."""

import logging
from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from rankprior.arrays import Seed, frozen
from rankprior.choice.likelihood import Tally
from rankprior.choice.options import DISPLAYS, RULES, PairOptions
from rankprior.choice.pairs import Choices
from rankprior.choice.prediction import Coverage
from rankprior.choice.preference import Structure
from rankprior.choice.reading import read_choices
from rankprior.choice.result import ChoiceFit
from rankprior.errors import InputError, require_choice
from rankprior.inference.diagnostics import METHODS
from rankprior.inference.idata import Deferred, flat_draws
from rankprior.inference.importing import import_pymc
from rankprior.io.sources import Source
from rankprior.signatures import with_options

if TYPE_CHECKING:
    import pandas as pd
    import pymc as pm

    from rankprior.inference.fitting import Method

log = logging.getLogger(__name__)


@with_options
def fit_choice(
    source: Source,
    seed: Seed = 0,
    *,
    model: "pm.Model | None" = None,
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
    model
        A model from `choice_model` for the same source, which you may have changed. If more than
        its hyperpriors differ, NUTS samples it. Predictions take its `offset` as 0.
    rule
        Fit a rival instead, in which people follow `"proportion"`, `"difference"`, `"laplace"`
        or `"wilson"`, with noise and lapses.
    method
        `"auto"` tries importance sampling and falls through to NUTS.
    hyperpriors
        By name: text such as `"HalfNormal(sigma=1)"`, a PyMC `.dist()`, or a fixed value.
    **options
        The display, the scale, column names and file details.

    Returns
    -------
    ChoiceFit
        It predicts, ranks and saves, and has its `diagnostics`, `idata` and `model`.

    Raises
    ------
    ConvergenceError
        If no sampler converged.

    Examples
    --------
    >>> import rankprior as rp
    >>> choices = rp.simulate.crowd(rp.study.design(), people=20)
    >>> rp.fit_choice(choices, rule="wilson").summary().parameter.tolist()
    ['score_weight', 'score_cue', 'lapse', 'side_bias']
    """
    require_choice("method", method, METHODS)
    if model is not None:
        from rankprior.inference.specification import require_model

        require_model(model, hyperpriors, "choice_model")
        rule = rule or model.coords.get("rule", [None])[0]
    return fit_read(read_choices(source, options), rule, method, hyperpriors, seed, model)


@with_options
def choice_model(
    source: Source,
    *,
    rule: str | None = None,
    hyperpriors: Mapping[str, Any] | None = None,
    **options: Unpack[PairOptions],
) -> "pm.Model":
    """Return an experiment's PyMC model, unfitted, to check, sample or change.

    Parameters
    ----------
    source
        A path or a data frame of choices, as for `fit_choice`.
    rule
        A rival in which people follow this score, as for `fit_choice`.
    hyperpriors
        By name: text such as `"HalfNormal(sigma=1)"`, a PyMC `.dist()`, or a fixed value.
    **options
        The display, the scale, column names and file details.

    Returns
    -------
    pymc.Model
        It observes `choices`, how many picked A in each row of the source. To add a term, replace
        its `offset` with `pm.do`, and pass the new model to `fit_choice`.

    Examples
    --------
    >>> import rankprior as rp
    >>> rp.choice_model(rp.simulate.crowd(rp.study.design(), people=5)).observed_RVs
    [choices]
    """
    import_pymc()
    from rankprior.choice.model import build_model
    from rankprior.inference.hyperpriors import resolve

    choices = read_choices(source, options)
    structure = _structure(choices, rule)
    return build_model(structure, choices, resolve(structure.default_hyperpriors(), hyperpriors))


@with_options
def compare_rules(source: Source, seed: Seed = 0, **options: Unpack[PairOptions]) -> "pd.DataFrame":
    """Rank the full model and the pure rules, leaving out whole people.

    Parameters
    ----------
    source
        A path or a data frame of choices, as for `fit_choice`.
    seed
        Fixes every random choice.
    **options
        The display, the scale, column names and file details.

    Returns
    -------
    pandas.DataFrame
        The table of `arviz.compare`, best model first.
    """
    import arviz_stats

    choices = read_choices(source, options)
    fits = {rule: fit_read(choices, rule, "auto", None, seed) for rule in (None, *RULES)}
    return arviz_stats.compare({rule or "full model": fit.idata for rule, fit in fits.items()})


def fit_read(
    choices: Choices,
    rule: str | None,
    method: "Method",
    hyperpriors: Mapping[str, Any] | None,
    seed: Seed,
    model: "pm.Model | None" = None,
) -> ChoiceFit:
    structure, rng = _structure(choices, rule), np.random.default_rng(seed)

    import_pymc()
    from rankprior.choice.model import build_model, fit_standard
    from rankprior.inference import specification
    from rankprior.inference.fitting import fit_by_nuts
    from rankprior.inference.hyperpriors import describe, resolve

    defaults, tally = structure.default_hyperpriors(), Tally.of(choices)
    if model is not None:
        specification.require_variables(model, structure.shapes, "choice_model")
        build = partial(build_model, structure, choices)
        hyperpriors = specification.supported_hyperpriors(model, defaults, build, method)
    if model is None or hyperpriors is not None:
        chosen = resolve(defaults, hyperpriors)
        sampled, kept, idata = fit_standard(structure, choices, tally, chosen, method, rng)
        tree, diagnostics = sampled.idata, sampled.diagnostics
    else:
        tree, diagnostics = fit_by_nuts(model, rng)
        names = [*defaults, *specification.parameter_names(model, ["person", "row"])]
        chosen = {name: model[name] for name in names}
        kept, idata = Deferred(lambda: model), Deferred(lambda: tree)
    chains = tree["posterior"].sizes["chain"]
    draws = {
        name: frozen(values.reshape(chains, -1, *structure.shapes.get(name, values.shape[1:])))
        for name, values in flat_draws(tree, chosen).items()
    }
    people = f" by {tally.counts.shape[0]:,} people" if tally.by_person else ""
    source = f"{choices.people.sum():,.0f} choices{people} among {len(tally.pairs):,} pairs"
    log.info("Fitted to %s. %s", source, diagnostics)
    described = {name: describe(chosen[name]) for name in draws}
    coverage = Coverage.of(choices.pairs)
    return ChoiceFit(structure, draws, diagnostics, described, coverage, source, kept, idata)


def _structure(choices: Choices, rule: str | None) -> Structure:
    if rule is not None:
        require_choice("rule", rule, RULES)
    if not choices.people.any() or (
        choices.person is not None and (choices.chose_a % 1 + choices.people % 1).any()
    ):
        raise InputError(
            "The numbers of people must not all be 0, and per person they must be whole."
        )
    pairs = choices.pairs
    displays = tuple(DISPLAYS[at] for at in np.unique(pairs.display.clip(min=0)))
    return Structure(pairs.scale, displays, pairs.above is not None and not rule, rule)
