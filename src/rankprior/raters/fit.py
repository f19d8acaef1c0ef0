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
    listing,
    reject_unknown,
    require_at_least,
    require_choice,
)
from rankprior.inference.idata import Deferred
from rankprior.inference.importing import import_pymc
from rankprior.io.options import given_options
from rankprior.io.sources import Source
from rankprior.raters.agreement import signal_note
from rankprior.raters.contrasts import condition_table
from rankprior.raters.design import Design
from rankprior.raters.options import MOST_SWEEPS, Likelihood, PanelOptions, Sampler, Settings
from rankprior.raters.reading import Gold, read_panels
from rankprior.raters.result import RaterFit
from rankprior.raters.sampling import Run, Sampling, held, sample_changed
from rankprior.raters.scores import Scorer
from rankprior.raters.screening import Screened, keep_all, screen_workers
from rankprior.raters.split import SplitFit
from rankprior.raters.tables import (
    covariate_table,
    draws_of,
    shift_table,
    task_table,
    worker_table,
)
from rankprior.raters.terms import shifts
from rankprior.signatures import with_options

if TYPE_CHECKING:
    import pymc as pm

log = logging.getLogger(__name__)

ONE_PANEL = "A model describes one panel, so `split=` cannot apply. Make a model for each part."


@with_options
def rater_model(
    source: Source,
    *,
    likelihood: Likelihood = "auto",
    saturation: str = "sequence",
    slope: bool | None = None,
    drift: bool | None = None,
    carry: bool | None = None,
    screen: bool = True,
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
        Whether workers differ in how much of the scale they use. By default, if that can be seen.
    drift
        Whether ratings drift with position. By default, when workers can shift.
    carry
        Whether a rating follows the worker's previous one. By default, when ratings can drift.
    screen
        Whether clearly constant, careless and contrary workers are set aside before the fit.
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
    settings = _settings(likelihood, saturation, slope, drift, carry)
    parts, split = _read(source, settings, gold, None, hyperpriors, options)
    _require_one_panel(split)
    _, design = _screened(parts[None], screen)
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
    carry: bool | None = None,
    screen: bool = True,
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
        Whether workers differ in how much of the scale they use. By default, if that can be seen.
    drift
        Whether ratings drift with position. By default, when workers can shift.
    carry
        Whether a rating follows the worker's previous one. By default, when ratings can drift.
    screen
        Whether clearly constant, careless and contrary workers are set aside before the fit.
    gold
        Known scores by task, or the name of a column that holds them.
    split
        A column whose values are fitted separately, each on the scale that it uses. A column
        such as `criterion` is found by its name.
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
        Or, after a split, a `SplitFit` that holds one per part.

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
    settings = _settings(likelihood, saturation, slope, drift, carry)
    if model is not None:
        if split is not None:
            raise InputError(ONE_PANEL)
        import_pymc()
        from rankprior.raters.model import settings_of

        settings = settings_of(model, settings, hyperpriors)
    parts, split = _read(source, settings, gold, split, hyperpriors, options)
    if model is not None:
        _require_one_panel(split)
        # A model that names every worker was not screened.
        screen &= len(model.coords.get("worker") or ()) < len(parts[None].panel.workers)
    sampling, rng = Sampling(method, held(hyperpriors), most_sweeps), np.random.default_rng(seed)
    fits = {}
    for part, whole in parts.items():
        if split is not None:
            log.info("%s = %s", split, part)
        fits[part] = _fit(*_screened(whole, screen), sampling, model, interval, rng)
    return fits[None] if split is None else SplitFit(split, fits)


def _settings(
    likelihood: Likelihood,
    saturation: str,
    slope: bool | None,
    drift: bool | None,
    carry: bool | None,
) -> Settings:
    require_choice("likelihood", likelihood, ("auto", "rounded", "normal"))
    if carry is None and drift is not None and not drift:
        carry = False
    terms = {"slope": slope, "drift": drift, "carry": carry}
    chosen = {name: bool(wanted) for name, wanted in terms.items() if wanted is not None}
    return Settings(likelihood, saturation, chosen)


def _read(
    source: Source,
    settings: Settings,
    gold: Gold | None,
    split: str | None,
    hyperpriors: Mapping[str, Any] | None,
    options: PanelOptions,
) -> tuple[dict[Any, Design], str | None]:
    """Return each part's design, with all of its workers, and the column that makes the parts."""
    panels, split = read_panels(source, settings, gold, split, given_options(options, PanelOptions))
    designs = {part: Design(panel, settings) for part, panel in panels.items()}
    known = {name for design in designs.values() for name in design.default_hyperpriors()}
    reject_unknown(hyperpriors or {}, known, "hyperprior")
    return designs, split


def _require_one_panel(criterion: str | None) -> None:
    if criterion is not None:
        raise InputError(
            f"A model describes one panel, and the column {criterion!r} holds several criteria. "
            "Make a model from the rows of each."
        )


def _screened(whole: Design, screen: bool) -> tuple[Screened, Design]:
    """Return who is set aside, and the design for the rest."""
    screened = screen_workers(whole.panel, whole.rounded) if screen else keep_all(whole.panel)
    return screened, replace(whole, panel=screened.kept) if screened.aside.any() else whole


def _fit(
    screened: Screened,
    design: Design,
    sampling: Sampling,
    model: "pm.Model | None",
    interval: float,
    rng: np.random.Generator,
) -> RaterFit:
    summary = screened.whole.notes[0]
    first = filter(None, [signal_note(design.panel)])
    notes = (*first, *screened.whole.notes, *_set_aside(screened), *_limits(design))
    for note in notes:
        log.log(logging.INFO if note == summary else logging.WARNING, "%s", note)
    if model is not None:
        from rankprior.inference.specification import CHANGED
        from rankprior.raters.model import hyperpriors_of

        hyperpriors = hyperpriors_of(model, design, sampling.method)
        sampling = replace(sampling, hyperpriors=held(hyperpriors), changed=hyperpriors is None)
    run = Run(sampling, design)
    if sampling.changed:
        (tree, diagnostics), notes = sample_changed(model, design, rng), (*notes, CHANGED)
    else:
        tree, diagnostics = run.sample(rng)
    draws, tails = draws_of(design, tree), interval_tails(interval)
    scorer = Scorer(design, draws)
    placebos = run.placebos(tree, diagnostics)
    fit = RaterFit(
        tasks=task_table(scorer, screened, tails),
        workers=worker_table(design, draws, screened, tails),
        shift=shift_table(design, draws, placebos, screened.whole.workers, tails),
        conditions=condition_table(scorer, screened, tails),
        effects=covariate_table(design, draws, tails),
        diagnostics=diagnostics,
        notes=notes,
        interval=interval,
        screened=screened,
        design=design,
        sampling=sampling,
        _draws=tree,
        _model=Deferred(partial(sampling.model, design) if model is None else lambda: model),
    )
    news = (line for line in fit.findings if line not in notes)
    log.info("%s", "\n".join([*news, str(diagnostics)]))
    return fit


def _set_aside(screened: Screened) -> list[str]:
    reasons, workers = screened.reasons, screened.whole.workers
    return [
        f"Set aside as {reason}, and given no weight: {listing(workers[reasons == reason], 10)}."
        for reason in np.unique(reasons[screened.aside])
    ]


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
    confounded = (
        design.terms[name].if_confounded for name in design.columns if name in design.pinned
    )
    return [*limits, *filter(None, confounded)]
