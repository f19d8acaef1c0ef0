"""Hyperpriors as values that can be typed, printed and saved."""

import ast
from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.shape_utils import change_dist_size
from pymc.logprob.transforms import IntervalTransform

from rankprior.errors import InputError, reject_unknown
from rankprior.inference.interpreter import interpret
from rankprior.storage import describe

type Hyperpriors = Mapping[str, Any]
"""By name: text such as `"HalfNormal(sigma=1)"`, a PyMC `.dist()`, or a fixed value."""


def resolve(defaults: Hyperpriors, chosen: Hyperpriors | None) -> dict[str, Any]:
    """Lay the user's hyperpriors over the defaults, reading numbers given as text."""
    reject_unknown(chosen or {}, defaults, "hyperprior")
    merged = {**defaults, **(chosen or {})}
    for name, value in merged.items():
        if isinstance(value, str) and not value.strip()[:1].isalpha():
            merged[name] = _literal(name, value)
    return merged


def is_fixed(hyperprior: Any) -> bool:
    return not isinstance(hyperprior, str | pt.TensorVariable)


def add_variable(
    name: str, hyperprior: Any, dims: str | None = None, positive: bool = False
) -> Any:
    """Add a hyperparameter to the open model: random if given a distribution, else constant."""
    model = pm.modelcontext(None)
    shape = (len(model.coords[dims]),) if dims else ()
    try:
        if is_fixed(hyperprior):
            value = np.broadcast_to(np.asarray(hyperprior, dtype=np.float64), shape)
            if not np.isfinite(value).all() or (positive and (value <= 0).any()):
                raise ValueError("the value must be finite" + " and positive" * positive)
            return pm.Deterministic(name, pt.as_tensor(value), dims=dims)
        dist = _parse(name, hyperprior) if isinstance(hyperprior, str) else hyperprior
        # Resizing also copies, so that naming the variable leaves the user's object alone.
        dist = change_dist_size(dist, shape if dist.owner.op.ndim_supp == 0 else ())
        if dist.type.shape != shape:
            raise ValueError(f"its shape must be {shape}")
        variable = model.register_rv(dist, name, dims=dims and (dims,))
        if positive and _may_be_negative(variable, model.rvs_to_transforms[variable]):
            raise ValueError("it must allow only positive values")
    except InputError:
        raise
    except (TypeError, ValueError, AttributeError) as error:
        raise InputError(
            f"The hyperprior {describe(hyperprior)} does not suit {name!r}: {error}."
        ) from error
    return variable


def _may_be_negative(variable: Any, transform: Any) -> bool:
    if not isinstance(transform, IntervalTransform):
        return transform is None
    lower = transform.args_fn(*variable.owner.inputs)[0]
    return lower is None or bool(np.any(interpret([], pt.as_tensor(lower))() < 0))


def _parse(name: str, text: str) -> Any:
    """Read `Name(arguments)`. Only a PyMC distribution can be named, and only numbers passed."""
    try:
        call: Any = ast.parse(text.strip(), mode="eval").body
        family = getattr(pm.distributions, call.func.id)
        if not issubclass(family, pm.Continuous):
            raise TypeError(text)
        arguments = [np.asarray(ast.literal_eval(node), float) for node in call.args]
        keywords = {
            word.arg: np.asarray(ast.literal_eval(word.value), float) for word in call.keywords
        }
    except (SyntaxError, AttributeError, TypeError, ValueError) as error:
        raise _unreadable(name, text) from error
    return family.dist(*arguments, **keywords)


def _literal(name: str, text: str) -> Any:
    try:
        return ast.literal_eval(text.strip())
    except (SyntaxError, ValueError) as error:
        raise _unreadable(name, text) from error


def _unreadable(name: str, text: str) -> InputError:
    return InputError(
        f"The hyperprior for {name!r} must be a number or a continuous PyMC distribution, such as "
        f"'LogNormal(mu=2, sigma=1)'; got {text!r}."
    )
