"""Set the Gibbs sampler up from the hyperpriors and the design, and label what it draws."""

from functools import partial

import numpy as np
import pymc as pm
import xarray as xr

from rankprior.arrays import Floats
from rankprior.errors import InputError
from rankprior.inference.chains import run_chains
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
    Data,
    State,
    Tables,
)
from rankprior.raters.gibbs.sweep import advance
from rankprior.raters.model import add_hyperparameters
from rankprior.raters.terms import TERMS

GRID = 8001


def sample_gibbs(
    design: Design, hyperpriors: Hyperpriors, rng: np.random.Generator, most_sweeps: int
) -> tuple[xr.DataTree, Diagnostics]:
    """Draw from the posterior of the model that `build_model` makes of the same arguments."""
    # Each hyperparameter's unit, and its value where it is pinned or else a rough guess.
    unit = design.unit
    slots = {
        "task_mean": (unit, 0.0),
        "task_sd": (unit, unit / 2),
        "noise": (unit, unit / 2),
        "precision_spread": (1.0, 0.5),
    }
    for effect in ("bias", "slope", *design.columns):
        unit = design.unit_of(effect)
        slots |= {f"{effect}_mean": (unit, TERMS[effect].neutral), f"{effect}_sd": (unit, unit / 2)}
    data = _data(design)
    tables, fixed = _tabulate(design, hyperpriors, slots)
    chains = [
        partial(advance, chain_rng, data, tables, _start(design, data, tables, fixed, chain_rng))
        for chain_rng in rng.spawn(CHAINS)
    ]
    panel, by_worker = design.panel, ["precision", *design.effects]
    ends = np.cumsum([len(slots), len(panel.tasks), *[len(panel.workers)] * len(by_worker)])
    draws, diagnostics = run_chains(
        chains, ends[-1], np.flatnonzero(tables.free).tolist(), most_sweeps
    )

    hyper, latent, *workers = np.split(draws, ends[:-1], axis=-1)
    hyper[..., TASK_MEAN] += design.centre
    latent += design.centre
    named = {
        name: hyper[..., at].astype(float) for at, name in enumerate(slots) if name in hyperpriors
    }
    named |= {"latent": latent, **dict(zip(by_worker, workers, strict=True))}
    dims = {"latent": ["task"]} | {name: ["worker"] for name in by_worker}
    return as_tree(named, dims, {"task": panel.tasks, "worker": panel.workers}), diagnostics


def _data(design: Design) -> Data:
    panel = design.panel
    columns = np.array(list(design.columns.values())).reshape(-1, len(panel.rows))
    low, high = design.bounds(panel.rating) if design.rounded else (np.empty(0), np.empty(0))
    movable = np.isnan(panel.gold)
    means = [np.ones(len(movable))] * FIRST_COLUMN + [panel.task_means(each) for each in columns]
    clipped = panel.task_means(np.isinf(high - low) * 1.0) if design.rounded else 0
    worker_group, task_group = panel.groups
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
        by_size=np.argsort(np.diff(panel.starts), kind="stable"),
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
            is_mean, offset = name.endswith("_mean"), design.centre * (name == "task_mean")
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


def _start(
    design: Design, data: Data, tables: Tables, guesses: Floats, rng: np.random.Generator
) -> State:
    """Start near the plain means, but scattered, so that R-hat can tell chains that stay apart."""
    panel, hyper = design.panel, guesses.copy()
    for slot in np.flatnonzero(tables.free):
        is_mean = slot == TASK_MEAN or (slot >= FIRST_EFFECT and slot % 2 == 0)
        grid = tables.start[slot] + tables.step[slot] * np.arange(GRID)
        near = (grid - (hyper[slot] if is_mean else np.log(hyper[slot]))) / (
            tables.step[slot] * (50 if is_mean else 250)
        )
        chosen = grid[
            1 + np.argmax((tables.values[slot] - near**2 / 2 + rng.gumbel(size=GRID))[1:-2])
        ]
        hyper[slot] = chosen if is_mean else np.exp(chosen)
    values = panel.rating - design.centre
    latent = panel.task_means(values) + rng.normal(0, design.unit / 4, len(panel.tasks))
    effects = np.repeat(hyper[FIRST_EFFECT::2, None], len(panel.workers), axis=1)
    effects[SLOPE] = 1

    gram = np.zeros((len(effects) + 1, len(effects) + 1, len(panel.workers)))
    constant = {BIAS: np.ones(len(values)), **dict(enumerate(data.columns, start=FIRST_COLUMN))}
    for one, left in constant.items():
        for other, right in constant.items():
            gram[one, other] = panel.by_worker(left * right)
    precision = np.full(len(panel.workers), design.unit**-2)
    return State(
        values, np.where(np.isnan(data.gold), latent, data.gold), effects, precision, hyper, gram
    )
