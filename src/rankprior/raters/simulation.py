"""Simulated rating studies, and how large one must be to find a shift."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypedDict, Unpack

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from rankprior.arrays import Floats, Ints, Seed
from rankprior.errors import InputError, reject_unknown, require_at_least, require_choice
from rankprior.io.options import given_options
from rankprior.raters.design import Design
from rankprior.raters.fit import fit_raters
from rankprior.raters.options import Settings
from rankprior.raters.panel import Panel
from rankprior.raters.reading import MOST_RATINGS
from rankprior.raters.scores import Scorer
from rankprior.raters.terms import TERMS
from rankprior.scale import ScaleLike, declared_scale
from rankprior.signatures import with_options

type Presentation = Literal["forward_reverse", "forward", "random", "none"]


@dataclass(frozen=True, eq=False)
class SimulatedPanel:
    """`ratings` for `fit_raters`, and the truth about their `tasks` and `workers`."""

    ratings: pd.DataFrame
    tasks: pd.DataFrame
    workers: pd.DataFrame


def panel(
    workers: int = 44,
    tasks: int = 25,
    *,
    shift: float = 0.6,
    bottom_shift: float = 0.0,
    shift_sd: float = 0.15,
    bias_sd: float = 0.35,
    noise: float = 0.55,
    slope_sd: float = 0.0,
    drift: float = 0.0,
    terms: Mapping[str, tuple[float, float]] | None = None,
    careless: int = 0,
    contrary: int = 0,
    design: Presentation = "forward_reverse",
    tasks_each: int | None = None,
    scale: ScaleLike = "1:5",
    seed: Seed = 0,
) -> SimulatedPanel:
    """Simulate a study. The defaults follow Kalra et al. (2017), with scores that peak at task 15.

    Parameters
    ----------
    workers
        How many workers there are.
    tasks
        How many tasks there are.
    shift
        The crowd's shift after the top.
    bottom_shift
        The crowd's shift after the bottom.
    shift_sd
        How workers vary around any shift that is not 0.
    bias_sd
        The spread of biases.
    noise
        The typical standard deviation of a worker's noise.
    slope_sd
        The spread of the log of the slopes.
    drift
        The change in ratings from the first position to the last.
    terms
        For any term of the model by name, the mean and standard deviation of the workers' effects,
        in place of what the options above say.
    careless
        How many workers answer at random.
    contrary
        How many workers answer in reverse.
    design
        `"forward_reverse"`, `"forward"`, `"random"` for each worker, or `"none"`.
    tasks_each
        For a sparse crowd, how many random tasks each worker rates.
    scale
        The rating scale. All sizes above are in its units.
    seed
        Fixes every random choice.

    Returns
    -------
    SimulatedPanel
        The `ratings`, and the truth about `tasks` and `workers`.

    Examples
    --------
    >>> import rankprior as rp
    >>> rp.simulate.panel(workers=4, tasks=5).ratings.shape
    (20, 5)
    """
    reject_unknown(terms or {}, TERMS, "term")
    if not all(
        np.shape(pair) == (2,) and np.isfinite(pair).all() and pair[1] >= 0
        for pair in (terms or {}).values()
    ):
        raise InputError(f"Each term needs a finite mean and standard deviation; got {terms}.")
    require_choice("design", design, ("forward_reverse", "forward", "random", "none"))
    each = tasks if tasks_each is None else tasks_each
    require_at_least(0, shift_sd=shift_sd, bias_sd=bias_sd, slope_sd=slope_sd)
    require_at_least(0, careless=careless, contrary=contrary)
    require_at_least(1e-6, noise=noise)
    require_at_least(max(careless + contrary, 1), workers=workers)
    require_at_least(max(each, 1), tasks=tasks)
    require_at_least(1, tasks_each=each)
    if workers * each > MOST_RATINGS or not np.isfinite([shift, bottom_shift, drift]).all():
        raise InputError(f"Shifts must be finite, and the limit is {MOST_RATINGS:,} ratings.")
    rng, levels = np.random.default_rng(seed), declared_scale(scale)
    low, high = levels.levels[0], levels.levels[-1]
    latent = low + (high - low) * _task_profile(tasks, design, rng)
    reverse = (np.arange(workers) % 2 == 1) & (design == "forward_reverse")
    rows = pd.DataFrame(
        {
            "worker": np.repeat(np.arange(workers), each),
            "task": _sequences(workers, tasks, each, reverse, design, rng).ravel(),
            "rating": latent.mean(),  # until they are drawn, ratings only set the centre
            "position": np.tile(np.arange(1, each + 1), workers),
        }
    )
    kind = np.repeat(
        ["sound", "careless", "contrary"], [workers - careless - contrary, careless, contrary]
    )
    truth = pd.DataFrame({"worker": _names("w", workers), "kind": kind})
    truth["bias"] = rng.normal(0, bias_sd, workers)
    truth["noise"] = noise * rng.lognormal(0, 0.2, workers)
    truth["slope"] = rng.lognormal(-(slope_sd**2) / 2, slope_sd, workers)
    for name, mean in (("top_shift", shift), ("bottom_shift", bottom_shift)):
        truth[name] = rng.normal(mean, shift_sd * (mean != 0), workers) * (design != "none")
    truth["drift"] = float(drift)
    for name, (mean, sd) in (terms or {}).items():
        truth[name] = rng.normal(mean, sd, workers)
    truth["slope"] *= np.where(kind == "contrary", -1, 1)

    names, worker = _names("t", tasks), rows["worker"].to_numpy()
    sequence = Design(
        Panel(rows.copy(), pd.Index(truth["worker"]), names, np.full(tasks, np.nan), levels),
        Settings(terms={name: name in truth for name in TERMS}),
    )
    effects = {name: truth[name].to_numpy()[worker] for name in TERMS if name in truth}
    errors = rng.normal(0, truth["noise"].to_numpy()[worker])
    rated = sequence.simulate(latent[rows["task"]], effects, errors)
    rows["rating"] = np.where(
        kind[worker] == "careless", rng.choice(levels.values, len(rows)), rated
    )

    if design == "forward_reverse":
        rows["order"] = np.where(reverse, "reverse", "forward")[rows["worker"]]
    ratings = rows.assign(worker=sequence.panel.workers[rows["worker"]], task=names[rows["task"]])
    scores = _true_scores(sequence, rows[kind[worker] == "sound"], truth, latent)
    return SimulatedPanel(
        ratings.drop(columns=["position"] * (design == "none")),
        pd.DataFrame({"task": names, "score": scores, "latent": latent}),
        truth,
    )


class StudyOptions(TypedDict, total=False):
    tasks: int
    bottom_shift: float
    shift_sd: float
    bias_sd: float
    noise: float
    slope_sd: float
    drift: float
    terms: Mapping[str, tuple[float, float]]
    careless: int
    contrary: int
    design: Presentation
    tasks_each: int
    scale: ScaleLike


StudyOptions.__doc__ = panel.__doc__


@with_options
def shift_power(
    shift: float,
    workers: Sequence[int] = (10, 20, 40, 80),
    *,
    studies: int = 20,
    power: float = 0.8,
    seed: Seed = 0,
    **study: Unpack[StudyOptions],
) -> pd.DataFrame:
    """Estimate how often a study finds a shift, by simulating and fitting it at each size.

    A study finds the shift when the 90% interval excludes zero on the right side.

    Parameters
    ----------
    shift
        The crowd's true shift after the top.
    workers
        The sizes of study to try.
    studies
        How many studies to simulate at each size.
    power
        The share of studies that should find the shift.
    seed
        Fixes every random choice.
    **study
        Options of `panel`.

    Returns
    -------
    pandas.DataFrame
        For each number of `workers`, `power` counts the studies that found the shift.
        `smooth_power` comes from the intervals' `standard_error` and is far less noisy, and
        `workers_needed` extrapolates it to the wanted power.
    """
    study = given_options(study, StudyOptions)
    require_at_least(1, studies=studies)
    if shift == 0 or not 0 < power < 1:
        raise InputError(
            f"Give a `shift=` other than 0, and a `power=` below 1; got {shift}, {power}."
        )
    rng, rows, z = np.random.default_rng(seed), [], ndtri(0.95)
    scale = study.get("scale", "1:5")
    for size in workers:
        found = []
        for _ in range(studies):
            ratings = panel(size, shift=shift, seed=rng, **study).ratings
            shifts: Any = fit_raters(ratings, rng, scale=scale).shift
            if shifts is None:
                raise InputError("A shift needs the order of presentation.")
            found.append(shifts.iloc[0][["lower", "upper"]].to_numpy(float))
        lower, upper = np.sort(np.sign(shift) * np.array(found)).T
        error = np.median(np.nan_to_num(upper - lower, nan=np.inf)) / (2 * z)
        rows.append(
            {
                "workers": size,
                "power": np.mean(lower > 0),
                "smooth_power": ndtr(abs(shift) / error - z),
                "standard_error": error,
                "workers_needed": np.ceil(size * (error * (z + ndtri(power)) / shift) ** 2),
            }
        )
    return pd.DataFrame(rows)


def _true_scores(
    sequence: Design, sound_rows: pd.DataFrame, truth: pd.DataFrame, latent: Floats
) -> Floats:
    """Return what the sound workers would give on average, with order effects as they fell."""
    if sound_rows.empty:
        return np.full(len(latent), np.nan)
    observed = Design(sequence.panel.with_rows(sound_rows), sequence.settings)
    sound = truth[truth["kind"] == "sound"]
    known = {name: sound[name].to_numpy() for name in observed.effects}
    # Slopes now turn around the mean of these ratings.
    known["bias"] = known["bias"] + (1 - known["slope"]) * (sequence.centre - observed.centre)
    known |= {"latent": latent, "precision": sound["noise"].to_numpy() ** -2}
    return Scorer(observed, {name: each[None] for name, each in known.items()})(latent[None])[0]


def _task_profile(tasks: int, design: Presentation, rng: np.random.Generator) -> Floats:
    """Return true scores, from 0 at the bottom of the scale to 1 at the top."""
    if design in ("random", "none"):
        return rng.normal(0.55, 0.22, tasks)
    course = np.interp(
        np.linspace(0, 1, tasks), [0, 0.45, 0.6, 0.72, 1], [0.1, 0.6, 1.15, 0.8, 0.25]
    )
    return course + rng.normal(0, 0.06, tasks)


def _sequences(
    workers: int,
    tasks: int,
    each: int,
    reverse: Any,
    design: Presentation,
    rng: np.random.Generator,
) -> Ints:
    seen = np.array([rng.choice(tasks, each, replace=False) for _ in range(workers)])
    if design in ("forward_reverse", "forward"):
        seen.sort(axis=1)
        seen[reverse] = seen[reverse, ::-1]
    return seen


def _names(prefix: str, count: int) -> pd.Index:
    return prefix + pd.RangeIndex(1, count + 1).astype("str").str.zfill(len(str(count)))
