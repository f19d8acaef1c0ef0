"""Fit task scores, and each worker's bias, reliability and shift."""

import logging
from collections.abc import Mapping
from typing import Any, Unpack

import numpy as np

from rankprior.arrays import Seed
from rankprior.errors import (
    InputError,
    interval_tails,
    reject_unknown,
    require_at_least,
    require_choice,
)
from rankprior.io.options import given_options
from rankprior.io.sources import Source
from rankprior.raters.design import SHIFTS, Design
from rankprior.raters.options import MOST_SWEEPS, Likelihood, PanelOptions, Sampler, Settings
from rankprior.raters.reading import Gold, read_panels
from rankprior.raters.result import RaterFit, SplitFit
from rankprior.raters.sampling import Recipe, flat_draws
from rankprior.raters.tables import shift_table, task_table, worker_table

log = logging.getLogger(__name__)

MOST_PARTS = 200


def fit_raters(
    source: Source,
    seed: Seed = 0,
    *,
    likelihood: Likelihood = "auto",
    saturation: str = "sequence",
    slope: bool | None = None,
    drift: bool | None = None,
    gold: Gold | None = None,
    split: str | None = None,
    interval: float = 0.9,
    method: Sampler = "auto",
    hyperpriors: Mapping[str, Any] | None = None,
    most_sweeps: int = MOST_SWEEPS,
    **options: Unpack[PanelOptions],
) -> RaterFit | SplitFit:
    """Estimate true task scores and how each worker departs from them.

    Parameters
    ----------
    source
        A path or a data frame with `worker`, `task` and `rating`, and perhaps `position`.
    seed
        Fixes every random choice.
    likelihood
        `"rounded"` treats a rating as a normal value rounded and clipped to the scale, and
        `"normal"` as the value itself. `"auto"` rounds unless the ratings are continuous.
    saturation
        `"sequence"`: after the worker first uses an end. `"variance"`: after the variance across
        workers collapses. `"none"`: fit no shift. Anything else names a column of flags.
    slope, drift
        Whether workers differ in how much of the scale they use, and whether ratings drift with
        position. By default both are fitted whenever a shift is.
    gold
        Known scores by task, or the name of a column that holds them.
    split
        A column whose values are fitted separately, each on its own scale.
    interval
        The probability within each interval.
    method
        `"gibbs"`, which `"auto"` chooses, or `"nuts"`.
    hyperpriors
        By name: text such as `"HalfNormal(sigma=1)"`, a PyMC `.dist()`, or a fixed value.
    most_sweeps
        The longest that a Gibbs chain may run.
    **options
        Column names, the scale and file details, wherever the usual ones do not apply.

    Returns
    -------
    RaterFit
        Or, with `split`, a `SplitFit` that holds one per part.

    Raises
    ------
    ConvergenceError
        If the sampler did not converge.
    """
    require_choice("likelihood", likelihood, ("auto", "rounded", "normal"))
    require_choice("method", method, ("auto", "gibbs", "nuts"))
    interval_tails(interval)
    require_at_least(1000, most_sweeps=most_sweeps)
    settings = Settings(likelihood, saturation, slope, drift)
    panels = read_panels(source, settings, gold, split, given_options(options, PanelOptions))
    if len(panels) > MOST_PARTS:
        raise InputError(
            f"The column {split!r} makes {len(panels):,} parts; the limit is {MOST_PARTS}."
        )
    designs = {part: Design(panel, settings) for part, panel in panels.items()}
    known = {name for design in designs.values() for name in design.default_hyperpriors()}
    reject_unknown(hyperpriors or {}, known, "hyperprior")
    recipe, rng = Recipe(method, hyperpriors, most_sweeps), np.random.default_rng(seed)
    fits = {}
    for part, design in designs.items():
        if split is not None:
            log.info("%s = %s", split, part)
        fits[part] = _fit(design, recipe, interval, rng)
    return fits[None] if split is None else SplitFit(split, fits)


def _fit(design: Design, recipe: Recipe, interval: float, rng: np.random.Generator) -> RaterFit:
    summary, *warnings = notes = (*design.panel.notes, *_limits(design))
    log.info("%s", summary)
    for warning in warnings:
        log.warning("%s", warning)
    idata, diagnostics = recipe.sample(design, rng)
    draws, tails = flat_draws(idata), interval_tails(interval)
    tasks, workers, shift = (
        make(design, draws, tails) for make in (task_table, worker_table, shift_table)
    )
    fit = RaterFit(tasks, workers, shift, idata, diagnostics, notes, interval, design, recipe)
    log.info("%s", "\n".join([*fit.findings, str(diagnostics)]))
    return fit


def _limits(design: Design) -> list[str]:
    """Say what this panel cannot tell."""
    limits = []
    if groups := design.panel.groups[0].max():
        limits.append(
            f"The workers form {groups + 1:,} groups that share no task, so the order of tasks "
            "across groups rests on the prior. See the column 'group'."
        )
    for end, effect in SHIFTS.items():
        if effect in design.pinned:
            limits.append(
                f"The shift after the {end} cannot be told from the tasks, because the same tasks "
                "come after saturation for everyone. Vary the order, or name gold tasks."
            )
        elif design.flags and effect not in design.columns:
            limits.append(f"No rating comes after saturation at the {end}, so no shift is given.")
    if "drift" in design.pinned:
        limits.append("Everyone saw one order, so the task scores include any common drift.")
    return limits
