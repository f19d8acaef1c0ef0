"""Moves along the ridges where tasks and workers trade off, which blocks alone cross slowly."""

import math
from typing import Any

import numpy as np

from rankprior.raters.gibbs.scalars import (
    RESCALING,
    Conditional,
    slice_draw,
    step_along,
    truncated_normal,
)
from rankprior.raters.gibbs.state import (
    BIAS,
    FIRST_COLUMN,
    FIRST_EFFECT,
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
def trade_with_tasks(rng: Any, effect: int, data: Data, tables: Tables, state: State) -> None:
    """Raise an effect for all workers, and lower the tasks by as much as keeps the ratings."""
    starts, task, columns = data.starts, data.task, data.columns
    values, latent, effects, precision, hyper, _ = state[:6]
    slot = FIRST_EFFECT + 2 * effect
    moves_mean = tables.free[slot]
    if effect != BIAS and not moves_mean:
        return
    lowering = data.column_means[effect]
    # The tasks' population follows them: by its trend against drift, and else by its mean.
    by_trend = effect == data.drift and tables.free[TASK_TREND]
    pulled = TASK_TREND if by_trend else TASK_MEAN
    pull = -1.0 if by_trend else -lowering.mean() * tables.free[TASK_MEAN]
    curvature = gradient = 0.0
    for at in range(len(latent)):
        followed = pull * data.task_progress[at] if by_trend else pull
        change = (-lowering[at] - followed) / hyper[TASK_SD]
        curvature += change * change
        gradient -= change * (latent[at] - state.expected[at] - hyper[TASK_MEAN]) / hyper[TASK_SD]
    meets_ratings = effect != BIAS or not data.group_is_free.all()
    for worker in range(len(precision)):
        slope = effects[SLOPE, worker]
        rise = slope if effect == BIAS else 1.0
        change = (rise - moves_mean) / hyper[slot + 1]
        curvature += change * change
        gradient -= change * (effects[effect, worker] - hyper[slot]) / hyper[slot + 1]
        if meets_ratings:
            for at in range(np.uint64(starts[worker]), np.uint64(starts[worker + 1])):
                miss = values[at] - mean_rating(effects, columns, worker, at, latent[task[at]])
                gain = slope if effect == BIAS else columns[effect - FIRST_COLUMN, at]
                change = gain - slope * lowering[task[at]]
                curvature += precision[worker] * change * change
                gradient += precision[worker] * change * miss
    step = step_along(
        rng, slot if moves_mean else -1, curvature, gradient, pulled, pull, tables, hyper
    )
    hyper[slot] += step * moves_mean
    hyper[pulled] += step * pull
    for at in range(len(latent)):
        latent[at] -= step * lowering[at]
        state.expected[at] += by_trend * step * pull * data.task_progress[at]
    for worker in range(len(precision)):
        effects[effect, worker] += step * (effects[SLOPE, worker] if effect == BIAS else 1.0)


@kernel
def move_groups(rng: Any, data: Data, state: State) -> None:
    """Trade bias against scores within each group of workers that shares no task with the rest."""
    _, latent, effects, precision, hyper, _ = state[:6]
    task_group, worker_group = data.task_group, data.worker_group
    curvature, steps = np.zeros(len(data.group_is_free)), np.zeros(len(data.group_is_free))
    for at in range(len(latent)):
        curvature[task_group[at]] += hyper[TASK_SD] ** -2
        miss = latent[at] - state.expected[at] - hyper[TASK_MEAN]
        steps[task_group[at]] += miss / hyper[TASK_SD] ** 2
    for worker in range(len(precision)):
        weight = effects[SLOPE, worker] / hyper[FIRST_EFFECT + 1] ** 2
        curvature[worker_group[worker]] += weight * effects[SLOPE, worker]
        steps[worker_group[worker]] -= weight * (effects[BIAS, worker] - hyper[FIRST_EFFECT])
    for group in range(len(steps)):
        noise = math.sqrt(curvature[group]) * rng.standard_normal()
        draw = (steps[group] + noise) / curvature[group]
        steps[group] = draw if data.group_is_free[group] else 0.0
    for at in range(len(latent)):
        latent[at] -= steps[task_group[at]]
    for worker in range(len(precision)):
        effects[BIAS, worker] += steps[worker_group[worker]] * effects[SLOPE, worker]


@kernel
def rescale(rng: Any, tables: Tables, state: State) -> None:
    """Stretch all task scores and shrink all slopes, which no rating notices."""
    _, latent, effects, precision, hyper, _ = state[:6]
    factors = FIRST_EFFECT + 2 * len(effects)
    if not (tables.free[TASK_MEAN] and tables.free[TASK_SD] and tables.free[factors:].all()):
        return
    if hyper[TASK_TREND] and not tables.free[TASK_TREND]:
        return
    slot, size = FIRST_EFFECT + 2 * SLOPE, len(precision)
    squares = sums = 0.0
    for worker in range(size):
        squares += (effects[SLOPE, worker] / hyper[slot + 1]) ** 2
        sums += effects[SLOPE, worker] * hyper[slot] / hyper[slot + 1] ** 2
    target = Conditional(RESCALING, slot, precision, hyper[factors:], squares, sums, 0, 0.0, 0.0)
    step = min(3 * hyper[slot + 1] / math.sqrt(size), 1.0)
    factor = math.exp(slice_draw(rng, target, 0.0, step, tables, hyper))
    hyper[TASK_MEAN] *= factor
    hyper[TASK_SD] *= factor
    hyper[TASK_TREND] *= factor
    for stretched in (latent, state.expected, state.levels, hyper[factors:]):
        for at in range(len(stretched)):
            stretched[at] *= factor
    for worker in range(size):
        effects[SLOPE, worker] /= factor


@kernel
def slide_clipped(rng: Any, data: Data, state: State) -> None:
    """Move each task together with its clipped ratings, as far as they stay beyond the end.

    A task that nearly everyone puts at an end is otherwise held in place by its unrounded
    ratings. Those are left stale here, so this must come just before they are drawn again.
    """
    starts, task, low, high, columns = data.starts, data.task, data.low, data.high, data.columns
    values, latent, effects, precision, hyper, _ = state[:6]
    curvature = np.full(len(latent), hyper[TASK_SD] ** -2)
    gradient = (hyper[TASK_MEAN] + state.expected - latent) * curvature
    least, most = np.full(len(latent), -np.inf), np.full(len(latent), np.inf)
    for worker in range(len(precision)):
        slope = effects[SLOPE, worker]
        for at in range(np.uint64(starts[worker]), np.uint64(starts[worker + 1])):
            rated = task[at]
            if not data.mostly_clipped[rated]:
                continue
            if high[at] - low[at] == np.inf:
                down, up = (low[at] - values[at]) / slope, (high[at] - values[at]) / slope
                least[rated] = max(least[rated], min(down, up))
                most[rated] = min(most[rated], max(down, up))
            else:
                miss = values[at] - mean_rating(effects, columns, worker, at, latent[rated])
                curvature[rated] += precision[worker] * slope * slope
                gradient[rated] += precision[worker] * slope * miss
    for at in range(len(latent)):
        if data.mostly_clipped[at] and least[at] < most[at]:
            mean, root = gradient[at] / curvature[at], math.sqrt(curvature[at])
            z = truncated_normal(rng, (least[at] - mean) * root, (most[at] - mean) * root)
            latent[at] += mean + z / root
