"""The choice model in PyMC, its collapsed form, and how either is fitted."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import xarray as xr

from rankprior.arrays import Floats
from rankprior.choice.likelihood import NODES, Tally
from rankprior.choice.pairs import Choices
from rankprior.choice.preference import VECTORS, Structure, attention, probability
from rankprior.inference.fitting import Collapsed, Method, Sampled, fit_collapsed
from rankprior.inference.graphs import add_rows, log_sum_exp, take
from rankprior.inference.hyperpriors import Hyperpriors, add_variable
from rankprior.inference.idata import Deferred, flat_draws
from rankprior.inference.lazy import with_integrated_out
from rankprior.inference.quadrature import normal_nodes
from rankprior.inference.specification import new_model, observe_counts

# A strong prior can stand in for a taste for popularity, which makes a second mode.
SECOND_MODE = ("prior_strength", 3.5)


def add_parameters(hyperpriors: Mapping[str, Any]) -> dict[str, Any]:
    """Add the parameters to the open model."""
    return {
        name: add_variable(name, given, VECTORS.get(name)) for name, given in hyperpriors.items()
    }


def build_model(structure: Structure, choices: Choices, hyperpriors: Hyperpriors) -> pm.Model:
    """Return the generative model."""
    pairs, pair = choices.pairs.distinct()
    coords = structure.coords | {"row": range(len(pair))}
    if choices.person is not None:
        coords["person"] = choices.person_ids
    if structure.rule:
        coords["rule"] = [structure.rule]  # so that a fit can tell which it is
    with new_model(coords) as model:
        given = add_parameters(hyperpriors)
        leaning, spread = structure.preference(given, pairs)
        leaning = take(leaning, pair) + pm.Data("offset", np.zeros(len(pair)), dims="row")
        if not structure.rule and choices.person is not None:
            leaning += take(spread, pair) * take(pm.Normal("taste", dims="person"), choices.person)
        elif not structure.rule:
            leaning /= (1 + take(spread, pair) ** 2) ** 0.5  # each choice is a new person's
        chance = probability(take(attention(given, pairs), pair), leaning, pt.erf)
        observe_counts("choices", pm.Binomial, choices.people, choices.chose_a, ("row",), p=chance)
    return model


def collapsed_model(
    structure: Structure, tally: Tally, hyperpriors: Hyperpriors, nodes: int
) -> Collapsed:
    """Return the model on distinct pairs, with each person's taste integrated out."""
    tastes, weights = normal_nodes(nodes)
    with new_model(structure.coords) as model:
        chances = tally.chances(structure, add_parameters(hyperpriors), tastes, pt.erf)
        by_answer = pt.specify_shape(
            pt.log(pt.concatenate([chances, 1 - chances])), (tally.counts.shape[1], nodes)
        )
        if nodes == 1:
            total = (tally.counts.sum(axis=0) * by_answer[:, 0]).sum()
        else:
            entries = tally.counts.tocoo()
            answer, person = (
                np.repeat(each, entries.data.astype(np.int64))
                for each in (entries.col, entries.row)
            )
            total = log_sum_exp(add_rows(by_answer, answer, person) + np.log(weights)).sum()
        pm.Potential("choices", total)

    def needed(mode: Mapping[str, Floats]) -> int:
        wanted = tally.nodes_needed(structure, mode)
        return wanted if wanted > 1.1 * nodes else nodes

    return Collapsed(model, tally.work(nodes), needed)


def fit_standard(
    structure: Structure,
    choices: Choices,
    tally: Tally,
    hyperpriors: Hyperpriors,
    method: Method,
    rng: np.random.Generator,
) -> tuple[Sampled, Deferred[pm.Model], Deferred[xr.DataTree]]:
    """Fit the collapsed form. Also return the generative model, and the draws that it needs."""
    collapse = partial(collapsed_model, structure, tally, hyperpriors)
    first = NODES if tally.by_person and not structure.rule else 1
    sampled, nodes = fit_collapsed(collapse, first, method, rng, SECOND_MODE)
    model = Deferred(partial(build_model, structure, choices, hyperpriors))
    tree, names, seed = sampled.idata, list(hyperpriors), int(rng.integers(2**63))
    both = Deferred(lambda: tally.unit_draws(structure, flat_draws(tree, names), nodes, seed))

    def idata() -> xr.DataTree:
        return with_integrated_out(
            tree,
            model.value,
            "person" if tally.by_person else "row",
            {"taste": lambda: both.value[0]} if nodes > 1 else {},
            {"choices": lambda: both.value[1] + choices.log_orderings},
        )

    return sampled, model, Deferred(idata)
