"""Draws of one block given the rest.

Each population's mean and spread are drawn with its members integrated out, so that no funnel
slows them.
"""

import math
from typing import Any

import numpy as np

from rankprior.arrays import Floats
from rankprior.raters.gibbs.scalars import (
    NOISE,
    PRECISION_SPREAD,
    SPREAD,
    Conditional,
    precision_prior,
    slice_draw,
    step_along,
    truncated_normal,
)
from rankprior.raters.gibbs.state import (
    BIAS,
    FIRST_COLUMN,
    FIRST_EFFECT,
    NOISE_SLOT,
    PRECISION_SLOT,
    SLOPE,
    TASK_MEAN,
    TASK_SD,
    TASK_TREND,
    Data,
    State,
    Tables,
    kernel,
    mean_rating,
)


@kernel
def sum_up_workers(rng: Any, data: Data, state: State) -> None:
    """Draw the unrounded ratings, and refresh the sums that hold them or the task scores."""
    starts, task, low, high, columns = data.starts, data.task, data.low, data.high, data.columns
    values, latent, effects, precision, _, gram = state[:6]
    last = len(effects)
    for worker in range(len(precision)):
        begin, end = np.uint64(starts[worker]), np.uint64(starts[worker + 1])
        if len(low):
            root = math.sqrt(precision[worker])
            for at in range(begin, end):
                mean = mean_rating(effects, columns, worker, at, latent[task[at]])
                z = truncated_normal(rng, (low[at] - mean) * root, (high[at] - mean) * root)
                values[at] = mean + z / root
        t = tt = ty = y = yy = 0.0
        for at in range(begin, end):
            score, value = latent[task[at]], values[at]
            t, tt, ty = t + score, tt + score * score, ty + score * value
            y, yy = y + value, yy + value * value
        gram[BIAS, SLOPE, worker] = gram[SLOPE, BIAS, worker] = t
        gram[SLOPE, SLOPE, worker], gram[SLOPE, last, worker] = tt, ty
        gram[BIAS, last, worker], gram[last, last, worker] = y, yy
        for column in range(len(columns)):
            t = y = 0.0
            for at in range(begin, end):
                t += columns[column, at] * latent[task[at]]
                y += columns[column, at] * values[at]
            effect = FIRST_COLUMN + column
            gram[effect, SLOPE, worker] = gram[SLOPE, effect, worker] = t
            gram[effect, last, worker] = y


@kernel
def draw_precisions(rng: Any, data: Data, tables: Tables, state: State) -> None:
    _, _, effects, precision, hyper, gram = state[:6]
    last, size, by_size = len(effects), len(precision), data.by_size
    half_n, half_squares = np.empty(size), np.empty(size)
    for at in range(size):
        worker = by_size[at]
        squares = gram[last, last, worker]
        for one in range(last):
            fitted = -2 * gram[one, last, worker]
            for other in range(last):
                fitted += gram[one, other, worker] * effects[other, worker]
            squares += effects[one, worker] * fitted
        half_n[at] = gram[BIAS, BIAS, worker] / 2
        half_squares[at] = max(squares, 0.0) / 2
    for kind, slot, width in ((NOISE, NOISE_SLOT, 0.6), (PRECISION_SPREAD, PRECISION_SLOT, 8.0)):
        if tables.free[slot]:
            target = Conditional(kind, slot, half_n, half_squares, 0.0, 0.0, 0, 0.0, data.floor)
            step = width / math.sqrt(size)
            hyper[slot] = math.exp(
                slice_draw(rng, target, math.log(hyper[slot]), step, tables, hyper)
            )
    shape, rate = precision_prior(hyper[NOISE_SLOT], hyper[PRECISION_SLOT], data.floor)
    for at in range(size):
        precision[by_size[at]] = rng.standard_gamma(shape + half_n[at]) / (rate + half_squares[at])


@kernel
def draw_effect(rng: Any, effect: int, tables: Tables, state: State) -> None:
    _, _, effects, precision, hyper, gram = state[:6]
    last = len(effects)
    bias_precision = hyper[FIRST_EFFECT + 1] ** -2
    precisions, scores = np.empty(len(precision)), np.empty(len(precision))
    for worker in range(len(precision)):
        with_effect, with_bias = gram[effect, last, worker], gram[BIAS, last, worker]
        for other in range(1, last):
            if other != effect:
                with_effect -= gram[effect, other, worker] * effects[other, worker]
                with_bias -= gram[BIAS, other, worker] * effects[other, worker]
        information = gram[effect, effect, worker]
        if effect != BIAS:
            prior = bias_precision / precision[worker]
            overlap = gram[BIAS, effect, worker] / (gram[BIAS, BIAS, worker] + prior)
            information -= overlap * gram[BIAS, effect, worker]
            with_effect -= overlap * (with_bias + prior * hyper[FIRST_EFFECT])
        precisions[worker] = precision[worker] * max(information, 0.0)
        scores[worker] = precision[worker] * with_effect
    slot = FIRST_EFFECT + 2 * effect
    _draw_population(rng, slot, slot + 1, precisions, scores, effects[effect], tables, hyper)


@kernel
def draw_tasks(rng: Any, data: Data, tables: Tables, state: State) -> None:
    starts, task, columns, gold = data.starts, data.task, data.columns, data.gold
    values, latent, effects, precision, hyper, _ = state[:6]
    precisions, scores = np.zeros(len(latent)), np.zeros(len(latent))
    for worker in range(len(precision)):
        slope = effects[SLOPE, worker]
        weight = precision[worker] * slope
        for at in range(np.uint64(starts[worker]), np.uint64(starts[worker + 1])):
            rest = values[at] - mean_rating(effects, columns, worker, at, 0.0)
            precisions[task[at]] += weight * slope
            scores[task[at]] += weight * rest
    for at in range(len(latent)):
        if not math.isnan(gold[at]):
            precisions[at] = 1e12 / data.floor
            scores[at] = precisions[at] * gold[at]
    if tables.free[TASK_TREND]:
        _draw_trend(rng, precisions, scores, data, tables, state)
    for factor in range(len(data.task_levels)):
        _draw_factor(rng, factor, precisions, scores, data, tables, state)
    for at in range(len(latent)):
        scores[at] -= precisions[at] * state.expected[at]
    _draw_population(rng, int(TASK_MEAN), int(TASK_SD), precisions, scores, latent, tables, hyper)
    for at in range(len(latent)):
        latent[at] += state.expected[at]


@kernel
def _draw_trend(
    rng: Any, precisions: Floats, scores: Floats, data: Data, tables: Tables, state: State
) -> None:
    """Draw how much better the later tasks are, with the tasks integrated out."""
    hyper, expected, progress, slot = (
        state.hyper,
        state.expected,
        data.task_progress,
        int(TASK_TREND),
    )
    curvature = gradient = 0.0
    for at in range(len(progress)):
        kept = progress[at] / (1 + precisions[at] * hyper[TASK_SD] ** 2)
        curvature += kept * precisions[at] * progress[at]
        gradient += kept * (scores[at] - precisions[at] * (hyper[TASK_MEAN] + expected[at]))
    step = step_along(rng, slot, curvature, gradient, slot, 0.0, tables, hyper)
    hyper[slot] += step
    for at in range(len(progress)):
        expected[at] += step * progress[at]


@kernel
def _draw_factor(
    rng: Any,
    factor: int,
    precisions: Floats,
    scores: Floats,
    data: Data,
    tables: Tables,
    state: State,
) -> None:
    """Draw the effects of conditions or of blocks, with the tasks integrated out."""
    hyper, expected, level = state.hyper, state.expected, data.task_levels[factor]
    effects = state.levels[data.level_starts[factor] : data.level_starts[factor + 1]]
    pooled, totals = np.zeros(len(effects)), np.zeros(len(effects))
    for at in range(len(level)):
        expected[at] -= effects[level[at]]
        kept = 1 / (1 + precisions[at] * hyper[TASK_SD] ** 2)
        pooled[level[at]] += kept * precisions[at]
        totals[level[at]] += kept * (scores[at] - precisions[at] * expected[at])
    # Drawn around the tasks' mean, which can then move with them.
    spread = len(hyper) - len(data.task_levels) + factor
    _draw_population(rng, int(TASK_MEAN), spread, pooled, totals, effects, tables, hyper)
    for at in range(len(effects)):
        effects[at] -= hyper[TASK_MEAN]
    for at in range(len(level)):
        expected[at] += effects[level[at]]


@kernel
def _draw_population(
    rng: Any,
    slot: int,
    spread: int,
    precisions: Floats,
    scores: Floats,
    members: Floats,
    tables: Tables,
    hyper: Floats,
) -> None:
    """Draw a mean (at `slot`), a standard deviation (at `spread`) and the members, given data."""
    misses = np.empty(len(members))
    for at in range(len(members)):
        misses[at] = scores[at] / precisions[at] - hyper[slot] if precisions[at] > 0 else 0.0
    if tables.free[spread]:
        target = Conditional(SPREAD, spread, precisions, misses, 0.0, 0.0, 0, 0.0, 0.0)
        # However many members there are, a spread near zero is uncertain by orders of magnitude.
        x, step = (
            math.log(hyper[spread]),
            2.0 if rng.random() < 0.6 else 5 / math.sqrt(len(members)),
        )
        hyper[spread] = math.exp(slice_draw(rng, target, x, step, tables, hyper))
    variance = hyper[spread] ** 2
    if tables.free[slot]:
        curvature = gradient = 0.0
        for at in range(len(members)):
            weight = precisions[at] / (1 + precisions[at] * variance)
            curvature += weight
            gradient += weight * misses[at]
        hyper[slot] += step_along(rng, slot, curvature, gradient, slot, 0.0, tables, hyper)
    for at in range(len(members)):
        total = precisions[at] + 1 / variance
        members[at] = (
            scores[at] + hyper[slot] / variance + math.sqrt(total) * rng.standard_normal()
        ) / total
