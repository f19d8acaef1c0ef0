"""Simulated rating studies."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from rankprior.arrays import Floats, Ints, Seed
from rankprior.errors import InputError, require_at_least, require_choice
from rankprior.raters.design import Design
from rankprior.raters.options import Settings
from rankprior.raters.panel import Panel
from rankprior.raters.predictive import rate_in_sequence
from rankprior.scale import ScaleLike, declared_scale

type Presentation = Literal["forward_reverse", "forward", "random", "none"]

MOST_RATINGS = 50_000_000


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
    workers, tasks
        How many there are of each.
    shift, bottom_shift, shift_sd
        The crowd's shift after the top and after the bottom, and how workers vary around any
        that is not 0.
    bias_sd, noise, slope_sd
        The spread of biases, the typical noise, and the spread of the log of the slopes.
    drift
        The change in ratings from the first position to the last.
    careless, contrary
        How many workers answer at random, and how many in reverse.
    design
        `"forward_reverse"`, `"forward"`, `"random"` for each worker, or `"none"`.
    tasks_each
        For a sparse crowd, how many random tasks each worker rates.
    scale
        The rating scale. All sizes above are in its units.
    seed
        Fixes every random choice.
    """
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
            "rating": 0.0,
            "position": np.tile(np.arange(1, each + 1), workers),
        }
    )
    kind = np.repeat(
        ["sound", "careless", "contrary"], [workers - careless - contrary, careless, contrary]
    )
    truth = pd.DataFrame({"worker": _names("w", workers), "kind": kind})
    truth["bias"] = rng.normal(0, bias_sd, workers)
    truth["noise"] = noise * rng.lognormal(0, 0.2, workers)
    truth["slope"] = rng.lognormal(-(slope_sd**2) / 2, slope_sd, workers) * np.where(
        kind == "contrary", -1, 1
    )
    for name, mean in (("top_shift", shift), ("bottom_shift", bottom_shift)):
        truth[name] = rng.normal(mean, shift_sd * (mean != 0), workers) * (design != "none")

    names = _names("t", tasks)
    sequence = Design(
        Panel(rows, pd.Index(truth["worker"]), names, np.full(tasks, np.nan), levels), Settings()
    )
    own = {name: truth[name].to_numpy()[rows["worker"]] for name in truth.columns[1:]}
    values = latent.mean() + own["bias"] + own["slope"] * (latent[rows["task"]] - latent.mean())
    values += drift * (sequence.panel.position - (each + 1) / 2) / max(each - 1, 1) + rng.normal(
        0, own["noise"]
    )
    at_random = rng.choice(levels.values, len(rows))
    rows["rating"] = np.where(
        own["kind"] == "careless", at_random, rate_in_sequence(sequence, values, own)
    )

    if design == "forward_reverse":
        rows["order"] = np.where(reverse, "reverse", "forward")[rows["worker"]]
    ratings = rows.assign(worker=sequence.panel.workers[rows["worker"]], task=names[rows["task"]])
    scores = sequence.scores(latent, np.array(np.mean(truth["noise"] ** -2) ** -0.5))
    return SimulatedPanel(
        ratings.drop(columns=["position"] * (design == "none")),
        pd.DataFrame({"task": names, "score": scores, "latent": latent}),
        truth,
    )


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
