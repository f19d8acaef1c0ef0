"""Draws of single numbers: truncated normals, and slices through tabulated hyperpriors."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, cast

import numba
import numpy as np

from rankprior.arrays import Flags, Floats

# No "nnan" or "ninf": open ends and impossible values are infinite on purpose.
FAST = {"reassoc", "contract", "arcp", "nsz"}


def kernel[F: Callable[..., Any]](function: F) -> F:
    return cast(F, numba.njit(function, cache=True, nogil=True, fastmath=FAST, error_model="numpy"))


def inlined[F: Callable[..., Any]](function: F) -> F:
    return cast(F, numba.njit(function, inline="always", fastmath=FAST, error_model="numpy"))


GAUSSIAN, SPREAD, NOISE, PRECISION_SPREAD, RESCALING = range(5)
TASK_MEAN, TASK_SD, NOISE_SLOT, PRECISION_SLOT, FIRST_EFFECT = range(5)


class Tables(NamedTuple):
    """Each hyperparameter's log prior on an even grid: of its log, if it is a scale."""

    start: Floats
    step: Floats
    values: Floats
    free: Flags


class Target(NamedTuple):
    """A density over one number. `kind` says how `log_target` reads the rest."""

    kind: int
    slot: int
    a: float
    b: float
    c: float
    first: Floats
    second: Floats


@inlined
def truncated_normal(rng: Any, low: float, high: float) -> float:
    """Draw a standard normal between bounds, by whichever rejection scheme suits them."""
    sign = 1.0
    if low + high < 0:
        low, high, sign = -high, -low, -1.0
    nearest = max(low, 0.0)
    if (high - low) * max(low, 0.6) < 1.3:
        while True:
            z = low + (high - low) * rng.random()
            if 2 * rng.standard_exponential() > z * z - nearest * nearest:
                return sign * z
    if low > -0.3:
        rate = (low + math.sqrt(low * low + 4)) / 2
        while True:
            z = low + rng.standard_exponential() / rate
            if z < high and 2 * rng.standard_exponential() > (z - rate) ** 2:
                return sign * z
    while True:
        z = rng.standard_normal()
        if low < z < high:
            return sign * z


@kernel
def log_prior(tables: Tables, slot: int, x: float) -> float:
    place = (x - tables.start[slot]) / tables.step[slot]
    if not 0 <= place < tables.values.shape[1] - 1:
        return -np.inf
    left, part = int(place), place % 1
    return (1 - part) * tables.values[slot, left] + part * tables.values[slot, left + 1]


@kernel
def log_target(target: Target, x: float, tables: Tables, hyper: Floats) -> float:
    kind, slot, a, b, c, first, second = target
    if kind == GAUSSIAN:
        # A step x along a line, on which this slot moves by 1 and the task mean by c.
        total = x * (b - a * x / 2)
        if slot >= 0:
            total += log_prior(tables, slot, hyper[slot] + x)
        if c != 0:
            total += log_prior(tables, TASK_MEAN, hyper[TASK_MEAN] + c * x)
        return total
    if kind == RESCALING:
        # Task scores grow by exp(x) and slopes shrink to match; a, b and c sum up the slopes.
        total = log_prior(tables, TASK_MEAN, hyper[TASK_MEAN] * math.exp(x))
        total += log_prior(tables, TASK_SD, math.log(hyper[TASK_SD]) + x)
        return total + (1 - c) * x - a * math.exp(-2 * x) / 2 + b * math.exp(-x)
    total = log_prior(tables, slot, x)
    if total == -np.inf:
        return total
    if kind == SPREAD:
        return total + _spread_evidence(math.exp(2 * x), a, first, second)
    noise = math.exp(x) if kind == NOISE else hyper[NOISE_SLOT]
    shape = 1 + (math.exp(-2 * x) if kind == PRECISION_SPREAD else hyper[PRECISION_SLOT] ** -2)
    return total + _precision_evidence(shape, shape * noise**2, first, second)


@kernel
def _spread_evidence(variance: float, mean: float, precisions: Floats, estimates: Floats) -> float:
    """Return the log likelihood of a population, with its members integrated out."""
    total, product = 0.0, 1.0
    for at in range(len(precisions)):
        widening = 1 + precisions[at] * variance
        total += precisions[at] * (estimates[at] - mean) ** 2 / widening
        product *= widening
        if product > 1e200:  # a log of many products is much cheaper than many logs
            total, product = total + math.log(product), 1.0
    return -(total + math.log(product)) / 2


@kernel
def _precision_evidence(shape: float, rate: float, half_n: Floats, half_squares: Floats) -> float:
    """Return the log likelihood of the gamma over precisions. Workers come sorted by `half_n`."""
    total, at = 0.0, 0
    while at < len(half_n):
        n, begin, logs, product = half_n[at], at, 0.0, 1.0
        while at < len(half_n) and half_n[at] == n:
            product *= 1 + half_squares[at] / rate
            if product > 1e200:
                logs, product = logs + math.log(product), 1.0
            at += 1
        each = math.lgamma(shape + n) - math.lgamma(shape) - n * math.log(rate)
        total += (at - begin) * each - (shape + n) * (logs + math.log(product))
    return total


@kernel
def slice_draw(
    rng: Any, target: Target, x: float, width: float, tables: Tables, hyper: Floats
) -> float:
    """Take one slice-sampling step from x (Neal 2003)."""
    level = log_target(target, x, tables, hyper) - rng.standard_exponential()
    left = x - width * rng.random()
    right = left + width
    steps_left = int(40 * rng.random())
    for _ in range(steps_left):
        if not log_target(target, left, tables, hyper) > level:
            break
        left -= width
    for _ in range(39 - steps_left):
        if not log_target(target, right, tables, hyper) > level:
            break
        right += width
    for _ in range(100):
        new = left + (right - left) * rng.random()
        if log_target(target, new, tables, hyper) > level:
            return new
        left, right = (new, right) if new < x else (left, new)
    return x


@kernel
def step_along(
    rng: Any,
    slot: int,
    curvature: float,
    gradient: float,
    task_pull: float,
    tables: Tables,
    hyper: Floats,
) -> float:
    target = Target(GAUSSIAN, slot, curvature, gradient, task_pull, hyper, hyper)
    widest = 200 * tables.step[max(slot, 0)]
    return slice_draw(rng, target, 0.0, min(3 / math.sqrt(curvature), widest), tables, hyper)
