"""Draws of single numbers: truncated normals, and slices through tabulated hyperpriors."""

import math
from typing import Any, NamedTuple

import numpy as np

from rankprior.arrays import Floats
from rankprior.raters.gibbs.state import (
    NOISE_SLOT,
    PRECISION_SLOT,
    TASK_MEAN,
    TASK_SD,
    TASK_TREND,
    Tables,
    inlined,
    kernel,
)

GAUSSIAN, SPREAD, NOISE, PRECISION_SPREAD, RESCALING = range(5)


class Conditional(NamedTuple):
    """The full conditional of one number, of a `kind` that `log_density` knows.

    `weights` and `statistics` are the sufficient statistics of a population's members: their
    precisions and misses, or half their counts and sums of squares. `curvature` and `gradient`
    give a quadratic in a step, which moves the slot `pulled` by `pull` times as much. `floor` is
    added to the noise's variance.
    """

    kind: int
    slot: int
    weights: Floats
    statistics: Floats
    curvature: float
    gradient: float
    pulled: int
    pull: float
    floor: float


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
def log_density(target: Conditional, x: float, tables: Tables, hyper: Floats) -> float:
    kind, slot, weights, statistics, curvature, gradient, pulled, pull, floor = target
    if kind == GAUSSIAN:
        # A step x along a line, on which this slot moves by 1.
        total = x * (gradient - curvature * x / 2)
        if slot >= 0:
            total += log_prior(tables, slot, hyper[slot] + x)
        if pull != 0:
            total += log_prior(tables, pulled, hyper[pulled] + pull * x)
        return total
    if kind == RESCALING:
        # Task scores grow by exp(x), and the quadratic is in the factor that shrinks the slopes.
        total = log_prior(tables, TASK_MEAN, hyper[TASK_MEAN] * math.exp(x))
        total += log_prior(tables, TASK_SD, math.log(hyper[TASK_SD]) + x)
        if tables.free[TASK_TREND]:
            total += log_prior(tables, TASK_TREND, hyper[TASK_TREND] * math.exp(x)) + x
        for spread in range(len(hyper) - len(statistics), len(hyper)):  # those of the factors
            total += log_prior(tables, spread, math.log(hyper[spread]) + x)
        shrink = math.exp(-x)
        return total + (1 - len(weights)) * x + shrink * (gradient - curvature * shrink / 2)
    total = log_prior(tables, slot, x)
    if total == -np.inf:
        return total
    if kind == SPREAD:
        return total + _normal_marginal(math.exp(2 * x), weights, statistics)
    shape, rate = precision_prior(
        math.exp(x) if kind == NOISE else hyper[NOISE_SLOT],
        math.exp(x) if kind == PRECISION_SPREAD else hyper[PRECISION_SLOT],
        floor,
    )
    return total + _gamma_marginal(shape, rate, weights, statistics)


@inlined
def precision_prior(noise: float, spread: float, floor: float) -> tuple[float, float]:
    shape = 1 + 1 / (spread * spread)
    return shape, shape * (noise * noise + floor)


@kernel
def _normal_marginal(variance: float, precisions: Floats, misses: Floats) -> float:
    """Return the log likelihood of a population, with its members integrated out."""
    total, product = 0.0, 1.0
    for at in range(len(precisions)):
        widening = 1 + precisions[at] * variance
        total += precisions[at] * misses[at] ** 2 / widening
        product *= widening
        if product > 1e200:  # a log of many products is much cheaper than many logs
            total, product = total + math.log(product), 1.0
    return -(total + math.log(product)) / 2


@kernel
def _gamma_marginal(shape: float, rate: float, half_n: Floats, half_squares: Floats) -> float:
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
    rng: Any, target: Conditional, x: float, width: float, tables: Tables, hyper: Floats
) -> float:
    """Take one slice-sampling step from x (Neal 2003)."""
    level = log_density(target, x, tables, hyper) - rng.standard_exponential()
    left = x - width * rng.random()
    right = left + width
    steps_left = int(40 * rng.random())
    for _ in range(steps_left):
        if not log_density(target, left, tables, hyper) > level:
            break
        left -= width
    for _ in range(39 - steps_left):
        if not log_density(target, right, tables, hyper) > level:
            break
        right += width
    for _ in range(100):
        new = left + (right - left) * rng.random()
        if log_density(target, new, tables, hyper) > level:
            return new
        left, right = (new, right) if new < x else (left, new)
    return x


@kernel
def step_along(
    rng: Any,
    slot: int,
    curvature: float,
    gradient: float,
    pulled: int,
    pull: float,
    tables: Tables,
    hyper: Floats,
) -> float:
    target = Conditional(GAUSSIAN, slot, hyper, hyper, curvature, gradient, pulled, pull, 0.0)
    widest = 200 * tables.step[max(slot, 0)]
    return slice_draw(rng, target, 0.0, min(3 / math.sqrt(curvature), widest), tables, hyper)
