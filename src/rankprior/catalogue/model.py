"""The catalogue's model in PyMC, and the formulas that its collapsed form shares."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from rankprior.catalogue.design import GroupedDesign
from rankprior.catalogue.quality import LEAST_SHARE, NODES, levelled_off, tilted_logs
from rankprior.catalogue.sample import Sample
from rankprior.counts.catalogue import Catalogue, expected_histograms, raw_means, totals
from rankprior.errors import InputError
from rankprior.inference.graphs import add_rows, log_sum_exp
from rankprior.inference.hyperpriors import Hyperpriors, add_variable, is_fixed
from rankprior.inference.quadrature import normal_nodes
from rankprior.inference.specification import NonCentred, new_model, observe_counts
from rankprior.scale import Scale

MOST_FREE_LEVELS, DEEPEST_LOG = 15, 550
# Means reveal the spread of single ratings when this share of the items have this few.
ENOUGH_SMALL_ITEMS, FEW_RATINGS = 0.1, 10
# A floor under the pseudo-counts keeps log-gamma finite where a far quality rules out a level.
LEAST_PSEUDO_COUNT = 1e-100


def build_model(
    catalogue: Catalogue, design: GroupedDesign | None, hyperpriors: Hyperpriors
) -> pm.Model:
    """Return the generative model."""
    scale, rated = catalogue.scale, np.flatnonzero(totals(catalogue.counts) > 0)
    counts, dim = catalogue.counts[rated], rated_dim(catalogue)
    n = totals(counts)
    coords = {"item": catalogue.items, dim: catalogue.items[rated], "level": scale.levels}
    with new_model(coords | (design.coords if design else {})) as model:
        shares, concentration, spread = add_hyperparameters(
            Sample.of(catalogue), scale, hyperpriors
        )
        shift = pm.Data("offset", np.zeros(len(catalogue)), dims="item")[rated]
        if design:
            shift += _group_shift(design, hyperpriors, dim)
        if catalogue.means_only:
            nodes, weights = normal_nodes(NODES // 2 + 1 if has_quality(hyperpriors) else 1)
            by_node = tilted(shares, shift[:, None] + spread * nodes, scale)
            level, square, within = (
                each @ weights for each in node_moments(by_node, concentration, scale)
            )
            size = pm.Data("n", n, dims=dim)
            mean, variance = raw_mean_moments(level, square, within, size, scale)
            low, span = scale.levels[0], np.ptp(scale.values)
            observed = raw_means(counts, scale.values)
            pm.Normal("mean", low + span * mean, span * variance**0.5, observed=observed, dims=dim)
            return model
        if has_quality(hyperpriors):
            shift += spread * pm.Normal("quality", dims=dim)
        pseudo_counts = concentration * tilted(shares, shift, scale) + LEAST_PSEUDO_COUNT
        if len(scale) == 2:
            down, up = pseudo_counts[:, 0], pseudo_counts[:, 1]
            observe_counts("up", pm.BetaBinomial, n, counts[:, 1], (dim,), alpha=up, beta=down)
        else:
            family = pm.DirichletMultinomial
            observe_counts("counts", family, n, counts, (dim, "level"), a=pseudo_counts)
        return model


def rated_dim(catalogue: Catalogue) -> str:
    """Items without ratings are not observed, or pointwise checks would trip over them."""
    return "item" if totals(catalogue.counts).all() else "rated_item"


def _group_shift(design: GroupedDesign, hyperpriors: Hyperpriors, dim: str) -> Any:
    given = add_group_hyperparameters(design, hyperpriors)
    for column in design.groups:
        sd, name = given[f"{column.dim}_sd"], f"{column.dim}_effect"
        given[name] = pm.Normal(name, 0, sd, dims=column.dim, default_transform=NonCentred())
        name = f"{column.dim}_item_share"
        given[name] = pm.Data(name, column.shares, dims=column.dim)
    for name, values in design.standardised.items():
        given[f"{name}_standardised"] = pm.Data(f"{name}_standardised", values, dims=dim)
    return design.shift(given, np.arange(len(design.catalogue)), sum_of_effects)


def sum_of_effects(members: Any, effects: Any) -> Any:
    entries = members.tocoo()
    return add_rows(effects[:, None], entries.col, entries.row)[:, 0]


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


def has_quality(hyperpriors: Hyperpriors) -> bool:
    spread = hyperpriors.get("spread", 0)
    return not is_fixed(spread) or bool(np.any(spread))


def add_hyperparameters(whole: Sample, scale: Scale, hyperpriors: Hyperpriors) -> tuple[Any, ...]:
    """Add an average item's shares and concentration, and quality's spread, to the open model."""
    shares = _base_shares(whole, scale, hyperpriors)
    concentration = add_variable("concentration", hyperpriors["concentration"], positive=True)
    spread = 0.0
    if "spread" in hyperpriors:
        spread = add_variable("spread", hyperpriors["spread"], positive=has_quality(hyperpriors))
    return shares, levelled_off(concentration), spread


def add_group_hyperparameters(design: GroupedDesign, hyperpriors: Hyperpriors) -> dict[str, Any]:
    return {
        name: add_variable(name, hyperpriors[name], positive=name.endswith("_sd"))
        for name in design.default_hyperpriors()
    }


def _base_shares(whole: Sample, scale: Scale, hyperpriors: Hyperpriors) -> Any:
    if "shares" in hyperpriors:
        given = hyperpriors["shares"]
        shares = add_variable("shares", given, dims="level", positive=True)
        on_simplex = np.isclose(np.sum(given), 1) if is_fixed(given) else shares.owner.op.ndim_supp
        if not on_simplex:
            raise InputError("The hyperprior for 'shares' must be a Dirichlet, or add up to 1.")
        return shares
    # Many levels cannot each have a parameter. The pooled histogram gives the fine shape, such as
    # heaps at round numbers, and two parameters move and narrow it. Means have no such shape.
    pooled = (whole.weights * np.minimum(1, 10 / totals(whole.rows))) @ whole.rows
    pooled += 5 / len(pooled)
    centred = scale.places - raw_means(pooled, scale.places)
    even = np.ones(len(scale))
    standard = centred / np.sqrt(
        np.cov(centred, aweights=even if whole.means_only else pooled, ddof=0)
    )
    # Starting from the right mean keeps the search from a false mode, where items are all 1 or 5.
    shape = expected_histograms(pooled[None], even, scale)[0] if whole.means_only else pooled
    location = add_variable("location", hyperpriors["location"])
    sharpness = add_variable("sharpness", hyperpriors["sharpness"], positive=True)
    # A tilt must be able to revive any level, so the narrowing stops short of underflow.
    narrowing = 1 / (sharpness**-2 + (standard**2).max() / (2 * DEEPEST_LOG)) - sharpness**-2
    logs = np.log(shape + LEAST_SHARE) + location * standard - narrowing * standard**2 / 2
    shares = _normalised(logs[None])[0] + LEAST_SHARE
    return pm.Deterministic("shares", shares, dims="level")


def tilted(shares: Any, shifts: Any, scale: Scale) -> Any:
    """Return the shares after each shift, with the levels as a new last axis."""
    return _normalised(tilted_logs(shares, shifts[..., None], scale.places, pt.log))


def _normalised(logs: Any) -> Any:
    return pt.exp(logs - log_sum_exp(logs)[..., None])


def node_moments(shares: Any, concentration: Any, scale: Scale) -> tuple[Any, Any, Any]:
    """Return a rating's mean, its mean square and its variance within an item, from 0 to 1."""
    level, square = ((shares * scale.places**power).sum(axis=-1) for power in (1, 2))
    return level, square, (square - level**2) * concentration / (concentration + 1)


def raw_mean_moments(mean: Any, square: Any, within: Any, n: Any, scale: Scale) -> tuple[Any, Any]:
    """Return the mean and variance of the mean of `n` ratings, from averaged `node_moments`."""
    # Raw means move in steps, which keeps a catalogue of equal means from fitting with no variance.
    steps = (np.diff(scale.places).min() / n.clip(1, np.inf)) ** 2 / 12
    return mean, square - mean**2 - within + within / n + steps
