"""Simulated rating studies, and how large one must be to find a shift."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from rankprior.arrays import Floats, Ints, Seed
from rankprior.raters.checks import rate_in_sequence
from rankprior.raters.design import Design
from rankprior.raters.options import Settings
from rankprior.raters.panel import Panel
from rankprior.raters.reading import read_panels
from rankprior.raters.sampling import Recipe, flat_draws
from rankprior.raters.tables import shift_table
from rankprior.tables.errors import InputError, require_choice
from rankprior.tables.scale import ScaleLike, declared_scale

type Order = Literal["forward_reverse", "forward", "random", "none"]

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
    order: Order = "forward_reverse",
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
    order
        `"forward_reverse"`, `"forward"`, `"random"` for each worker, or `"none"`.
    tasks_each
        For a sparse crowd, how many random tasks each worker rates.
    scale
        The rating scale. All sizes above are in its units.
    seed
        Fixes every random choice.
    """
    require_choice("order", order, ("forward_reverse", "forward", "random", "none"))
    each = tasks if tasks_each is None else tasks_each
    if not (
        1 <= each <= tasks
        and workers >= max(careless + contrary, 1)
        and min(careless, contrary) >= 0
    ):
        raise InputError(
            "A study needs workers, and enough tasks and workers for its other counts."
        )
    if workers * each > MOST_RATINGS or min(shift_sd, bias_sd, slope_sd) < 0 or noise <= 0:
        raise InputError(f"Spreads cannot be negative, and the limit is {MOST_RATINGS:,} ratings.")
    rng, levels = np.random.default_rng(seed), declared_scale(scale)
    low, high = levels.levels[0], levels.levels[-1]
    latent = low + (high - low) * _task_profile(tasks, order, rng)
    reverse = (np.arange(workers) % 2 == 1) & (order == "forward_reverse")
    rows = pd.DataFrame(
        {
            "worker": np.repeat(np.arange(workers), each),
            "task": _sequences(workers, tasks, each, reverse, order, rng).ravel(),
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
        truth[name] = rng.normal(mean, shift_sd * (mean != 0), workers) * (order != "none")

    names = _names("t", tasks)
    design = Design(
        Panel(rows, pd.Index(truth["worker"]), names, np.full(tasks, np.nan), levels), Settings()
    )
    own = {name: truth[name].to_numpy()[rows["worker"]] for name in truth.columns[1:]}
    values = latent.mean() + own["bias"] + own["slope"] * (latent[rows["task"]] - latent.mean())
    values += drift * (design.panel.position - (each + 1) / 2) / max(each - 1, 1) + rng.normal(
        0, own["noise"]
    )
    at_random = rng.choice(levels.values, len(rows))
    rows["rating"] = np.where(
        own["kind"] == "careless", at_random, rate_in_sequence(design, values, own)
    )

    if order == "forward_reverse":
        rows["order"] = np.where(reverse, "reverse", "forward")[rows["worker"]]
    ratings = rows.assign(worker=design.panel.workers[rows["worker"]], task=names[rows["task"]])
    scores = design.scores(latent, np.array(np.mean(truth["noise"] ** -2) ** -0.5))
    return SimulatedPanel(
        ratings.drop(columns=["position"] * (order == "none")),
        pd.DataFrame({"task": names, "score": scores, "latent": latent}),
        truth,
    )


def _task_profile(tasks: int, order: Order, rng: np.random.Generator) -> Floats:
    """Return true scores, from 0 at the bottom of the scale to 1 at the top."""
    if order in ("random", "none"):
        return rng.normal(0.55, 0.22, tasks)
    course = np.interp(
        np.linspace(0, 1, tasks), [0, 0.45, 0.6, 0.72, 1], [0.1, 0.6, 1.15, 0.8, 0.25]
    )
    return course + rng.normal(0, 0.06, tasks)


def _sequences(
    workers: int, tasks: int, each: int, reverse: Any, order: Order, rng: np.random.Generator
) -> Ints:
    seen = np.array([rng.choice(tasks, each, replace=False) for _ in range(workers)])
    if order in ("forward_reverse", "forward"):
        seen.sort(axis=1)
        seen[reverse] = seen[reverse, ::-1]
    return seen


def _names(prefix: str, count: int) -> pd.Index:
    return prefix + pd.RangeIndex(1, count + 1).astype("str").str.zfill(len(str(count)))


def shift_power(
    shift: float,
    workers: Sequence[int] = (10, 20, 40, 80),
    *,
    studies: int = 20,
    power: float = 0.8,
    seed: Seed = 0,
    **study: Any,
) -> pd.DataFrame:
    """Estimate how often a study finds a shift, by simulating and fitting it at each size.

    A study finds the shift when the 90% interval excludes zero on the right side. `power` counts
    those studies. `smooth_power` comes from the intervals' widths and is far less noisy, and
    `workers_needed` extrapolates it to the wanted power. `**study` goes to `panel`.
    """
    from scipy.special import ndtr, ndtri

    if shift == 0 or studies < 1 or not 0 < power < 1:
        raise InputError("Give a shift other than 0, at least one study, and a power below 1.")
    rng, rows, z = np.random.default_rng(seed), [], ndtri(0.95)
    for size in workers:
        found = []
        for _ in range(studies):
            ratings = panel(size, shift=shift, seed=rng, **study).ratings
            settings = Settings()
            (own,) = read_panels(
                ratings, settings, None, None, {"scale": study.get("scale", "1:5")}
            ).values()
            design = Design(own, settings)
            table = shift_table(design, flat_draws(Recipe().sample(design, rng)[0]), (0.05, 0.95))
            if table is None:
                raise InputError("A shift needs an order of presentation.")
            found.append(table.iloc[0][["lower", "upper"]].to_numpy(float))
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
