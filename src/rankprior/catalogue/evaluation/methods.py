"""The ways of scoring items that an evaluation compares."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rankprior.arrays import Floats, Ints
from rankprior.catalogue.fit import fit_prior
from rankprior.catalogue.prior import Prior
from rankprior.catalogue.result import PriorLike, as_prior
from rankprior.counts.attributes import require_attributes
from rankprior.counts.catalogue import Catalogue, totals
from rankprior.counts.scores import weight_of_average
from rankprior.counts.weighting import Weighting
from rankprior.errors import InputError, listing
from rankprior.io.options import split_list
from rankprior.ranking.criteria import (
    CLASSIC,
    Criterion,
    Formula,
    apply_formula,
    jacobs_counts,
)

type Method = PriorLike | Formula | Mapping[str, Any]
"""A prior, a function of (counts, levels), a classic score's name, or options for `fit_prior`."""
type Methods = Mapping[str, Method] | Sequence[str] | str

FITTED, TUNED = "fitted", "damped_mean_tuned"


@dataclass(frozen=True)
class Prediction:
    """Each item's score and, if the method predicts them, its mean and shares of the levels.

    A `prior` gives intervals too.
    """

    scores: Floats
    means: Floats | None = None
    shares: Floats | None = None
    prior: Prior | None = None


def weighting_of(method: Method) -> Weighting:
    """Return the weights and decay that a method applies to ratings."""
    if isinstance(method, Mapping):
        return Weighting().updated(
            {**method, "as_of": "latest"} if method.get("half_life") else method
        )
    return method.weighting if isinstance(method, Prior) else Weighting()


def named_methods(methods: Methods | None) -> dict[str, Method]:
    """Name each method after itself unless it has a name, and load the priors among them."""
    if not isinstance(methods, Mapping):
        methods = {name: name for name in split_list(methods or ())}
    return {name: _loaded(method) for name, method in methods.items()}


def _loaded(method: Method) -> Method:
    if isinstance(method, str) and method.partition(":")[0] in (*CLASSIC, FITTED):
        return method
    if callable(method) or isinstance(method, Mapping):
        return method
    try:
        return as_prior(method)
    except InputError as error:
        raise InputError(f"{error} The classic scores are {listing(CLASSIC)}.") from error


def predict(method: Method, seen: Catalogue, seed: int) -> Prediction:
    if isinstance(method, Mapping):
        options = {
            name: value for name, value in method.items() if name not in ("weight", "half_life")
        }
        method = fit_prior(seen, seed=seed, **options).prior
    if isinstance(method, Prior):
        seen = seen.on(method.scale)
        require_attributes(seen, method.grouping.columns if method.grouping else [])
        rows, which = method.distinct_statistics(seen)
        shares = method.predictive(rows)[which]
        means = shares @ method.scale.values
        return Prediction(means, means, shares, method)
    counts, values = seen.counts, seen.scale.values
    formula: Any = method if callable(method) else Criterion.read(str(method), 0.05).formula
    scores = apply_formula(formula, counts, values)
    pooled = counts.sum(axis=0) / counts.sum()
    if (pretend := _pretend_ratings(method, counts, pooled)) is not None:
        # An unrated item has no mean of its own, so the raw mean borrows the catalogue's.
        padded = counts + pretend + pooled * (totals(counts + pretend) == 0)[:, None]
        shares = padded / totals(padded)[:, None]
        return Prediction(scores, shares @ values, shares)
    if method == "steamdb":
        return Prediction(scores, values[0] + np.ptp(values) * scores)
    on_scale = callable(method) and not ((scores < values[0]) | (scores > values[-1])).any()
    return Prediction(
        scores, np.where(np.isnan(scores), pooled @ values, scores) if on_scale else None
    )


def tuned_damped_mean(seen: Catalogue, items: Ints, truth: Floats) -> Prediction:
    """Return the damped mean whose weight and centre best predict these items' held-out means."""
    from scipy.optimize import minimize_scalar  # slow to import, and the simulators need none

    n, sums = totals(seen.counts), seen.counts @ seen.scale.values

    def scores(log_weight: float) -> Floats:
        weight = np.exp(log_weight)
        own, pulled = sums / (n + weight), weight / (n + weight)
        return own + pulled * (pulled[items] @ (truth - own[items])) / np.sum(pulled[items] ** 2)

    found = minimize_scalar(lambda at: np.mean((scores(at)[items] - truth) ** 2), bounds=(-7, 14))
    best = scores(found.x)
    return Prediction(best, best)


def _pretend_ratings(method: Method, counts: Floats, pooled: Floats) -> Any:
    """Return the ratings that a classic score adds to each item, if that is how it works."""
    name, _, value = method.partition(":") if isinstance(method, str) else ("", "", "")
    if name == "bayesian_average":
        return pooled * weight_of_average(
            totals(counts), float(value) if value[:1].isdigit() else value or "mean"
        )
    if name == "laplace":
        return np.isin(np.arange(len(pooled)), [0, len(pooled) - 1]) * 1.0
    if name == "jacobs":
        return np.array(jacobs_counts(len(pooled), float(value) if value else None))
    return 0.0 if name in ("raw_mean", "proportion") else None
