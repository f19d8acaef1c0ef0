"""One sweep over every unknown."""

from typing import Any

from rankprior.arrays import Floats
from rankprior.raters.gibbs.conditionals import (
    draw_effect,
    draw_precisions,
    draw_tasks,
    sum_up_workers,
)
from rankprior.raters.gibbs.ridges import move_groups, rescale, slide_clipped, trade_with_tasks
from rankprior.raters.gibbs.state import SLOPE, Data, State, Tables, cached_kernel, kernel


@cached_kernel
def advance(rng: Any, data: Data, tables: Tables, state: State, thin: int, out: Any) -> None:
    """Fill each row of `out` after `thin` more sweeps: hyperparameters, tasks, factors, workers."""
    for row in out:
        for _ in range(thin):
            sum_up_workers(rng, data, state)
            draw_precisions(rng, data, tables, state)
            # Bias is integrated out of the other effects' draws, and so must come last.
            for effect in range(len(state.effects) - 1, -1, -1):
                if effect != SLOPE or data.has_slope:
                    draw_effect(rng, effect, tables, state)
            draw_tasks(rng, data, tables, state)
            for effect in range(len(state.effects)):
                if effect != SLOPE:
                    trade_with_tasks(rng, effect, data, tables, state)
            if len(data.group_is_free) > 1:
                move_groups(rng, data, state)
            if data.has_slope and data.group_is_free.all():
                rescale(rng, tables, state)
            if data.mostly_clipped.any():
                slide_clipped(rng, data, state)
        at = _record(row, 0, state.hyper)
        at = _record(row, at, state.latent)
        at = _record(row, at, state.levels)
        at = _record(row, at, state.precision)
        for effect in range(len(state.effects)):
            if effect != SLOPE or data.has_slope:
                at = _record(row, at, state.effects[effect])


@kernel
def _record(row: Any, at: int, values: Floats) -> int:
    for place in range(len(values)):
        row[at + place] = values[place]
    return at + len(values)
