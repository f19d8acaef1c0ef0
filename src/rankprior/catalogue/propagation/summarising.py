"""From the posterior of the effects to the `Grouping` that is saved."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse

from rankprior.arrays import Floats
from rankprior.catalogue.groups.design import CurveTerm, GroupedDesign, GroupTerm, Term
from rankprior.catalogue.groups.grouping import Curve, Doubt, GroupEffects, Grouping, OwnPulls
from rankprior.catalogue.propagation.sweeps import LEAST_SD, Propagation, State, Values
from rankprior.inference.ascent import calmed
from rankprior.inference.linear import LinearModel, Solution
from rankprior.inference.sparse import side_by_side, variances_of
from rankprior.io.ids import id_text

# Far finer than any effect is known, and short in a file.
DECIMALS = 6
# In logits: an item whose own ratings matter less than this to its prior need not be listed.
LEAST_PULL = 0.002
MOST_SWEEPS, STILL, NEARLY_STILL = 100, 0.003, 0.1


def typical(draws: Values) -> dict[str, Floats]:
    """Return one value of each hyperparameter, which keeps the mean of the variance it makes."""
    found: dict[str, Any] = {
        name: np.sqrt(np.mean(values**2))
        for name, values in draws.items()
        if name == "spread" or name.endswith("_sd")
    }
    concentration: Any = 1 / np.mean(1 / (1 + draws["concentration"])) - 1
    return {**found, "shares": draws["shares"].mean(axis=0), "concentration": concentration}


def settled(propagation: Propagation, draws: Values, state: State | None) -> tuple[Values, State]:
    """Return the hyperparameters that stand in for all their draws, and the effects under those."""
    values = typical(draws)
    state = state or propagation.start(values)
    for matched in (False, True):
        if matched:
            values |= _matching_sds(propagation, draws, values, state)
        pace, move = 1.0, state.since(state)
        for _ in range(MOST_SWEEPS):
            after = propagation.sweep(values, state, pace)[1]
            last_move, move, state = move, after.since(state), after
            if np.abs(move).max() < (STILL if matched else NEARLY_STILL) * pace:
                break
            pace = calmed(pace, move, last_move)
            propagation.refine(state)
    return values, state


def _matching_sds(
    propagation: Propagation, draws: Values, values: Values, state: State
) -> dict[str, Floats]:
    """Return each sd that shrinks its effects as much as its draws do on average."""
    found = {}
    for effects, solution in propagation.parts(state):
        variances = effects.by_name(solution.variances)
        for name, _, _, sd in effects.variables:
            if sd:
                left = np.clip(variances[name].mean() / values[sd] ** 2, 1e-9, 1 - 1e-6)
                noise = values[sd] ** 2 * left / (1 - left)
                learned = np.mean(draws[sd] ** 2 / (draws[sd] ** 2 + noise))
                found[sd] = np.sqrt(noise * learned / (1 - learned))
    return found


def grouping_of_draws(design: GroupedDesign, draws: Values, offsets: Floats | float) -> Grouping:
    """Take the effects' means from a sampler's draws.

    No draws show what an effect would be without one item, so that and the variances come from
    the standard model, at these hyperparameters.
    """
    draws, slopes, means = dict(draws), {}, {}
    for name, _, size, sd in design.variables:
        found = draws.get(name, np.zeros((1, size)))
        means[name] = found.mean(axis=0).reshape(size)
        if sd:
            draws.setdefault(sd, np.sqrt(np.mean(found**2, axis=1)) + LEAST_SD)
        else:
            slopes[name] = np.array([0, 1] if found.std() > LEAST_SD else [found.mean(), 0])
    propagation = Propagation(design, slopes, typical(draws), offsets=offsets)
    return grouping_of(propagation, settled(propagation, draws, None)[1], draws, means)


def grouping_of(
    propagation: Propagation, state: State, draws: Values, means: Values | None = None
) -> Grouping:
    design, effects, solution = propagation.design, propagation.shifts, state.shifts
    if means is None:
        found = (each.by_name(own.means) for each, own in propagation.parts(state))
        means = {name: values for named in found for name, values in named.items()}
    covariance = effects.model.column_covariance(solution.covariance)
    ends = np.cumsum([0, *(term.rows.shape[1] for term in effects.small)])
    blocks = {
        term: covariance[start:end, start:end]
        for term, start, end in zip(effects.small, ends, ends[1:], strict=False)
    }
    variances = effects.by_name(solution.variances)
    widths = {term.name: _shifts(term, means) for term in design.widths}

    def of_groups(term: GroupTerm) -> GroupEffects:
        name, _, size, sd = term.variables[0]
        shifts = _shifts(term, means)
        if term in blocks:
            alone = sparse.hstack([sparse.eye_array(size), np.ones((size, 1))], "csr")
            by_label, doubt = (variances_of(rows, blocks[term]) for rows in (alone, term.rows))
        else:
            by_label, doubt = variances[name], term.rows[:, :-1] @ variances[name]
        outer = [
            each for each in design.groups if each.nesting == term.nesting[:-1][: len(each.nesting)]
        ]
        above = sum(
            (each.rows @ _shifts(each, means) for each in outer), np.zeros(propagation.size)
        )
        return GroupEffects(
            term.nesting,
            term.labels.tolist(),
            shifts,
            by_label.round(DECIMALS + 2),
            float(np.mean(draws[str(sd)] ** 2)),
            float(np.mean((term.rows @ shifts) ** 2 + doubt)),
            widths.get(term.name, np.zeros(0)),
            term.sizes,
            (above @ term.rows[:, :-1] / term.sizes).round(DECIMALS) if outer else np.zeros(0),
        )

    def of_curve(term: CurveTerm) -> Curve:
        shifts = _shifts(term, means)
        explained = np.mean((term.rows @ shifts) ** 2 + variances_of(term.rows, blocks[term]))
        per_unit = means[term.variables[0].name].item() / term.known.std()
        return Curve(term.knots, shifts, blocks[term].diagonal(), per_unit, float(explained))

    doubt = Doubt(
        [term.name for term in effects.small if isinstance(term, GroupTerm)],
        [term.name for term in effects.large],
        covariance,
        effects.model.trie.parents,
        effects.model.trie.effects,
        *(each.round(DECIMALS) for each in effects.model.node_doubts(solution)),
    )
    return Grouping(
        {term.name: of_groups(term) for term in design.groups},
        {term.name: of_curve(term) for term in design.curves},
        doubt,
        _own_pulls(design, effects.model, solution),
        design.separator,
    )


def _shifts(term: Term, means: Mapping[str, Floats]) -> Floats:
    parameters = np.concatenate([means[variable.name] for variable in term.variables])
    return (term.basis @ parameters).round(DECIMALS)


def _own_pulls(design: GroupedDesign, model: LinearModel, solution: Solution) -> OwnPulls:
    """Taking one row out of a normal posterior is an update of rank one."""
    weights = np.sqrt(solution.evidence.precisions.clip(min=1e-4) / solution.kept)
    residuals = solution.residuals / solution.kept / weights
    pulls = sparse.diags_array(weights) @ side_by_side(
        model.row_covariances(solution), len(weights)
    )
    matters = weights * solution.row_variances * np.maximum(np.abs(residuals), 0.1) > LEAST_PULL
    pulls = pulls[matters]
    pulls.data = pulls.data.round(DECIMALS)
    pulls.eliminate_zeros()
    pulls.sort_indices()
    ids = id_text(design.catalogue.items[matters]).tolist()
    return OwnPulls(
        ids, residuals[matters].round(DECIMALS), pulls.indptr, pulls.indices, pulls.data
    )
