"""The rater model in PyMC."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.dist_math import log_diff_normal_cdf

from rankprior.inference.graphs import building
from rankprior.inference.hyperpriors import add_variable
from rankprior.raters.design import NOISE_FLOOR, Design


def build_model(design: Design, hyperpriors: Mapping[str, Any]) -> pm.Model:
    """Return equation 1 of Kalra et al. (2017), with partial pooling and the design's terms."""
    panel = design.panel
    coords = {"task": list(panel.tasks), "worker": list(panel.workers)}
    with building(), pm.Model(coords=coords, model=None) as model:
        hyper = {
            name: add_variable(name, given, positive=not name.endswith("_mean"))
            for name, given in hyperpriors.items()
        }
        latent = _task_scores(design, hyper["task_mean"], hyper["task_sd"])
        effects = {}
        for effect in design.effects:
            mean = hyper.get(f"{effect}_mean", design.pinned.get(effect))
            standard = pm.Normal(f"{effect}_z", dims="worker")
            own = pm.Deterministic(effect, mean + hyper[f"{effect}_sd"] * standard, dims="worker")
            effects[effect] = own[panel.worker]
        precision = _precisions(hyper["noise"], hyper["precision_spread"])
        floor = np.diff(panel.starts) * (NOISE_FLOOR * design.unit) ** 2
        pm.Potential("noise_floor", -(precision * floor).sum() / 2)

        mean = design.expected(latent[panel.task], effects, design.columns)
        sigma = (precision**-0.5)[panel.worker]
        if design.rounded:
            pm.Potential("rating", _rounded_log_likelihood(design, mean, sigma))
        else:
            pm.Normal("rating", mean, sigma, observed=panel.rating)
    return model


def _task_scores(design: Design, mean: Any, sd: Any) -> Any:
    gold = design.panel.gold
    known = ~np.isnan(gold)
    scores = mean + sd * pm.Normal("task_z", dims="task")
    if known.any():
        pm.Normal("gold", mean, sd, observed=gold[known])
        scores = pt.where(known, np.nan_to_num(gold), scores)
    return pm.Deterministic("latent", scores, dims="task")


def _precisions(noise: Any, spread: Any) -> Any:
    """Return Gamma(shape, shape * noise**2) variables, standardised against a funnel."""
    shape = 1 + spread**-2
    log_ratio = pm.Flat("precision_z", dims="worker") / pt.sqrt(shape)
    constant = (shape - 0.5) * pt.log(shape) - shape - pt.gammaln(shape)
    pm.Potential("precision_prior", (constant + shape * (log_ratio - pt.expm1(log_ratio))).sum())
    return pm.Deterministic("precision", pt.exp(log_ratio) / noise**2, dims="worker")


def _rounded_log_likelihood(design: Design, mean: Any, sigma: Any) -> Any:
    # A finite stand-in for the open ends keeps the gradient finite.
    far = 100 * design.unit
    low, high = np.clip(
        design.bounds(design.panel.rating), design.cuts[0] - far, design.cuts[-1] + far
    )
    return log_diff_normal_cdf(mean, sigma, high, low).sum()
