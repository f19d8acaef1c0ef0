"""The hierarchical prior as a PyMC model, with the items integrated out."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy.special import gammaln

from rankprior.arrays import Floats, Ints, distinct_rows
from rankprior.catalogue.evidence import LEAST_SHARE, quality_grid, tilted_logs, usable
from rankprior.catalogue.sample import Sample, Terms
from rankprior.counts.catalogue import Catalogue, expected_histograms, raw_means, totals
from rankprior.errors import InputError
from rankprior.inference.graphs import add_rows, building, log_sum_exp
from rankprior.inference.hyperpriors import Hyperpriors, add_variable, is_fixed
from rankprior.scale import Scale

MOST_FREE_LEVELS, DEEPEST_LOG = 15, 550
# Means reveal the spread of single ratings when this share of the items have this few.
ENOUGH_SMALL_ITEMS, FEW_RATINGS = 0.1, 10


def default_hyperpriors(
    catalogue: Catalogue, mixture: bool, chosen: Hyperpriors | None = None
) -> dict[str, str]:
    """Return the hyperpriors, all proper, of the model for this catalogue."""
    levels, means_only = len(catalogue.scale), catalogue.means_only
    if levels <= MOST_FREE_LEVELS and (not means_only or "shares" in (chosen or {})):
        found = {"shares": f"Dirichlet(a={[1] * levels})"}
    else:
        found = {"location": "Normal(mu=0, sigma=1.5)", "sharpness": "LogNormal(mu=0, sigma=0.75)"}
        if means_only and _share_of_small_items(catalogue) < ENOUGH_SMALL_ITEMS:
            # Less popular items really differ more, which would pass for wildly noisy ratings.
            found["sharpness"] = "Pareto(alpha=5, m=1)"
    found["concentration"] = "LogNormal(mu=2.3, sigma=2.5)"
    if mixture and means_only:
        # Means cannot show how shapes differ, so this rests on catalogues that have histograms.
        found["concentration"] = "LogNormal(mu=5.3, sigma=1)"
    return found | ({"spread": "HalfNormal(sigma=1.5)"} if mixture else {})


def _share_of_small_items(catalogue: Catalogue) -> float:
    n = totals(catalogue.counts)
    return float(np.mean(n[n > 0] <= FEW_RATINGS))


def build_model(
    sample: Sample, scale: Scale, nodes: int, hyperpriors: Mapping[str, Any]
) -> pm.Model:
    """Return the model. With one node it is the Beta-binomial or Dirichlet-multinomial."""
    qualities, node_weights = quality_grid(nodes)
    with building(), pm.Model(coords={"level": scale.levels}, model=None) as model:
        shares, concentration = base_dirichlet(sample, scale, hyperpriors)
        if nodes > 1:
            spread = add_variable("spread", hyperpriors["spread"], positive=True)
            shares = tilted(shares, spread * qualities, scale)
        shares = pt.atleast_2d(shares)
        if sample.means_only:
            design = np.zeros(len(sample.rows), np.int64)
            total = means_log_likelihood(
                sample, design, node_weights[None], shares, concentration, scale
            )
        else:
            total = _log_likelihood(sample, shares, concentration, node_weights)
        pm.Potential("ratings", total)
    return model


def tilted(shares: Any, shifts: Any, scale: Scale) -> Any:
    """Return the shares by shift and level."""
    return _normalised(tilted_logs(shares, shifts[:, None], scale.places, pt.log))


def _normalised(logs: Any) -> Any:
    return pt.exp(logs - log_sum_exp(logs)[:, None])


def base_dirichlet(sample: Sample, scale: Scale, hyperpriors: Mapping[str, Any]) -> tuple[Any, Any]:
    """Add the shares and the concentration of an item of average quality to the open model."""
    shares = _base_shares(sample, scale, hyperpriors)
    return shares, usable(
        add_variable("concentration", hyperpriors["concentration"], positive=True)
    )


def _base_shares(sample: Sample, scale: Scale, hyperpriors: Mapping[str, Any]) -> Any:
    if "shares" in hyperpriors:
        given = hyperpriors["shares"]
        shares = add_variable("shares", given, dims="level", positive=True)
        on_simplex = np.isclose(np.sum(given), 1) if is_fixed(given) else shares.owner.op.ndim_supp
        if not on_simplex:
            raise InputError("The hyperprior for 'shares' must be a Dirichlet, or add up to 1.")
        return shares
    # Many levels cannot each have a parameter. The pooled histogram gives the fine shape, such as
    # heaps at round numbers, and two parameters move and narrow it. Means have no such shape.
    pooled = (sample.weights * np.minimum(1, 10 / totals(sample.rows))) @ sample.rows
    pooled += 5 / len(pooled)
    centred = scale.places - raw_means(pooled, scale.places)
    even = np.ones(len(scale))
    standard = centred / np.sqrt(
        np.cov(centred, aweights=even if sample.means_only else pooled, ddof=0)
    )
    # Starting from the right mean keeps the search from a false mode, where items are all 1 or 5.
    shape = expected_histograms(pooled[None], even, scale)[0] if sample.means_only else pooled
    location = add_variable("location", hyperpriors["location"])
    sharpness = add_variable("sharpness", hyperpriors["sharpness"], positive=True)
    # A tilt must be able to revive any level, so the narrowing stops short of underflow.
    narrowing = 1 / (sharpness**-2 + (standard**2).max() / (2 * DEEPEST_LOG)) - sharpness**-2
    logs = np.log(shape + LEAST_SHARE) + location * standard - narrowing * standard**2 / 2
    shares = _normalised(logs[None])[0] + LEAST_SHARE
    return pm.Deterministic("shares", shares, dims="level")


def log_terms(sample: Sample, shares: Any, concentration: Any) -> tuple[Any, Any]:
    """Return the likelihood's numerators by pair and node, and the sum of its denominators."""
    sizes = Terms.of(totals(sample.rows)[:, None])
    by_size = _with_orderings(sizes, concentration[None, None])
    # The floor keeps log-gamma and its gradient finite where a far node rules out a level.
    by_pair = _with_orderings(sample.terms, concentration * shares.T + 1e-100)
    return by_pair, (_uses(sizes, sample.weights) * by_size[:, 0]).sum()


def _log_likelihood(sample: Sample, shares: Any, concentration: Any, node_weights: Floats) -> Any:
    """Return the log probability of all counts. Shares are by node and level."""
    by_pair, denominators = log_terms(sample, shares, concentration)
    if len(node_weights) == 1:
        return (_uses(sample.terms, sample.weights) * by_pair[:, 0]).sum() - denominators
    by_node = add_rows(by_pair, sample.terms.pair_of, sample.terms.row_of) + np.log(node_weights)
    return (sample.weights * log_sum_exp(by_node)).sum() - denominators


def means_log_likelihood(
    sample: Sample, design: Ints, node_weights: Any, shares: Any, concentration: Any, scale: Scale
) -> Any:
    """Take each row's raw mean as normal, with the mean and variance that the model gives it.

    `node_weights` are by design and node. Rows of one design and size share their terms.
    """
    n, means = totals(sample.rows), raw_means(sample.rows, scale.places)
    first, cell = distinct_rows([design, n])
    items = np.bincount(cell, sample.weights)
    centre = np.bincount(cell, sample.weights * means) / items
    scatter = np.bincount(cell, sample.weights * (means - centre[cell]) ** 2)

    level, square = ((shares * scale.places**power).sum(axis=1) for power in (1, 2))
    within = (square - level**2) * concentration / (concentration + 1)
    mean, within, square = (
        pt.dot(node_weights, each)[design[first]] for each in (level, within, square)
    )
    # Raw means move in steps, which keeps a catalogue of equal means from fitting with no variance.
    steps = (np.diff(scale.places).min() / np.maximum(n[first], 1)) ** 2 / 12
    variance = square - mean**2 - within + within / n[first] + steps
    squares = scatter + items * (centre - mean) ** 2
    return -(items * pt.log(2 * np.pi * variance) + squares / variance).sum() / 2


def _with_orderings(terms: Terms, pseudo_counts: Any) -> Any:
    """Return log Γ(a + count) - log Γ(a) - log count! by pair and node, from `a` by level and node.

    The last term is from the multinomial coefficient, and keeps the sums small enough to be exact.
    """
    before = pt.gammaln(pseudo_counts)[terms.levels]
    rising = pt.gammaln(pseudo_counts[terms.levels] + terms.counts[:, None]) - before
    return rising - gammaln(terms.counts + 1)[:, None]


def _uses(terms: Terms, weights: Floats) -> Floats:
    """Return how many items have each pair."""
    return np.bincount(terms.pair_of, weights[terms.row_of]).astype(np.float64)
