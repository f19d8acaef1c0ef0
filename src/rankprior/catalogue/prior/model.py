"""The hierarchical prior as a PyMC model, with the items integrated out."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy.special import gammaln

from rankprior.arrays import Floats
from rankprior.catalogue.counts import totals
from rankprior.catalogue.prior.evidence import Terms, quality_grid, shifted, usable
from rankprior.catalogue.prior.sample import Sample
from rankprior.inference.hyperpriors import add_variable, is_fixed
from rankprior.inference.interpreter import interpreted
from rankprior.inference.mixtures import add_rows, log_sum_over_nodes
from rankprior.tables.errors import InputError
from rankprior.tables.scale import Scale

MOST_FREE_LEVELS = 15


def default_hyperpriors(scale: Scale, mixture: bool) -> dict[str, str]:
    """Return the hyperpriors, all proper and weak, of the model for this scale."""
    if len(scale) <= MOST_FREE_LEVELS:
        base = {"shares": f"Dirichlet(a={[1] * len(scale)})"}
    else:
        base = {"location": "Normal(mu=0, sigma=1.5)", "sharpness": "LogNormal(mu=0, sigma=0.75)"}
    spread = {"spread": "HalfNormal(sigma=1.5)"} if mixture else {}
    return {**base, "concentration": "LogNormal(mu=2.3, sigma=2.5)", **spread}


def build_model(
    sample: Sample, scale: Scale, nodes: int, hyperpriors: Mapping[str, Any]
) -> pm.Model:
    """Return the model. With one node it is the Beta-binomial or Dirichlet-multinomial."""
    with interpreted(), pm.Model(coords={"level": scale.levels}, model=None) as model:
        shares, concentration = base_dirichlet(sample, hyperpriors)
        if nodes > 1:
            spread = add_variable("spread", hyperpriors["spread"], positive=True)
            shares = shifted(shares, pt.exp(spread * quality_grid(nodes)[0][:, None]))
        pseudo_counts = (concentration * pt.atleast_2d(shares)).T
        pm.Potential("ratings", _log_likelihood(sample, pseudo_counts, concentration, nodes))
    return model


def base_dirichlet(sample: Sample, hyperpriors: Mapping[str, Any]) -> tuple[Any, Any]:
    """Add the shares and the concentration of an item of average quality to the open model."""
    shares = _base_shares(sample, hyperpriors)
    return shares, usable(
        add_variable("concentration", hyperpriors["concentration"], positive=True)
    )


def _base_shares(sample: Sample, hyperpriors: Mapping[str, Any]) -> Any:
    if "shares" in hyperpriors:
        given = hyperpriors["shares"]
        shares = add_variable("shares", given, dims="level", positive=True)
        on_simplex = np.isclose(np.sum(given), 1) if is_fixed(given) else shares.owner.op.ndim_supp
        if not on_simplex:
            raise InputError("The hyperprior for 'shares' must be a Dirichlet, or add up to 1.")
        return shares
    # Many levels cannot each have a parameter. The pooled histogram gives the fine shape, such as
    # heaps at round numbers, and two parameters move and stretch it.
    location = add_variable("location", hyperpriors["location"])
    sharpness = add_variable("sharpness", hyperpriors["sharpness"], positive=True)
    cuts = sharpness * _pooled_logits(sample) - location
    gaps = -pt.expm1(cuts[:-1] - cuts[1:]) * pt.sigmoid(cuts[1:]) * pt.sigmoid(-cuts[:-1])
    shares = pt.concatenate([pt.sigmoid(cuts[:1]), gaps, pt.sigmoid(-cuts[-1:])])
    return pm.Deterministic("shares", shares, dims="level")


def _pooled_logits(sample: Sample) -> Floats:
    """Return cumulative logits of all ratings, where no item counts for more than ten."""
    pooled = (sample.weights * np.minimum(1, 10 / totals(sample.rows))) @ sample.rows
    pooled += 5 / len(pooled)
    return np.log(pooled.cumsum()[:-1] / pooled[::-1].cumsum()[-2::-1])


def log_terms(sample: Sample, pseudo_counts: Any, concentration: Any) -> tuple[Any, Any]:
    """Return the likelihood's numerators by pair and node, and the sum of its denominators."""
    sizes = Terms.of(totals(sample.rows)[:, None])
    by_size = _with_orderings(sizes, concentration[None, None])
    return _with_orderings(sample.terms, pseudo_counts), (
        _uses(sizes, sample.weights) * by_size[:, 0]
    ).sum()


def _log_likelihood(sample: Sample, pseudo_counts: Any, concentration: Any, nodes: int) -> Any:
    """Return the log probability of all counts. Pseudo-counts are by level and node."""
    by_pair, denominators = log_terms(sample, pseudo_counts, concentration)
    if nodes == 1:
        return (_uses(sample.terms, sample.weights) * by_pair[:, 0]).sum() - denominators
    by_node = add_rows(by_pair, sample.terms.pair_of, sample.terms.row_of) + np.log(
        quality_grid(nodes)[1]
    )
    return (sample.weights * log_sum_over_nodes(by_node)).sum() - denominators


def _with_orderings(terms: Terms, pseudo_counts: Any) -> Any:
    """Include the multinomial coefficient, which also keeps the sums small enough to be exact."""
    return terms.log_rising(pseudo_counts, pt.gammaln) - gammaln(terms.counts + 1)[:, None]


def _uses(terms: Terms, weights: Floats) -> Floats:
    """Return how many items have each pair."""
    return np.bincount(terms.pair_of, weights[terms.row_of]).astype(np.float64)
