"""The catalogue's model as it is fitted: on distinct rows, with quality integrated out."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy.sparse import csr_array
from scipy.special import gammaln, logsumexp, softmax

from rankprior.arrays import Floats, Ints, distinct_rows, in_blocks
from rankprior.catalogue.groups.design import GroupedDesign
from rankprior.catalogue.model import add_hyperparameters, node_moments, raw_mean_moments, tilted
from rankprior.catalogue.quality import (
    LEAST_PSEUDO_COUNT,
    effective_ratings,
    levelled_off,
    tilted_logs,
    widened,
)
from rankprior.catalogue.sample import Sample, Terms
from rankprior.counts.catalogue import Catalogue, raw_means, totals
from rankprior.inference.graphs import add_rows, log_sum_exp, take
from rankprior.inference.hyperpriors import Hyperpriors
from rankprior.inference.quadrature import draw_nodes, jittered_nodes, normal_nodes
from rankprior.inference.specification import new_model
from rankprior.scale import Scale


def plain_model(
    whole: Sample, sample: Sample, scale: Scale, nodes: int, hyperpriors: Hyperpriors
) -> pm.Model:
    """Return the model without groups. With one node it is the Dirichlet-multinomial."""
    qualities, node_weights = normal_nodes(nodes)
    with new_model({"level": scale.levels}) as model:
        shares, concentration, spread = add_hyperparameters(whole, scale, hyperpriors)
        shares = tilted(shares, spread * qualities, scale) if nodes > 1 else shares[None]
        if sample.means_only:
            total = _of_means(sample, node_weights, shares, concentration, scale)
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
    unlike, kind = design.distinct() if design else (everyone[:1], 0 * everyone)
    cases, case = distinct_rows([*counts.T, kind])
    terms, sizes = Terms.of(counts[cases], kind[cases]), totals(counts[cases])
    uses = csr_array((np.ones(len(terms.row_of)), (terms.row_of, terms.pair_of)))
    quality, log_likelihood = np.empty((2, len(draws["shares"]), len(counts)))

    def fill(at: slice) -> None:
        given = {name: values[at.start] for name, values in draws.items()}
        rng = np.random.default_rng([seed, at.start])
        qualities, log_weights = jittered_nodes(nodes, rng)
        offsets, widths, unknown = (
            design.parts(given, unlike, csr_array.dot) if design else np.zeros((3, 1))
        )
        spread, concentration = given.get("spread", 0), levelled_off(given["concentration"])
        variances, concentration = widened(spread, concentration, np.exp(2 * widths), spread > 0)
        concentration = np.broadcast_to(concentration, offsets.shape)[:, None]
        shifts = offsets[:, None] + np.sqrt(variances + unknown)[:, None] * qualities
        shares = softmax(tilted_logs(given["shares"], shifts[..., None], places, np.log), axis=-1)
        if catalogue.means_only:
            logs = np.log(shares.swapaxes(1, 2).reshape(-1, nodes) + LEAST_PSEUDO_COUNT)
            counted = effective_ratings(sizes, concentration[kind[cases], 0]) / sizes
            by_node = counted[:, None] * (uses @ (terms.counts[:, None] * logs[terms.levels]))
        else:
            table = (concentration[..., None] * shares).swapaxes(1, 2).reshape(-1, nodes)
            by_node = uses @ _rising(
                terms.levels, terms.counts, table + LEAST_PSEUDO_COUNT, gammaln
            )
            by_node -= _rising(kind[cases], sizes, concentration, gammaln)
        by_node += log_weights
        quality[at] = qualities[draw_nodes(by_node, case, rng)]
        log_likelihood[at] = logsumexp(by_node, axis=1)[case]

    in_blocks(fill, len(quality), 1)
    return quality, log_likelihood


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
    sample: Sample, node_weights: Floats, shares: Any, concentration: Any, scale: Scale
) -> Any:
    """Return the log likelihood of raw means. Rows of one size share their terms."""
    n, means = totals(sample.rows), raw_means(sample.rows, scale.places)
    first, cell = distinct_rows([n])
    items = np.bincount(cell, sample.weights)
    centre = np.bincount(cell, sample.weights * means) / items
    scatter = np.bincount(cell, sample.weights * (means - centre[cell]) ** 2)
    moments = ((node_weights * each).sum() for each in node_moments(shares, concentration, scale))
    mean, variance = raw_mean_moments(moments, n[first], scale)
    squares = scatter + items * (centre - mean) ** 2
    return -(items * pt.log(2 * np.pi * variance) + squares / variance).sum() / 2
