"""Hyperpriors as values that can be typed, printed and saved."""

import ast
from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.shape_utils import change_dist_size
from pymc.logprob.abstract import MeasurableOp
from pymc.logprob.transforms import IntervalTransform
from pymc.printing import str_for_dist

from rankprior.errors import InputError, reject_unknown
from rankprior.inference.graphs import evaluate, is_random

type Hyperpriors = Mapping[str, Any]
"""By name: text such as `"HalfNormal(sigma=1)"`, a PyMC `.dist()`, or a fixed value."""


def resolve(defaults: Hyperpriors, chosen: Hyperpriors | None) -> dict[str, Any]:
    """Lay the user's hyperpriors over the defaults, reading numbers given as text."""
    reject_unknown(chosen or {}, defaults, "hyperprior")
    merged = {**defaults, **(chosen or {})}
    for name, value in merged.items():
        if isinstance(value, str) and not value.strip(" <")[:1].isalpha():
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
        if not isinstance(dist.owner.op, MeasurableOp):
            raise ValueError("it must be a distribution, not a function of one")
        if dist.dtype != "float64" and "not saved" not in describe(dist):
            dist = _parse(name, describe(dist))  # made in another precision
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
    return lower is None or bool(np.any(evaluate([lower])[0] < 0))


def describe(hyperprior: Any) -> str:
    """Return a hyperprior as text that `add_variable` reads back.

    A PyMC object goes in angle brackets, with the parameters that PyMC keeps inside: a Gamma's
    scale, say, and not its rate. One that runs code of its own cannot be read back.
    """
    if not isinstance(hyperprior, pt.TensorVariable):
        return hyperprior if isinstance(hyperprior, str) else str(np.asarray(hyperprior).tolist())
    try:
        return f"<{_written(hyperprior)}>"
    except (StopIteration, ValueError):
        return f"<{str_for_dist(hyperprior).rpartition('~')[2].strip()}: not saved>"


def _written(variable: Any) -> str:
    if not is_random(variable):
        (value,) = evaluate([variable])
        return str(np.squeeze(value).tolist()).replace("inf", "1e999")
    op, inputs = variable.owner.op, variable.owner.inputs
    kinds = {name: getattr(getattr(pm, name), "rv_type", None) for name in pm.distributions.__all__}
    family = next(name for name, kind in kinds.items() if kind is type(op))
    if family == "Truncated":
        parameters = [op.base_rv_op.make_node(*inputs[:-2]).default_output(), *inputs[-2:]]
    else:
        parameters = inputs[1:] if family == "Mixture" else op.dist_params(variable.owner)
    return f"{family}({', '.join(map(_written, parameters))})"


def _parse(name: str, text: str) -> Any:
    """Read `Name(arguments)`. Only PyMC distributions can be named, and only numbers passed."""
    text = text.strip()
    if text.startswith("<") and any(mark in text for mark in ("f()", "<constant>", "not saved>")):
        raise InputError(
            f"The hyperprior for {name!r} was a PyMC object that a file cannot hold. Fit it again."
        )

    def read(node: Any) -> Any:
        if not isinstance(node, ast.Call):
            try:
                return np.asarray(ast.literal_eval(node), float)
            except (TypeError, ValueError) as error:
                raise _unreadable(name, text) from error
        family: Any = getattr(pm.distributions, getattr(node.func, "id", ""), None)
        known = isinstance(family, type) and issubclass(family, pm.Continuous)
        if not known and family not in (pm.Truncated, pm.Mixture):
            raise _unreadable(name, text)
        arguments = [read(argument) for argument in node.args]
        if family is pm.Mixture:
            weights, *parts = arguments
            return family.dist(weights, parts if len(parts) > 1 else parts[0])
        if known and text.startswith("<"):
            return pm.Distribution.dist.__func__(family, list(map(pt.as_tensor, arguments)))
        return family.dist(
            *arguments, **{str(word.arg): read(word.value) for word in node.keywords}
        )

    try:
        call = ast.parse(text.strip("<>"), mode="eval").body
    except SyntaxError as error:
        raise _unreadable(name, text) from error
    return read(call)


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
