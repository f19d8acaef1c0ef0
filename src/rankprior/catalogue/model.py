"""The catalogue's model in PyMC, and the formulas that its collapsed form shares."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from rankprior.arrays import Floats
from rankprior.catalogue.groups.design import GroupedDesign
from rankprior.catalogue.quality import (
    LEAST_PSEUDO_COUNT,
    LEAST_SHARE,
    NODES,
    effective_ratings,
    levelled_off,
    tilted_logs,
    widened,
)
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
            by_design, log_widths, unknown = _add_design(design, hyperpriors, dim)
            shift += by_design
            if design.widths or design.blanks:
                by, mixture = pt.exp(2 * log_widths), has_quality(hyperpriors)
                variance, concentration = widened(spread, concentration, by, mixture)
                spread = pt.sqrt(variance + unknown + LEAST_PSEUDO_COUNT)
        if catalogue.means_only and not design:
            nodes, weights = normal_nodes(NODES // 2 + 1 if has_quality(hyperpriors) else 1)
            by_node = tilted(shares, shift[:, None] + spread * nodes, scale)
            moments = (each @ weights for each in node_moments(by_node, concentration, scale))
            mean, variance = raw_mean_moments(moments, pm.Data("n", n, dims=dim), scale)
            low, span = scale.levels[0], np.ptp(scale.values)
            observed = raw_means(counts, scale.values)
            pm.Normal("mean", low + span * mean, span * variance**0.5, observed=observed, dims=dim)
            return model
        if has_quality(hyperpriors, design):
            shift += spread * pm.Normal("quality", dims=dim)
        expected = tilted(shares, shift, scale)
        if catalogue.means_only:
            _observe_sums(expected, concentration, counts, scale, dim)
            return model
        pseudo_counts = concentration[..., None] * expected + LEAST_PSEUDO_COUNT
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


def _add_design(design: GroupedDesign, hyperpriors: Hyperpriors, dim: str) -> tuple[Any, Any, Any]:
    """Return each item's shift, its log width, and the variance of the effects that it lacks."""
    given = {}
    for name, along, _, sd in design.variables:
        if sd:
            given[sd] = add_variable(sd, hyperpriors[sd], positive=True)
            given[name] = pm.Normal(name, 0, given[sd], dims=along, default_transform=NonCentred())
        else:
            given[name] = add_variable(name, hyperpriors[name])
    for term in design.groups:
        name = f"{term.dim}_item_share"
        given[name] = pm.Data(name, term.shares, dims=term.dim)
    for curve in design.curves:
        name = f"{curve.dim}_standardised"
        given[name] = pm.Data(name, curve.columns[:, 0], dims=dim)
    return design.parts(given, np.arange(len(design.catalogue)), _sum_of_effects)


def _sum_of_effects(members: Any, effects: Any) -> Any:
    entries = members.tocoo()
    return add_rows(effects[:, None], entries.col, entries.row, members.shape[0])[:, 0]


def _observe_sums(
    expected: Any, concentration: Any, counts: Floats, scale: Scale, dim: str
) -> None:
    """Observe raw means through the likelihood of a count and sum, as scoring does.

    A tilt's likelihood is the same for every histogram with that sum, such as the one on the two
    nearest levels. It cannot judge the shares' shape or the concentration, so those must be fixed.
    """
    values = scale.values

    def logp(mean: Any, n: Any, expected: Any) -> Any:
        logs = pt.log(expected + LEAST_PSEUDO_COUNT)
        passed = pt.clip((mean[..., None] - values[:-1]) / np.diff(values), 0, 1)
        return n * (logs[..., 0] + (passed * pt.diff(logs)).sum(axis=-1))

    def dist(n: Any, expected: Any, size: Any) -> Any:
        whole = pt.maximum(pt.round(n), 1).astype("int64")
        return pm.Multinomial.dist(whole, expected, size=size) @ values / whole

    n = effective_ratings(pm.Data("n", totals(counts), dims=dim), concentration)
    observed = raw_means(counts, values)
    pm.CustomDist(
        "mean",
        n,
        expected,
        dist=dist,
        logp=logp,
        signature="(),(k)->()",
        observed=observed,
        dims=dim,
    )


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


def has_quality(hyperpriors: Hyperpriors, design: GroupedDesign | None = None) -> bool:
    """Whether items have a quality of their own, as those with blank labels always do."""
    spread = hyperpriors.get("spread", 0)
    return not is_fixed(spread) or bool(np.any(spread)) or bool(design and design.blanks)


def add_hyperparameters(whole: Sample, scale: Scale, hyperpriors: Hyperpriors) -> tuple[Any, ...]:
    """Add an average item's shares and concentration, and quality's spread, to the open model."""
    shares = _base_shares(whole, scale, hyperpriors)
    concentration = add_variable("concentration", hyperpriors["concentration"], positive=True)
    spread = 0.0
    if "spread" in hyperpriors:
        spread = add_variable("spread", hyperpriors["spread"], positive=has_quality(hyperpriors))
    return shares, levelled_off(concentration), spread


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
    pooled = whole.pooled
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


def raw_mean_moments(moments: Any, n: Any, scale: Scale) -> tuple[Any, Any]:
    """Return the mean and variance of the mean of `n` ratings, from averaged `node_moments`."""
    mean, square, within = moments
    # Raw means move in steps, which keeps a catalogue of equal means from fitting with no variance.
    steps = (np.diff(scale.places).min() / n.clip(1, np.inf)) ** 2 / 12
    return mean, square - mean**2 - within + within / n + steps
