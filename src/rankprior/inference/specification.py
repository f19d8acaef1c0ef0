"""The PyMC model as the specification: building one, and telling how a user has changed it."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.backends.arviz import find_observations
from pymc.logprob.transforms import Transform

from rankprior.arrays import Floats
from rankprior.errors import InputError, listing
from rankprior.inference.graphs import building, evaluate, is_random, same_graphs, same_model
from rankprior.inference.hyperpriors import Hyperpriors

log = logging.getLogger(__name__)

CHANGED = "The model is not one that the fast back end supports, so NUTS samples it."


@contextmanager
def new_model(coords: Mapping[str, Any]) -> Iterator[pm.Model]:
    """Open a model of its own, even inside a user's `with pm.Model()`."""
    with building(), pm.Model(coords=dict(coords), model=None) as model:
        yield model


class NonCentred(Transform):  # type: ignore[misc]
    """Lets a model say `Normal(mu, sigma)` while NUTS moves a standard normal, free of a funnel."""

    name, ndim_supp = "z", 0

    def forward(self, value: Any, *inputs: Any) -> Any:
        return (value - inputs[-2]) / inputs[-1]

    def backward(self, value: Any, *inputs: Any) -> Any:
        return inputs[-2] + inputs[-1] * value

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        return pt.zeros_like(value) + pt.log(inputs[-1])


def observe_counts(
    name: str, family: Any, n: Floats, counts: Floats, dims: tuple[str, ...], **parameters: Any
) -> None:
    """Add counts out of `n` to the open model, from a `family` such as the binomial.

    Weighted counts are fractions, which PyMC would cut to integers. They keep the family's density
    and are simulated whole.
    """
    if not (counts % 1).any() and not (n % 1).any() and n.max() < 2**31:  # pm.Data has 32 bits
        size = pm.Data("n", n.astype(np.int64), dims=dims[0])
        family(name, n=size, **parameters, observed=counts.astype(np.int64), dims=dims)
        return

    def dist(n: Any, *rest: Any) -> Any:
        *values, size = rest
        named = dict(zip(parameters, values, strict=True))
        return family.dist(n=pt.round(n).astype("int64"), **named, size=size).astype("float64")

    def logp(value: Any, n: Any, *values: Any) -> Any:
        return family.logp(value, value.sum(axis=-1) if len(dims) > 1 else n, *values)

    inputs = pm.Data("n", n, dims=dims[0]), *parameters.values()
    signature = "(),(k)->(k)" if len(dims) > 1 else None
    pm.CustomDist(
        name, *inputs, dist=dist, logp=logp, signature=signature, observed=counts, dims=dims
    )


def require_model(model: object, hyperpriors: Hyperpriors | None, maker: str) -> None:
    """Refuse what cannot be meant by `model=`. `maker` names the function that builds one."""
    if not isinstance(model, pm.Model):
        raise InputError(
            f"`model=` takes a PyMC model, such as one from rp.{maker}; got {type(model).__name__}."
        )
    if hyperpriors:
        raise InputError(f"A model brings its own hyperpriors. Give `hyperpriors=` to rp.{maker}.")


def require_variables(model: pm.Model, shapes: Mapping[str, Sequence[int]], maker: str) -> None:
    """Refuse, before sampling, a model that lacks a variable that the result is made from."""
    advice = f"Give rp.{maker} and the fit the same source and options, and keep the names."
    if missing := [name for name in shapes if name not in model.named_vars]:
        raise InputError(f"The model has no variable {listing(missing)}. {advice}")
    for name, shape in shapes.items():
        if f"do_{name}" in model.named_vars:
            raise InputError(
                f"pm.do named your replacement 'do_{name}' because it refers to {name!r}, so the "
                f"result would miss it. Write the replacement without {name!r}."
            )
        found = tuple(evaluate([model[name].shape])[0].tolist())
        if found != tuple(shape):
            raise InputError(f"{name!r} has the shape {found}, not {tuple(shape)}. {advice}")


def supported_hyperpriors(
    model: pm.Model,
    defaults: Hyperpriors,
    build: Callable[[Hyperpriors], pm.Model],
    method: str,
) -> dict[str, Any] | None:
    """Return the hyperpriors, besides the defaults, with which `build` makes this very model.

    If there are none, only NUTS will do, and the result is None.
    """
    standard = build(defaults)
    _require_same_data(model, standard)
    if set(model.named_vars) == set(standard.named_vars):
        changed = {
            name: model[name] if is_random(model[name]) else evaluate([model[name]])[0]
            for name in defaults
            if not same_graphs([model[name]], [standard[name]])
        }
        try:
            if same_model(model, build({**defaults, **changed}) if changed else standard):
                return changed
        except InputError:
            pass  # what stands in a hyperparameter's place is no hyperprior
    require_nuts(method)
    return None


def require_nuts(method: str) -> None:
    """Say that NUTS takes over, unless a fast back end was asked for by name."""
    if method not in ("auto", "nuts"):
        raise InputError(f'Only NUTS can sample this model. Drop `method="{method}"`.')
    log.warning(CHANGED)


def _require_same_data(model: pm.Model, standard: pm.Model) -> None:
    theirs = find_observations(model)
    for name, ours in find_observations(standard).items():
        # A model written from scratch may order its rows in another way, or keep empty ones.
        one, other = (np.sort(each[each != 0]) for each in (ours, theirs.get(name, ours)))
        if one.shape != other.shape or not np.allclose(one, other):
            raise InputError(
                f"The model's observed {name!r} are not those of the source. Give the model and "
                "the fit the same source and options."
            )


def parameter_names(model: pm.Model, by_unit: Sequence[str]) -> list[str]:
    """Return the free variables that have none of these dimensions, as a summary lists them."""
    dims = model.named_vars_to_dims
    return [rv.name for rv in model.free_RVs if not set(dims.get(rv.name, ())) & set(by_unit)]
