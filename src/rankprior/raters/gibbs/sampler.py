"""Set the Gibbs sampler up from the hyperpriors and the design, and label what it draws."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pymc as pm
import xarray as xr

from rankprior.arrays import Floats, in_blocks
from rankprior.errors import InputError
from rankprior.inference.chains import WARM_UP, run_chains
from rankprior.inference.diagnostics import CHAINS, Diagnostics
from rankprior.inference.graphs import evaluate
from rankprior.inference.hyperpriors import Hyperpriors
from rankprior.inference.idata import as_tree
from rankprior.inference.specification import new_model
from rankprior.raters.design import Design
from rankprior.raters.gibbs.state import (
    BIAS,
    FIRST_COLUMN,
    FIRST_EFFECT,
    SLOPE,
    TASK_MEAN,
    TASK_TREND,
    Data,
    State,
    Tables,
)
from rankprior.raters.gibbs.sweep import advance
from rankprior.raters.model import add_hyperparameters, is_location
from rankprior.raters.panel import Panel, shuffled
from rankprior.raters.placebo import Placebo
from rankprior.raters.terms import History, task_progress

GRID = 8001
# The draws of each shuffle, before and after its chain has forgotten the previous one.
SETTLING, KEPT = 20, 100
ESS_PER_SHUFFLE, MOST_THINNING = 10, 6
PLACEBO_CHAINS = 2


class Gibbs:
    """Samples the model that `build_model` makes of the same arguments."""

    def __init__(self, design: Design, hyperpriors: Hyperpriors) -> None:
        # Each hyperparameter's unit, and its value where it is pinned or else a rough guess.
        unit = design.unit
        slots = {
            "task_mean": (unit, 0.0),
            "task_sd": (unit, unit / 2),
            "task_trend": (unit, 0.0),
            "noise": (unit, unit / 2),
            "precision_spread": (1.0, 0.5),
        }
        for effect in ("bias", "slope", *design.columns):
            own, neutral = design.unit_of(effect), design.terms[effect].neutral
            slots |= {f"{effect}_mean": (own, neutral), f"{effect}_sd": (own, own / 2)}
        slots |= {f"{factor}_sd": (unit, unit / 2) for factor in design.panel.factors}
        self._design, self._slots, self._hyperpriors = design, list(slots), hyperpriors
        self._tables, self._guesses = _tabulate(design, hyperpriors, slots)
        coords = design.coords()
        self._ends = np.cumsum([len(slots), *(len(coords[dim]) for dim in design.dims.values())])

    def sample(self, rng: np.random.Generator, most_sweeps: int) -> tuple[xr.DataTree, Diagnostics]:
        design, tables = self._design, self._tables
        data = _data(design, design.history)
        chains = [
            partial(advance, own, data, tables, self._start(data, own)) for own in rng.spawn(CHAINS)
        ]
        draws, diagnostics = run_chains(
            chains, self._ends[-1], np.flatnonzero(tables.free).tolist(), most_sweeps
        )
        hyper, latent, *rest = np.split(draws, self._ends[:-1], axis=-1)
        hyper[..., TASK_MEAN] += design.centre
        latent += design.centre
        named = {
            name: hyper[..., at].astype(float)
            for at, name in enumerate(self._slots)
            if name in self._hyperpriors
        }
        named |= dict(zip(design.dims, [latent, *rest], strict=True))
        dims = {name: [dim] for name, dim in design.dims.items()}
        return as_tree(named, dims, design.coords()), diagnostics

    def placebos(
        self, shuffles: int, memory: float, rng: np.random.Generator
    ) -> dict[str, Placebo]:
        """Refit to shuffled orders. `memory` is how many sweeps make one effective draw."""
        design, tables = self._design, self._tables
        names = design.shown_shifts
        slots = [self._slots.index(f"{name}_mean") for name in names]
        rows = [list(design.columns).index(name) for name in names]
        thin = int(np.clip(round(ESS_PER_SHUFFLE * memory / KEPT), 1, MOST_THINNING))
        streams, flagged, rule = rng.spawn(PLACEBO_CHAINS), design.panel, design.settings.saturation
        if rule == "variance":  # a shuffled order has no collapse, so the flags keep their places
            flagged, rule = replace(flagged, rows=flagged.rows.assign(**design.flags)), "given"

        def run(chain: slice) -> list[Floats]:
            own, found = streams[chain.start], []
            data, out = _data(design, design.history), np.empty((KEPT, self._ends[-1]), np.float32)
            state = self._start(data, own)
            advance(own, data, tables, state, thin * WARM_UP, out[:1])
            for _ in range(chain.start, shuffles, PLACEBO_CHAINS):
                panel = shuffled(flagged, own)
                before = data.task_progress
                data = _data(design, History(panel, rule, panel.rating))
                state = state._replace(gram=_gram(data, panel), values=panel.rating - design.centre)
                state.expected[:] += state.hyper[TASK_TREND] * (data.task_progress - before)
                advance(own, data, tables, state, thin * SETTLING, out[:1])
                advance(own, data, tables, state, thin, out)
                draws = np.where(data.columns[rows].any(axis=1), out[:, slots], np.nan)
                found.append(np.array([draws.mean(axis=0), draws.std(axis=0)], float))
            return found

        results = np.concatenate(in_blocks(run, PLACEBO_CHAINS, 1))
        # A shuffle in which nothing comes after saturation says nothing.
        usable = {
            name: results[~np.isnan(results[:, 0, at]), :, at] for at, name in enumerate(names)
        }
        return {name: Placebo(*each.T) for name, each in usable.items() if len(each) > 4}

    def _start(self, data: Data, rng: np.random.Generator) -> State:
        """Start near the plain means, but scattered, so that R-hat sees chains that stay apart."""
        design, tables, hyper = self._design, self._tables, self._guesses.copy()
        for slot in np.flatnonzero(tables.free):
            is_mean = is_location(self._slots[slot])
            grid = tables.start[slot] + tables.step[slot] * np.arange(GRID)
            near = (grid - (hyper[slot] if is_mean else np.log(hyper[slot]))) / (
                tables.step[slot] * (50 if is_mean else 250)
            )
            chosen = grid[
                1 + np.argmax((tables.values[slot] - near**2 / 2 + rng.gumbel(size=GRID))[1:-2])
            ]
            hyper[slot] = chosen if is_mean else np.exp(chosen)
        panel, gram = design.panel, _gram(data, design.panel)
        values = panel.rating - design.centre
        latent = panel.task_means(values) + rng.normal(0, design.unit / 4, len(panel.tasks))
        effects = np.repeat(
            hyper[FIRST_EFFECT::2, None][: len(gram) - 1], len(panel.workers), axis=1
        )
        effects[SLOPE] = 1
        return State(
            values=values,
            latent=np.where(np.isnan(data.gold), latent, data.gold),
            effects=effects,
            precision=np.full(len(panel.workers), design.unit**-2),
            hyper=hyper,
            gram=gram,
            levels=np.zeros(data.level_starts[-1]),
            expected=hyper[TASK_TREND] * data.task_progress,
        )


def _gram(data: Data, panel: Panel) -> Floats:
    """Return each worker's sums of products of the columns that no draw changes."""
    size = FIRST_COLUMN + len(data.columns) + 1
    gram = np.zeros((size, size, len(panel.workers)))
    constant = {BIAS: np.ones(len(panel.rows)), **dict(enumerate(data.columns, FIRST_COLUMN))}
    for one, left in constant.items():
        for other, right in constant.items():
            gram[one, other] = panel.by_worker(left * right)
    return gram


def _data(design: Design, history: History) -> Data:
    """Return the design's terms for its own history, or for its ratings in another order."""
    panel = history.panel
    makers: list[Any] = [design.terms[name].column for name in design.columns]
    columns = np.array([make(history) for make in makers], float).reshape(-1, len(panel.rows))
    factors = panel.factors.values()
    low, high = design.bounds(panel.rating) if design.rounded else (np.empty(0), np.empty(0))
    movable = np.isnan(panel.gold)
    means = [np.ones(len(movable))] * FIRST_COLUMN + [panel.task_means(each) for each in columns]
    clipped = panel.task_means(np.isinf(high - low) * 1.0) if design.rounded else 0
    worker_group, task_group = design.panel.groups
    return Data(
        starts=panel.starts,
        task=panel.task.astype(np.uint32),
        low=low - design.centre,
        high=high - design.centre,
        columns=columns,
        column_means=np.array(means) * movable,
        gold=panel.gold - design.centre,
        mostly_clipped=(clipped > 0.7) & movable,
        worker_group=worker_group,
        task_group=task_group,
        group_is_free=np.bincount(task_group, ~movable) == 0,
        by_size=np.argsort(panel.sizes, kind="stable"),
        task_progress=task_progress(history) if design.has_trend else np.zeros(len(movable)),
        drift=FIRST_COLUMN + list(design.columns).index("drift") if design.has_trend else -1,
        task_levels=np.array([each.codes for each in factors], np.int64).reshape(-1, len(movable)),
        level_starts=np.cumsum([0, *(len(each.categories) for each in factors)]),
        floor=design.floor,
        has_slope="slope" in design.effects,
    )


def _tabulate(
    design: Design, hyperpriors: Hyperpriors, slots: dict[str, tuple[float, float]]
) -> tuple[Tables, Floats]:
    """Evaluate the hyperpriors in PyMC on grids, so that the kernels can take any of them.

    Also return each slot's value where it is fixed, and a rough guess where it is free.
    """
    grids, keys, graphs, guesses = [], [], {}, []
    with new_model({}) as model:
        hyper = add_hyperparameters(hyperpriors)
        free = np.array([name in hyper and hyper[name] in model.free_RVs for name in slots])
        for (name, (unit, guess)), is_free in zip(slots.items(), free, strict=True):
            is_mean, offset = is_location(name), design.centre * (name == "task_mean")
            grid = (
                np.linspace(-20, 20, GRID) * unit
                if is_mean
                else np.linspace(-9, 5, GRID) + np.log(unit)
            )
            # Graphs take most of a small fit's time, so hyperpriors that are alike share one.
            given = hyperpriors.get(name)
            key = (given if isinstance(given, str) else name, grid[0], offset) if is_free else None
            if is_free and key not in graphs:
                at, jacobian = (grid + offset, 0) if is_mean else (np.exp(grid), grid)
                graphs[key] = pm.logp(hyper[name], at) + jacobian
            elif not is_free and name in hyper:
                guess = float(hyperpriors[name]) - offset
            grids.append(grid)
            keys.append(key)
            guesses.append(guess)
        found = dict(zip(graphs, evaluate(list(graphs.values())), strict=True))
    values = np.array([found.get(key, np.zeros(GRID)) for key in keys])
    values = np.nan_to_num(values, nan=-1e300, neginf=-1e300)
    for name, table in zip(slots, values, strict=True):
        if table.max() < -1e3 or table.max() > 1e100:
            raise InputError(
                f"The hyperprior for {name!r} is invalid, or far from the ratings' scale."
            )
    starts, steps = np.array([[grid[0], grid[1] - grid[0]] for grid in grids]).T.copy()
    return Tables(starts, steps, values, free), np.array(guesses)
