"""One sweep over every unknown. Ratings and scores are measured from the design's centre.

Each population's mean and spread are drawn with its members integrated out, so that no funnel
slows them. Extra moves follow the ridges along which tasks and workers trade off.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from rankprior.arrays import Flags, Floats, Ints
from rankprior.raters.gibbs.scalars import (
    FIRST_EFFECT,
    GAUSSIAN,
    NOISE,
    NOISE_SLOT,
    PRECISION_SLOT,
    PRECISION_SPREAD,
    RESCALING,
    SPREAD,
    TASK_MEAN,
    TASK_SD,
    Tables,
    Target,
    kernel,
    slice_draw,
    truncated_normal,
)

BIAS, SLOPE, FIRST_COLUMN = range(3)


class Data(NamedTuple):
    """The panel. `low` and `high` are empty unless ratings are rounded."""

    starts: Ints
    task: Any
    low: Floats
    high: Floats
    columns: Floats
    column_means: Floats
    gold: Floats
    mostly_clipped: Flags
    worker_group: Ints
    task_group: Ints
    group_is_free: Flags
    by_size: Ints
    floor: float
    has_slope: bool


class State(NamedTuple):
    """A chain's current values. `gram` holds each worker's sums of products of the effects'
    columns, with the unrounded rating as a last column."""

    values: Floats
    latent: Floats
    effects: Floats
    precision: Floats
    hyper: Floats
    gram: Floats


@kernel
def advance(rng: Any, data: Data, tables: Tables, state: State, thin: int, out: Any) -> None:
    """Fill each row of `out` after `thin` more sweeps: hyperparameters, tasks, then workers."""
    for row in out:
        for _ in range(thin):
            _sum_up_workers(rng, data, state)
            _draw_precisions(rng, data, tables, state)
            # Bias is integrated out of the other effects' draws, and so must come last.
            for effect in range(len(state.effects) - 1, -1, -1):
                if effect != SLOPE or data.has_slope:
                    _draw_effect(rng, effect, tables, state)
            _draw_tasks(rng, data, tables, state)
            for effect in range(len(state.effects)):
                if effect != SLOPE:
                    _trade_with_tasks(rng, effect, data, tables, state)
            if len(data.group_is_free) > 1:
                _move_groups(rng, data, state)
            if data.has_slope and data.group_is_free.all():
                _rescale(rng, tables, state)
            if data.mostly_clipped.any():
                _slide_clipped(rng, data, state)
        at = _record(row, 0, state.hyper)
        at = _record(row, at, state.latent)
        at = _record(row, at, state.precision)
        for effect in range(len(state.effects)):
            if effect != SLOPE or data.has_slope:
                at = _record(row, at, state.effects[effect])


@kernel
def _record(row: Any, at: int, values: Floats) -> int:
    for place in range(len(values)):
        row[at + place] = values[place]
    return at + len(values)


@kernel
def _sum_up_workers(rng: Any, data: Data, state: State) -> None:
    """Draw the unrounded ratings, and refresh the sums that hold them or the task scores."""
    starts, task, low, high, columns = data.starts, data.task, data.low, data.high, data.columns
    values, latent, effects, precision, _, gram = state
    last = len(effects)
    for worker in range(len(precision)):
        begin, end = np.uint64(starts[worker]), np.uint64(starts[worker + 1])
        if len(low):
            root = math.sqrt(precision[worker])
            for at in range(begin, end):
                mean = effects[BIAS, worker] + effects[SLOPE, worker] * latent[task[at]]
                for column in range(len(columns)):
                    mean += effects[FIRST_COLUMN + column, worker] * columns[column, at]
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
                t, y = (
                    t + columns[column, at] * latent[task[at]],
                    y + columns[column, at] * values[at],
                )
            effect = FIRST_COLUMN + column
            gram[effect, SLOPE, worker] = gram[SLOPE, effect, worker] = t
            gram[effect, last, worker] = y


@kernel
def _draw_precisions(rng: Any, data: Data, tables: Tables, state: State) -> None:
    _, _, effects, precision, hyper, gram = state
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
        half_squares[at] = max(squares, 0.0) / 2 + half_n[at] * data.floor
    for kind, slot, width in ((NOISE, NOISE_SLOT, 0.6), (PRECISION_SPREAD, PRECISION_SLOT, 8.0)):
        if tables.free[slot]:
            target = Target(kind, slot, 0.0, 0.0, 0.0, half_n, half_squares)
            step = width / math.sqrt(size)
            hyper[slot] = math.exp(
                slice_draw(rng, target, math.log(hyper[slot]), step, tables, hyper)
            )
    shape = 1 + hyper[PRECISION_SLOT] ** -2
    rate = shape * hyper[NOISE_SLOT] ** 2
    for at in range(size):
        precision[by_size[at]] = rng.standard_gamma(shape + half_n[at]) / (rate + half_squares[at])


@kernel
def _draw_effect(rng: Any, effect: int, tables: Tables, state: State) -> None:
    _, _, effects, precision, hyper, gram = state
    last = len(effects)
    bias_precision = hyper[FIRST_EFFECT + 1] ** -2
    precisions, scores = np.empty(len(precision)), np.empty(len(precision))
    for worker in range(len(precision)):
        own, with_bias = gram[effect, last, worker], gram[BIAS, last, worker]
        for other in range(1, last):
            if other != effect:
                own -= gram[effect, other, worker] * effects[other, worker]
                with_bias -= gram[BIAS, other, worker] * effects[other, worker]
        information = gram[effect, effect, worker]
        if effect != BIAS:
            prior = bias_precision / precision[worker]
            overlap = gram[BIAS, effect, worker] / (gram[BIAS, BIAS, worker] + prior)
            information -= overlap * gram[BIAS, effect, worker]
            own -= overlap * (with_bias + prior * hyper[FIRST_EFFECT])
        precisions[worker] = precision[worker] * max(information, 0.0)
        scores[worker] = precision[worker] * own
    slot = FIRST_EFFECT + 2 * effect
    _draw_population(rng, slot, precisions, scores, effects[effect], tables, hyper)


@kernel
def _draw_tasks(rng: Any, data: Data, tables: Tables, state: State) -> None:
    starts, task, columns, gold = data.starts, data.task, data.columns, data.gold
    values, latent, effects, precision, hyper, _ = state
    precisions, scores = np.zeros(len(latent)), np.zeros(len(latent))
    for worker in range(len(precision)):
        begin, end = np.uint64(starts[worker]), np.uint64(starts[worker + 1])
        bias, slope = effects[BIAS, worker], effects[SLOPE, worker]
        weight = precision[worker] * slope
        for at in range(begin, end):
            precisions[task[at]] += weight * slope
            scores[task[at]] += weight * (values[at] - bias)
        for column in range(len(columns)):
            pull = weight * effects[FIRST_COLUMN + column, worker]
            for at in range(begin, end):
                scores[task[at]] -= pull * columns[column, at]
    for at in range(len(latent)):
        if not math.isnan(gold[at]):
            precisions[at] = 1e12 / data.floor
            scores[at] = precisions[at] * gold[at]
    _draw_population(rng, int(TASK_MEAN), precisions, scores, latent, tables, hyper)


@kernel
def _draw_population(
    rng: Any,
    slot: int,
    precisions: Floats,
    scores: Floats,
    members: Floats,
    tables: Tables,
    hyper: Floats,
) -> None:
    """Draw a mean (at `slot`), a spread (after it) and the members, given their evidence."""
    estimates = np.empty(len(members))
    for at in range(len(members)):
        estimates[at] = scores[at] / precisions[at] if precisions[at] > 0 else 0.0
    if tables.free[slot + 1]:
        target = Target(SPREAD, slot + 1, hyper[slot], 0.0, 0.0, precisions, estimates)
        x, step = math.log(hyper[slot + 1]), 5 / math.sqrt(len(members))
        hyper[slot + 1] = math.exp(slice_draw(rng, target, x, step, tables, hyper))
    variance = hyper[slot + 1] ** 2
    if tables.free[slot]:
        curvature = gradient = 0.0
        for at in range(len(members)):
            weight = precisions[at] / (1 + precisions[at] * variance)
            curvature, gradient = (
                curvature + weight,
                gradient + weight * (estimates[at] - hyper[slot]),
            )
        hyper[slot] += _step_along(rng, slot, curvature, gradient, 0.0, tables, hyper)
    for at in range(len(members)):
        total = precisions[at] + 1 / variance
        members[at] = (
            scores[at] + hyper[slot] / variance + math.sqrt(total) * rng.standard_normal()
        ) / total


@kernel
def _step_along(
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


@kernel
def _trade_with_tasks(rng: Any, effect: int, data: Data, tables: Tables, state: State) -> None:
    """Raise an effect for all workers, and lower the tasks by as much as keeps the ratings."""
    starts, task, columns = data.starts, data.task, data.columns
    values, latent, effects, precision, hyper, _ = state
    slot = FIRST_EFFECT + 2 * effect
    moves_mean = tables.free[slot]
    if effect != BIAS and not moves_mean:
        return
    lowering = data.column_means[effect]
    task_pull = -lowering.mean() if tables.free[TASK_MEAN] else 0.0
    curvature = gradient = 0.0
    for at in range(len(latent)):
        change = (-lowering[at] - task_pull) / hyper[TASK_SD]
        curvature += change * change
        gradient -= change * (latent[at] - hyper[TASK_MEAN]) / hyper[TASK_SD]
    meets_ratings = effect != BIAS or not data.group_is_free.all()
    for worker in range(len(precision)):
        slope = effects[SLOPE, worker]
        rise = slope if effect == BIAS else 1.0
        change = (rise - moves_mean) / hyper[slot + 1]
        curvature += change * change
        gradient -= change * (effects[effect, worker] - hyper[slot]) / hyper[slot + 1]
        if meets_ratings:
            for at in range(np.uint64(starts[worker]), np.uint64(starts[worker + 1])):
                miss = values[at] - effects[BIAS, worker] - slope * latent[task[at]]
                for column in range(len(columns)):
                    miss -= effects[FIRST_COLUMN + column, worker] * columns[column, at]
                own = slope if effect == BIAS else columns[effect - FIRST_COLUMN, at]
                change = own - slope * lowering[task[at]]
                curvature += precision[worker] * change * change
                gradient += precision[worker] * change * miss
    step = _step_along(
        rng, slot if moves_mean else -1, curvature, gradient, task_pull, tables, hyper
    )
    hyper[slot] += step * moves_mean
    hyper[TASK_MEAN] += step * task_pull
    for at in range(len(latent)):
        latent[at] -= step * lowering[at]
    for worker in range(len(precision)):
        effects[effect, worker] += step * (effects[SLOPE, worker] if effect == BIAS else 1.0)


@kernel
def _move_groups(rng: Any, data: Data, state: State) -> None:
    """Trade bias against scores within each group of workers that shares no task with the rest."""
    _, latent, effects, precision, hyper, _ = state
    task_group, worker_group = data.task_group, data.worker_group
    curvature, steps = np.zeros(len(data.group_is_free)), np.zeros(len(data.group_is_free))
    for at in range(len(latent)):
        curvature[task_group[at]] += hyper[TASK_SD] ** -2
        steps[task_group[at]] += (latent[at] - hyper[TASK_MEAN]) / hyper[TASK_SD] ** 2
    for worker in range(len(precision)):
        weight = effects[SLOPE, worker] / hyper[FIRST_EFFECT + 1] ** 2
        curvature[worker_group[worker]] += weight * effects[SLOPE, worker]
        steps[worker_group[worker]] -= weight * (effects[BIAS, worker] - hyper[FIRST_EFFECT])
    for group in range(len(steps)):
        draw = (steps[group] + math.sqrt(curvature[group]) * rng.standard_normal()) / curvature[
            group
        ]
        steps[group] = draw if data.group_is_free[group] else 0.0
    for at in range(len(latent)):
        latent[at] -= steps[task_group[at]]
    for worker in range(len(precision)):
        effects[BIAS, worker] += steps[worker_group[worker]] * effects[SLOPE, worker]


@kernel
def _rescale(rng: Any, tables: Tables, state: State) -> None:
    """Stretch all task scores and shrink all slopes, which no rating notices."""
    _, latent, effects, precision, hyper, _ = state
    if not (tables.free[TASK_MEAN] and tables.free[TASK_SD]):
        return
    slot, size = FIRST_EFFECT + 2 * SLOPE, len(precision)
    squares = sums = 0.0
    for worker in range(size):
        squares += (effects[SLOPE, worker] / hyper[slot + 1]) ** 2
        sums += effects[SLOPE, worker] * hyper[slot] / hyper[slot + 1] ** 2
    target = Target(RESCALING, slot, squares, sums, float(size), hyper, hyper)
    step = min(3 * hyper[slot + 1] / math.sqrt(size), 1.0)
    factor = math.exp(slice_draw(rng, target, 0.0, step, tables, hyper))
    hyper[TASK_MEAN] *= factor
    hyper[TASK_SD] *= factor
    for at in range(len(latent)):
        latent[at] *= factor
    for worker in range(size):
        effects[SLOPE, worker] /= factor


@kernel
def _slide_clipped(rng: Any, data: Data, state: State) -> None:
    """Move each task together with its clipped ratings, as far as they stay beyond the end.

    A task that nearly everyone puts at an end is otherwise held in place by its own unrounded
    ratings. Those are left stale here, so this must come just before they are drawn again.
    """
    starts, task, low, high, columns = data.starts, data.task, data.low, data.high, data.columns
    values, latent, effects, precision, hyper, _ = state
    curvature = np.full(len(latent), hyper[TASK_SD] ** -2)
    gradient = (hyper[TASK_MEAN] - latent) * curvature
    least, most = np.full(len(latent), -np.inf), np.full(len(latent), np.inf)
    for worker in range(len(precision)):
        bias, slope = effects[BIAS, worker], effects[SLOPE, worker]
        for at in range(np.uint64(starts[worker]), np.uint64(starts[worker + 1])):
            own = task[at]
            if not data.mostly_clipped[own]:
                continue
            if high[at] - low[at] == np.inf:
                down, up = (low[at] - values[at]) / slope, (high[at] - values[at]) / slope
                least[own], most[own] = (
                    max(least[own], min(down, up)),
                    min(most[own], max(down, up)),
                )
            else:
                miss = values[at] - bias - slope * latent[own]
                for column in range(len(columns)):
                    miss -= effects[FIRST_COLUMN + column, worker] * columns[column, at]
                curvature[own] += precision[worker] * slope * slope
                gradient[own] += precision[worker] * slope * miss
    for at in range(len(latent)):
        if data.mostly_clipped[at] and least[at] < most[at]:
            mean, root = gradient[at] / curvature[at], math.sqrt(curvature[at])
            z = truncated_normal(rng, (least[at] - mean) * root, (most[at] - mean) * root)
            latent[at] += mean + z / root
