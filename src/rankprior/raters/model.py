"""The rater model in PyMC, and what a user's version of it says of itself."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.backends.arviz import find_constants, find_observations
from pymc.distributions.dist_math import check_parameters, normal_lcdf
from pymc.distributions.distribution import Distribution, SymbolicRandomVariable
from pymc.logprob.transforms import Transform
from pymc.pytensorf import normalize_rng_param

from rankprior.errors import InputError
from rankprior.inference.graphs import building, evaluate
from rankprior.inference.hyperpriors import Hyperpriors, add_variable
from rankprior.inference.specification import (
    NonCentred,
    new_model,
    require_model,
    require_variables,
    supported_hyperpriors,
)
from rankprior.io.ids import id_text
from rankprior.raters.design import Design, halfway
from rankprior.raters.options import Settings
from rankprior.raters.panel import FACTORS
from rankprior.raters.terms import TERMS, mean_rating, shifts

MAKER = "rater_model"
SAME_OPTIONS = f"Give rp.{MAKER} and the fit the same source and options."


def build_model(design: Design, hyperpriors: Hyperpriors) -> pm.Model:
    """Return equation 1 of Kalra et al. (2017), with partial pooling and the design's terms."""
    with new_model(design.coords()) as model:
        centre = pm.Data("centre", design.centre)
        data = {name: pm.Data(name, values, dims="row") for name, values in design.inputs().items()}
        for name, values in design.task_inputs().items():
            data[name] = pm.Data(name, values, dims="task")
        task, worker = data["task_index"], data["worker_index"]

        hyper = add_hyperparameters(hyperpriors)
        expected = hyper["task_mean"]
        if design.has_trend:
            expected = expected + hyper["task_trend"] * data["task_progress"]
        for name in design.panel.factors:
            effect = pm.Normal(f"{name}_effect", 0, hyper[f"{name}_sd"], dims=name)
            expected = expected + effect[data[f"{name}_index"]]
        latent = pm.Normal(
            "latent",
            expected,
            hyper["task_sd"],
            dims="task",
            default_transform=_latent_transform(design),
        )
        effects = {
            name: pm.Normal(
                name,
                hyper.get(f"{name}_mean", design.terms[name].neutral),
                hyper[f"{name}_sd"],
                dims="worker",
                default_transform=NonCentred(),
            )[worker]
            for name in design.effects
        }
        shape, rate = design.precision_prior(hyper)
        precision = pm.Gamma("precision", shape, rate, dims="worker", default_transform=LogRatio())

        columns = {name: data[design.terms[name].column_name] for name in design.columns}
        mean = mean_rating(centre, latent[task], effects, columns) + data["offset"]
        sigma, ratings = (precision**-0.5)[worker], design.observations()
        if design.rounded:
            RoundedNormal("rating", mean, sigma, design.levels, observed=ratings, dims="row")
        else:
            pm.Normal("rating", mean, sigma, observed=ratings, dims="row")
    return model


def is_location(hyperparameter: str) -> bool:
    return hyperparameter.endswith(("_mean", "_trend"))


def add_hyperparameters(hyperpriors: Hyperpriors) -> dict[str, Any]:
    return {
        name: add_variable(name, given, positive=not is_location(name))
        for name, given in hyperpriors.items()
    }


class RoundedNormalRV(SymbolicRandomVariable):  # type: ignore[misc]
    name = "rounded_normal"
    extended_signature = "[rng],[size],(),(),(l)->[rng],()"
    _print_name = ("RoundedNormal", "\\operatorname{RoundedNormal}")

    @classmethod
    def rv_op(cls, mu: Any, sigma: Any, levels: Any, *, size: Any = None, rng: Any = None) -> Any:
        rng = normalize_rng_param(rng)
        outer = [rng, pt.random.utils.normalize_size_param(size), mu, sigma, levels]
        rng, size, mu, sigma, levels = inner = [given.type() for given in outer]
        next_rng, values = pt.random.normal(mu, sigma, size=size, rng=rng, return_next_rng=True)
        return cls(inner, [next_rng, levels[pt.searchsorted(halfway(levels), values)]])(*outer)


class RoundedNormal(Distribution):  # type: ignore[misc]
    """A normal value, recorded as the nearest of increasing `levels`."""

    rv_type, rv_op = RoundedNormalRV, RoundedNormalRV.rv_op

    @classmethod
    def dist(cls, mu: Any, sigma: Any, levels: Any, **options: Any) -> Any:
        return super().dist([pt.as_tensor(given) for given in (mu, sigma, levels)], **options)

    def support_point(rv: Any, size: Any, mu: Any, sigma: Any, levels: Any) -> Any:  # noqa: N805
        return pt.full_like(rv, levels[levels.shape[0] // 2])

    def logp(value: Any, mu: Any, sigma: Any, levels: Any) -> Any:  # noqa: N805
        cuts = halfway(levels)
        level, last = pt.searchsorted(cuts, value), cuts.shape[0] - 1
        # A finite stand-in for an open end keeps the gradient finite.
        low = pt.switch(level < 1, -1e10, (cuts[pt.maximum(level - 1, 0)] - mu) / sigma)
        high = pt.switch(level > last, 1e10, (cuts[pt.minimum(level, last)] - mu) / sigma)
        # Mirrored into the lower tail, where the normal's CDF keeps its digits.
        far = normal_lcdf(0, 1, pt.switch(low + high > 0, -high, low))
        near = normal_lcdf(0, 1, pt.switch(low + high > 0, -low, high))
        return check_parameters(near + pt.log1mexp(far - near), sigma > 0, msg="sigma > 0")


@dataclass(frozen=True)
class LogRatio(Transform):  # type: ignore[misc]
    """Lets NUTS move a gamma variable's standardised log ratio to its mean, free of a funnel."""

    name, ndim_supp = "z", 0

    def forward(self, value: Any, *inputs: Any) -> Any:
        shape, scale = inputs[-2:]
        return pt.log(value / (shape * scale)) * pt.sqrt(shape)

    def backward(self, value: Any, *inputs: Any) -> Any:
        shape, scale = inputs[-2:]
        return shape * scale * pt.exp(value / pt.sqrt(shape))

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        shape, scale = inputs[-2:]
        return value / pt.sqrt(shape) + pt.log(scale) + pt.log(shape) / 2


@dataclass(frozen=True)
class Anchored(NonCentred):
    """Conditions a normal vector on gold scores at some places, whose density still counts.

    As a second observed variable, gold would make ArviZ ask which of the two is meant.
    """

    places: tuple[int, ...]
    scores: tuple[float, ...]

    def forward(self, value: Any, *inputs: Any) -> Any:
        return super().forward(value, *inputs)[list(self.places)].set(0)

    def backward(self, value: Any, *inputs: Any) -> Any:
        # A value that never moved would have no R-hat.
        tremor = 1e-9 * inputs[-1] * value
        at = list(self.places)
        return super().backward(value, *inputs)[at].set(np.array(self.scores) + tremor[at])

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        at = list(self.places)
        return super().log_jac_det(value, *inputs)[at].set(-(value[at] ** 2) / 2)


def _latent_transform(design: Design) -> NonCentred:
    (places,) = np.nonzero(~np.isnan(design.panel.gold))
    scores = design.panel.gold[places]
    return Anchored(tuple(places.tolist()), tuple(scores.tolist())) if len(places) else NonCentred()


def started(model: pm.Model, design: Design) -> pm.Model:
    """Return a copy in which NUTS starts from the plain means, unless a user chose the start.

    A chain that starts at random may settle where all scores and all slopes are reversed. The model
    itself carries no initial values, since `pm.do` would refuse it.
    """
    with building(), suppress(NotImplementedError):
        if model["latent"] in model.free_RVs:
            model, panel = model.copy(), design.panel
            order = id_text(panel.tasks).get_indexer(id_text(list(model.coords["task"])))
            model.set_initval(model["latent"], panel.task_means(panel.rating)[order])
    return model


def settings_of(model: pm.Model, settings: Settings, hyperpriors: Hyperpriors | None) -> Settings:
    """Take the terms and the likelihood from a model, and refuse options that contradict it."""
    require_model(model, hyperpriors, MAKER)
    if "rating" not in find_observations(model):
        raise InputError(f"The model has no observed 'rating', as one from rp.{MAKER} has.")
    terms = {name: name in model.named_vars for name in TERMS}
    kind = type(model["rating"].owner.op)
    likelihood = {RoundedNormalRV: "rounded", pm.Normal.rv_type: "normal"}.get(kind)
    has_shift = any(terms[term.name] for term in shifts())
    clashes = {name: wanted != terms[name] for name, wanted in settings.terms.items()} | {
        "likelihood": settings.likelihood not in ("auto", likelihood or settings.likelihood),
        "saturation": settings.saturation != "sequence"
        and has_shift == (settings.saturation == "none"),
    }
    if option := next((name for name, clash in clashes.items() if clash), None):
        raise InputError(f"`{option}=` contradicts the model. Drop it, or give it to rp.{MAKER}.")
    if settings.likelihood == "auto":
        settings = replace(settings, likelihood="rounded" if kind is RoundedNormalRV else "normal")
    saturation = settings.saturation if has_shift else "none"
    return replace(
        settings, terms=terms, saturation=saturation, trend="task_trend" in model.named_vars
    )


def hyperpriors_of(model: pm.Model, design: Design, method: str) -> dict[str, Any] | None:
    """Return the hyperpriors that make the standard model this one, or None if none do."""
    _require_match(model, design)
    defaults = design.default_hyperpriors()
    return supported_hyperpriors(model, defaults, partial(build_model, design), method)


def _require_match(model: pm.Model, design: Design) -> None:
    """Refuse a model that lacks a variable of the result, or was made for other data."""
    panel = design.panel
    dims = design.dims | ({"offset": "row"} if "offset" in model.named_vars else {})
    coords = design.coords()
    tabled = {*design.shown_shifts, *panel.covariates} - design.pinned
    scalars = ["task_mean"] * bool(panel.factors) + [f"{name}_mean" for name in sorted(tabled)]
    shapes = {name: (len(coords[dim]),) for name, dim in dims.items()}
    require_variables(model, {**shapes, **dict.fromkeys(scalars, ())}, MAKER)
    for name, dim in dims.items():
        if tuple(model.named_vars_to_dims.get(name, ())) != (dim,) or not model.coords.get(dim):
            raise InputError(f"Give {name!r} the dimension {dim!r}, with its ids as coordinates.")
    for factor in FACTORS:
        if f"{factor}_index" in model.named_vars and factor not in panel.factors:
            raise InputError(f"The model has a {factor}, so set `{factor}=`. {SAME_OPTIONS}")
    in_order = True
    for dim in dict.fromkeys(design.dims.values()):
        ids, theirs = coords[dim], id_text(list(model.coords[dim]))
        if set(theirs) != set(id_text(ids)):
            raise InputError(f"The model's {dim}s are not those of the source. {SAME_OPTIONS}")
        in_order &= theirs.equals(id_text(ids))
    transform = model.rvs_to_transforms.get(model["latent"])
    is_ours = in_order and isinstance(transform, NonCentred)
    if is_ours and vars(transform) != vars(_latent_transform(design)):
        raise InputError(f"The model and the fit differ in `gold=`. {SAME_OPTIONS}")
    if "offset" in dims:
        _require_same_rows(model, design, design.inputs() if in_order else {})


def _require_same_rows(model: pm.Model, design: Design, inputs: Mapping[str, Any]) -> None:
    ours = {"rating": design.observations(), **inputs}
    theirs = {**find_constants(model), **find_observations(model)}
    if design.rounded and isinstance(model["rating"].owner.op, RoundedNormalRV):
        ours["scale"], (theirs["scale"],) = (
            design.levels,
            evaluate(model["rating"].owner.inputs[-1:]),
        )
    for name, values in ours.items():
        given = theirs.get(name, values) if name != "offset" else values
        if np.shape(given) != values.shape or not np.allclose(given, values):
            raise InputError(
                f"The model's {name!r} is not what the fit reads from the source. {SAME_OPTIONS} "
                "The rows must be in the same order too."
            )
