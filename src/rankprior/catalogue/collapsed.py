"""The catalogue's model as it is fitted: on distinct rows, with quality integrated out."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy.sparse import csr_array
from scipy.special import gammaln, logsumexp, softmax

from rankprior.arrays import Floats, Ints, distinct_rows, in_blocks
from rankprior.catalogue.design import GroupColumn, GroupedDesign
from rankprior.catalogue.model import (
    LEAST_PSEUDO_COUNT,
    add_group_hyperparameters,
    add_hyperparameters,
    node_moments,
    raw_mean_moments,
    sum_of_effects,
    tilted,
)
from rankprior.catalogue.prior import Prior
from rankprior.catalogue.quality import levelled_off, tilted_logs
from rankprior.catalogue.sample import LOG_GAMMA_WORK, MEANS_WORK, Sample, Terms
from rankprior.counts.catalogue import Catalogue, raw_means, totals
from rankprior.inference.graphs import add_rows, log_sum_exp, take
from rankprior.inference.hyperpriors import Hyperpriors
from rankprior.inference.quadrature import draw_nodes, jittered_nodes, normal_nodes
from rankprior.inference.specification import new_model
from rankprior.scale import Scale

# A grouped prior is fitted on one lattice of logit shifts, which all items share.
LATTICE_REACH, LATTICE_NODES = 5.5, 45
# A normal this wide, in steps of the lattice, keeps its mean and variance to three digits on it.
NARROWEST = 0.6


def plain_model(
    whole: Sample, sample: Sample, scale: Scale, nodes: int, hyperpriors: Hyperpriors
) -> pm.Model:
    """Return the model without groups. With one node it is the Dirichlet-multinomial."""
    qualities, node_weights = normal_nodes(nodes)
    with new_model({"level": scale.levels}) as model:
        shares, concentration, spread = add_hyperparameters(whole, scale, hyperpriors)
        shares = tilted(shares, spread * qualities, scale) if nodes > 1 else shares[None]
        if sample.means_only:
            design = np.zeros(len(sample.rows), np.int64)
            total = _of_means(sample, design, node_weights[None], shares, concentration, scale)
        else:
            by_pair, denominators = _log_terms(sample, shares, concentration)
            if nodes == 1:
                total = (_uses(sample.terms, sample.weights) * by_pair[:, 0]).sum()
            else:
                by_row = add_rows(by_pair, sample.terms.pair_of, sample.terms.row_of)
                total = (sample.weights * log_sum_exp(by_row + np.log(node_weights))).sum()
            total -= denominators
        pm.Potential("ratings", total)
    return model


def grouped_model(
    whole: Sample,
    design: GroupedDesign,
    items: Ints,
    pilot: Prior,
    lattice: Floats,
    hyperpriors: Hyperpriors,
) -> tuple[pm.Model, int]:
    """Return the model of these items, and the work of one evaluation."""
    scale = pilot.scale
    sample, row = Sample.of_rows(design.catalogue.counts[items], whole.means_only)
    unlike, kind = design.distinct(items)
    cases, case = distinct_rows([row, kind])
    with new_model({"level": scale.levels} | design.coords) as model:
        shares, concentration, spread = add_hyperparameters(whole, scale, hyperpriors)
        given = add_group_hyperparameters(design, hyperpriors)
        for column in design.groups:
            sd = given[f"{column.dim}_sd"]
            given[f"{column.dim}_effect"] = _effects(design, column, items, pilot, sd)
        offset = design.shift(given, unlike, sum_of_effects)[:, None]
        by_kind = -((lattice - offset) ** 2) / (2 * blurred(spread, lattice) ** 2)
        by_kind = pt.specify_shape(by_kind, (len(unlike), len(lattice)))
        shares, normalisers = tilted(shares, lattice, scale), log_sum_exp(by_kind)
        if sample.means_only:
            by_case = Sample(sample.rows[row[cases]], np.bincount(case).astype(np.float64), True)
            node_weights = pt.exp(by_kind - normalisers[:, None])
            total = _of_means(by_case, kind[cases], node_weights, shares, concentration, scale)
            work = MEANS_WORK * len(cases)
        else:
            by_pair, denominators = _log_terms(sample, shares, concentration)
            by_row = add_rows(by_pair, sample.terms.pair_of, sample.terms.row_of)
            by_case = log_sum_exp(take(by_row, row[cases]) + take(by_kind, kind[cases]))
            total = (np.bincount(case) * by_case).sum() - denominators
            total -= (np.bincount(kind) * normalisers).sum()
            work = len(lattice) * (LOG_GAMMA_WORK * len(sample.terms.counts) + 8 * len(cases))
        pm.Potential("ratings", total)
    return model, work + 8 * len(unlike) * len(lattice)


def item_draws(
    catalogue: Catalogue,
    design: GroupedDesign | None,
    draws: Mapping[str, Floats],
    nodes: int,
    seed: int,
) -> tuple[Floats, Floats]:
    """Undo the integration: return rated items' quality and log likelihood, by draw and item.

    The likelihood has quality integrated out, so that leaving an item out leaves all of it out.
    """
    counts, places = catalogue.counts[totals(catalogue.counts) > 0], catalogue.scale.places
    everyone = np.arange(len(counts))
    unlike, kind = design.distinct(everyone) if design else (everyone[:1], 0 * everyone)
    cases, case = distinct_rows([*counts.T, kind])
    terms, sizes = Terms.of(counts[cases], kind[cases]), totals(counts[cases])
    uses = csr_array((np.ones(len(terms.row_of)), (terms.row_of, terms.pair_of)))
    quality, log_likelihood = np.empty((2, len(draws["shares"]), len(counts)))

    def fill(at: slice) -> None:
        given = {name: values[at.start] for name, values in draws.items()}
        rng = np.random.default_rng([seed, at.start])
        qualities, log_weights = jittered_nodes(nodes, rng)
        offsets = design.shift(given, unlike, csr_array.dot) if design else np.zeros(1)
        shifts = offsets[:, None] + given.get("spread", 0) * qualities
        shares = softmax(tilted_logs(given["shares"], shifts[..., None], places, np.log), axis=-1)
        concentration = levelled_off(given["concentration"])
        table = concentration * shares.swapaxes(1, 2).reshape(-1, nodes) + LEAST_PSEUDO_COUNT
        by_node = uses @ _rising(terms.levels, terms.counts, table, gammaln) + log_weights
        by_size = _rising(0 * cases, sizes, np.full((1, 1), concentration), gammaln)[:, 0]
        quality[at] = qualities[draw_nodes(by_node, case, rng)]
        log_likelihood[at] = (logsumexp(by_node, axis=1) - by_size)[case]

    in_blocks(fill, len(quality), 1)
    return quality, log_likelihood


def logit_scale(prior: Prior) -> tuple[float, float]:
    """Return how far a mean moves per logit of shift, and the items' spread in logits."""
    below, values = prior.shares.cumsum()[:-1], prior.scale.values
    per_logit = float(np.diff(prior.scale.levels) @ (below * (1 - below)))
    between = prior.shares @ (values - prior.mean) ** 2 / (1 + prior.strength)
    return per_logit, float(np.clip(np.sqrt(between) / per_logit, 0.05, 3))


def lattice_for(pilot: Prior, size: int) -> Floats:
    # Means flatten towards the ends of the scale, so the linear estimate of the spread runs low.
    return np.linspace(-1, 1, size) * LATTICE_REACH * 1.2 * logit_scale(pilot)[1]


def blurred(spread: Any, lattice: Floats) -> Any:
    return (spread**2 + (NARROWEST * (lattice[1] - lattice[0])) ** 2) ** 0.5


def _effects(design: GroupedDesign, column: GroupColumn, items: Ints, pilot: Prior, sd: Any) -> Any:
    """Return effects that are Normal(0, sd), in coordinates whose posterior is nearly standard.

    Neither the centred nor the non-centred form suits groups of all sizes at once. A rough
    linear model of the item means says where each effect lies for any sd, and only the rest
    is left to sample. The Jacobian keeps the posterior exact however rough that model is.
    """
    name, counts = column.dim, design.catalogue.counts[items]
    per_logit, logit_sd = logit_scale(pilot)
    weight = 1 / (logit_sd**2 * (1 + pilot.strength / totals(counts)))
    residual = raw_means(counts, pilot.scale.values) / per_logit
    residual -= np.average(residual, weights=weight)
    members = column.members[items]
    mass = members.T @ weight
    information = (members.T @ (members * weight[:, None])).toarray() - np.outer(
        mass, mass
    ) / weight.sum()
    known, axes = np.linalg.eigh(information)
    precision = known.clip(min=0) + sd**-2
    standard = pm.Flat(f"{name}__", shape=len(known))
    rotated = (members.T @ (weight * residual)) @ axes / precision + standard / pt.sqrt(precision)
    pm.Potential(
        f"{name}_pooling",
        (-((rotated / sd) ** 2) / 2 - pt.log(sd) - pt.log(precision) / 2).sum(),
    )
    return pm.Deterministic(
        f"{name}_effect", pt.specify_shape(rotated @ axes.T, len(known)), dims=name
    )


def _log_terms(sample: Sample, shares: Any, concentration: Any) -> tuple[Any, Any]:
    """Return the likelihood's numerators by pair and node, and the sum of its denominators."""
    terms, sizes = sample.terms, Terms.of(totals(sample.rows)[:, None])
    by_size = _rising(sizes.levels, sizes.counts, concentration[None, None], pt.gammaln)
    pseudo_counts = concentration * shares.T + LEAST_PSEUDO_COUNT
    by_pair = _rising(terms.levels, terms.counts, pseudo_counts, pt.gammaln)
    return by_pair, (_uses(sizes, sample.weights) * by_size[:, 0]).sum()


def _rising(levels: Ints, counts: Floats, pseudo_counts: Any, log_gamma: Callable[..., Any]) -> Any:
    """Return log Γ(a + count) - log Γ(a) - log count! by pair and node, from `a` by level and node.

    The last term is from the multinomial coefficient, and keeps the sums small enough to be exact.
    """
    before = take(log_gamma(pseudo_counts), levels)
    rising = log_gamma(take(pseudo_counts, levels) + counts[:, None]) - before
    return rising - gammaln(counts + 1)[:, None]


def _uses(terms: Terms, weights: Floats) -> Floats:
    """Return how many items have each pair."""
    return np.bincount(terms.pair_of, weights[terms.row_of]).astype(np.float64)


def _of_means(
    sample: Sample, kind: Ints, node_weights: Any, shares: Any, concentration: Any, scale: Scale
) -> Any:
    """Return the log likelihood of raw means. `node_weights` are by kind of design and node.

    Rows of one kind and size share their terms.
    """
    n, means = totals(sample.rows), raw_means(sample.rows, scale.places)
    first, cell = distinct_rows([kind, n])
    items = np.bincount(cell, sample.weights)
    centre = np.bincount(cell, sample.weights * means) / items
    scatter = np.bincount(cell, sample.weights * (means - centre[cell]) ** 2)
    level, square, within = (
        take(pt.dot(node_weights, each), kind[first])
        for each in node_moments(shares, concentration, scale)
    )
    mean, variance = raw_mean_moments(level, square, within, n[first], scale)
    squares = scatter + items * (centre - mean) ** 2
    return -(items * pt.log(2 * np.pi * variance) + squares / variance).sum() / 2
