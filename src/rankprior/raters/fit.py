"""Fit task scores, and each worker's bias, reliability and shift."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from rankprior.arrays import Seed
from rankprior.errors import (
    InputError,
    interval_tails,
    reject_unknown,
    require_at_least,
    require_choice,
)
from rankprior.inference.idata import Deferred
from rankprior.inference.importing import import_pymc
from rankprior.io.options import given_options
from rankprior.io.sources import Source
from rankprior.raters.design import Design
from rankprior.raters.options import MOST_SWEEPS, Likelihood, PanelOptions, Sampler, Settings
from rankprior.raters.reading import Gold, read_panels
from rankprior.raters.result import RaterFit, SplitFit
from rankprior.raters.sampling import Sampling, held, sample_changed
from rankprior.raters.tables import draws_of, shift_table, task_table, worker_table
from rankprior.raters.terms import TERMS, shifts
from rankprior.signatures import with_options

if TYPE_CHECKING:
    import pymc as pm

log = logging.getLogger(__name__)

MOST_PARTS = 200
ONE_PANEL = "A model describes one panel, so `split=` cannot apply. Make a model for each part."


@with_options
def rater_model(
    source: Source,
    *,
    likelihood: Likelihood = "auto",
    saturation: str = "sequence",
    slope: bool | None = None,
    drift: bool | None = None,
    gold: Gold | None = None,
    hyperpriors: Mapping[str, Any] | None = None,
    **options: Unpack[PanelOptions],
) -> "pm.Model":
    """Build the rater model without fitting it, to inspect it or to change it.

    Parameters
    ----------
    source
        A path or a data frame with `worker`, `task` and `rating`, and perhaps `position`.
    likelihood
        `"rounded"`, `"normal"` or `"auto"`, as for `fit_raters`.
    saturation
        `"sequence"`, `"variance"`, `"none"` or a column of flags, as for `fit_raters`.
    slope
        Whether workers differ in how much of the scale they use. By default, when they can shift.
    drift
        Whether ratings drift with position. By default, when workers can shift.
    gold
        Known scores by task, or the name of a column that holds them.
    hyperpriors
        By name: text such as `"HalfNormal(sigma=1)"`, a PyMC `.dist()`, or a fixed value.
    **options
        Column names, the scale and file details, wherever the usual ones do not apply.

    Returns
    -------
    pymc.Model
        A generative model of `rating`, for `fit_raters(source, model=...)` or for PyMC. Its `row`
        coordinate counts the source's rows from 0, and `offset` is the place for a further term.

    Examples
    --------
    >>> import pymc as pm
    >>> import rankprior as rp
    >>> ratings = rp.simulate.panel(workers=6, tasks=8).ratings
    >>> with rp.rater_model(ratings) as model:
    ...     first = (ratings.position == 1).to_numpy()[list(model.coords["row"])]
    ...     model = pm.do(model, {"offset": pm.Normal("warm_up") * first})
    >>> model.named_vars_to_dims["offset"]
    ('row',)
    """
    if "split" in options:
        raise InputError(ONE_PANEL)
    settings = _settings(likelihood, saturation, slope=slope, drift=drift)
    (design,) = _designs(source, settings, gold, None, hyperpriors, options).values()
    return Sampling(hyperpriors=held(hyperpriors)).model(design)


@with_options
def fit_raters(
    source: Source,
    seed: Seed = 0,
    *,
    model: "pm.Model | None" = None,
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
    model
        A PyMC model of this source, from `rater_model` or with its named variables. It sets the
        terms, the likelihood and the hyperpriors. If more than those differs, NUTS samples it.
    likelihood
        `"rounded"` treats a rating as a normal value rounded and clipped to the scale, and
        `"normal"` as the value itself. `"auto"` rounds unless the ratings are continuous.
    saturation
        `"sequence"`: after the worker first uses an end. `"variance"`: after the variance across
        workers collapses. `"none"`: fit no shift. Anything else names a column of flags.
    slope
        Whether workers differ in how much of the scale they use. By default, when they can shift.
    drift
        Whether ratings drift with position. By default, when workers can shift.
    gold
        Known scores by task, or the name of a column that holds them.
    split
        A column whose values are fitted separately, each on the scale that it uses.
    interval
        The probability within each interval.
    method
        `"gibbs"`, which `"auto"` chooses wherever it can, or `"nuts"`.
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

    Examples
    --------
    >>> import rankprior as rp
    >>> study = rp.simulate.panel(workers=12, tasks=20, design="none")
    >>> fit = rp.fit_raters(study.ratings)
    >>> bool(fit.tasks.score.corr(study.tasks.score) > 0.9)
    True
    """
    require_choice("method", method, ("auto", "gibbs", "nuts"))
    interval_tails(interval)
    require_at_least(1000, most_sweeps=most_sweeps)
    settings = _settings(likelihood, saturation, slope=slope, drift=drift)
    if model is not None:
        if split is not None:
            raise InputError(ONE_PANEL)
        import_pymc()
        from rankprior.raters.model import settings_of

        settings = settings_of(model, settings, hyperpriors)
    designs = _designs(source, settings, gold, split, hyperpriors, options)
    sampling, rng = Sampling(method, held(hyperpriors), most_sweeps), np.random.default_rng(seed)
    fits = {}
    for part, design in designs.items():
        if split is not None:
            log.info("%s = %s", split, part)
        fits[part] = _fit(design, sampling, model, interval, rng)
    return fits[None] if split is None else SplitFit(split, fits)


def _settings(likelihood: Likelihood, saturation: str, **terms: bool | None) -> Settings:
    require_choice("likelihood", likelihood, ("auto", "rounded", "normal"))
    chosen = {name: bool(wanted) for name, wanted in terms.items() if wanted is not None}
    return Settings(likelihood, saturation, chosen)


def _designs(
    source: Source,
    settings: Settings,
    gold: Gold | None,
    split: str | None,
    hyperpriors: Mapping[str, Any] | None,
    options: PanelOptions,
) -> dict[Any, Design]:
    panels = read_panels(source, settings, gold, split, given_options(options, PanelOptions))
    if len(panels) > MOST_PARTS:
        raise InputError(
            f"The column {split!r} makes {len(panels):,} parts; the limit is {MOST_PARTS}."
        )
    designs = {part: Design(panel, settings) for part, panel in panels.items()}
    known = {name for design in designs.values() for name in design.default_hyperpriors()}
    reject_unknown(hyperpriors or {}, known, "hyperprior")
    return designs


def _fit(
    design: Design,
    sampling: Sampling,
    model: "pm.Model | None",
    interval: float,
    rng: np.random.Generator,
) -> RaterFit:
    summary, *warnings = notes = (*design.panel.notes, *_limits(design))
    log.info("%s", summary)
    for warning in warnings:
        log.warning("%s", warning)
    if model is not None:
        from rankprior.inference.specification import CHANGED
        from rankprior.raters.model import hyperpriors_of

        hyperpriors = hyperpriors_of(model, design, sampling.method)
        sampling = replace(sampling, hyperpriors=held(hyperpriors), changed=hyperpriors is None)
    if sampling.changed:
        (tree, diagnostics), notes = sample_changed(model, design, rng), (*notes, CHANGED)
    else:
        tree, diagnostics = sampling.sample(design, rng)
    draws, tails = draws_of(design, tree), interval_tails(interval)
    fit = RaterFit(
        tasks=task_table(design, draws, tails),
        workers=worker_table(design, draws, tails),
        shift=shift_table(design, draws, tails),
        diagnostics=diagnostics,
        notes=notes,
        interval=interval,
        design=design,
        sampling=sampling,
        _draws=tree,
        _model=Deferred(partial(sampling.model, design) if model is None else lambda: model),
    )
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
    limits += [
        f"No rating comes after saturation at the {term.end}, so no shift is given."
        for term in shifts()
        if design.flags and not design.flags[str(term.end)].any()
    ]
    confounded = (TERMS[name].if_confounded for name in design.columns if name in design.pinned)
    return [*limits, *filter(None, confounded)]
