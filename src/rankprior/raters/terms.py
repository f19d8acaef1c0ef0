"""The terms of the rater model. Each is declared here and nowhere else.

A term is an effect per worker, drawn from a normal population, times a column of the ratings. The
PyMC model, the Gibbs sampler, the simulator, the tables and the checks all follow `TERMS`.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from rankprior.arrays import Flags, Floats
from rankprior.raters.panel import COVARIATE, Panel
from rankprior.raters.saturation import saturated


@dataclass(frozen=True, eq=False)
class History:
    """What a column is made from: a panel, with its real ratings or simulated ones."""

    panel: Panel
    saturation: str
    ratings: Floats

    @cached_property
    def flags(self) -> dict[str, Flags]:
        return saturated(self.panel, self.saturation, self.ratings)


@dataclass(frozen=True)
class Term:
    """One term of the mean rating.

    Attributes
    ----------
    name
        That of the workers' effects. Their population has `<name>_mean` and `<name>_sd`.
    column, column_name
        What the effect multiplies, or None if the panel lacks it; and its name in the PyMC model.
        Bias and slope have no column, since they act on the task's score.
    needs
        What a panel without the column lacks, for the error.
    by_default
        Whether the term is fitted when no option says.
    follows_ratings
        Whether the column is made from the worker's earlier ratings, and so is simulated anew.
    neutral
        The effect that changes nothing.
    mean_sigma, sd_sigma
        The scales of the default hyperpriors: a normal for the mean, a half-normal for the sd.
    in_rating_units
        Whether the effect has the ratings' units. Those scales are then in standard deviations.
    column_unit
        The change in the column that those scales are for.
    end
        For a shift, the end of the scale that starts it. Shifts have a table to themselves, and any
        other term is a column in the table of workers.
    with_interval
        Whether that column comes with an interval.
    if_confounded
        The note for a panel that cannot tell the crowd's mean from the task scores.
    """

    name: str
    column: Callable[[History], Floats | Flags | None] | None = None
    column_name: str = ""
    needs: str = "the order of presentation. Set `position=` or `time=`"
    by_default: Callable[[History], bool] = lambda history: True
    follows_ratings: bool = False
    neutral: float = 0.0
    mean_sigma: float = 1.0
    sd_sigma: float = 0.5
    in_rating_units: bool = True
    column_unit: float = 1.0
    end: str | None = None
    with_interval: bool = False
    if_confounded: str = ""


def _progress(history: History) -> Floats | None:
    if not history.panel.is_ordered:
        return None
    position = history.panel.position
    return (position - position.mean()) / max(int(np.ptp(position)), 1)


def task_progress(history: History) -> Floats:
    """Return how late each task comes on average, in the units of drift."""
    progress: Any = _progress(history)
    return history.panel.task_means(progress)


def _previous(history: History) -> Floats | None:
    """Return the worker's previous rating, measured from the mean. A first rating has 0."""
    if not (panel := history.panel).is_ordered:
        return None
    follows = panel.position > np.roll(panel.position, 1)
    follows[panel.starts[:-1]] = False
    return np.where(follows, np.roll(history.ratings, 1) - panel.rating.mean(), 0)


def _shows_slopes(history: History) -> bool:
    """With two levels, one worker, or two ratings each, a slope cannot be told from noise."""
    panel = history.panel
    binary = panel.scale is not None and len(panel.scale) == 2
    return not binary and len(panel.workers) > 1 and int(panel.sizes.max()) > 2


def _has_shifts(history: History) -> bool:
    return bool(history.flags)


def _could_mimic_shift(history: History) -> bool:
    return _has_shifts(history) and history.panel.is_ordered


def _shift(end: str) -> Term:
    return Term(
        f"{end}_shift",
        lambda history: history.flags.get(end),
        f"after_{end}",
        needs="to know which ratings follow saturation. Set `position=`, `time=` or `saturation=`",
        by_default=_has_shifts,
        follows_ratings=True,
        end=end,
        if_confounded=f"The shift after the {end} cannot be told from the tasks, because the same "
        "tasks come after saturation for everyone. Vary the order, or name gold tasks.",
    )


TERMS: Mapping[str, Term] = {
    term.name: term
    for term in (
        Term("bias", with_interval=True),
        Term("slope", by_default=_shows_slopes, neutral=1.0, mean_sigma=0.5, in_rating_units=False),
        Term(
            "drift",
            _progress,
            "progress",
            by_default=_could_mimic_shift,
            sd_sigma=0.25,
            if_confounded="Everyone saw one order, so the task scores include any common drift.",
        ),
        Term(
            "carry",
            _previous,
            "previous",
            by_default=_could_mimic_shift,
            follows_ratings=True,
            mean_sigma=0.25,
            sd_sigma=0.1,
            in_rating_units=False,
        ),
        _shift("top"),
        _shift("bottom"),
    )
}


def covariate_term(panel: Panel, name: str) -> Term:
    """Return the term for one of the user's columns."""
    label = name.removesuffix(COVARIATE)

    def centred(history: History) -> Floats:
        values = history.panel.rows[name].to_numpy(float)
        return values - values.mean()

    return Term(
        name,
        centred,
        f"{label}_value",
        sd_sigma=0.25,
        column_unit=2 * float(panel.rows[name].std()) or 1.0,
        if_confounded=f"The effect of {label!r} cannot be told from the tasks, because it hardly "
        "varies within a task. For a property of tasks, use `condition=`.",
    )


def shifts() -> list[Term]:
    return [term for term in TERMS.values() if term.end]


def mean_rating(
    centre: Any, latent: Any, effects: Mapping[str, Any], columns: Mapping[str, Any]
) -> Any:
    """Return the mean before noise. Every argument is per rating, in NumPy or PyTensor."""
    mean = centre + effects["bias"] + effects.get("slope", 1) * (latent - centre)
    return add_terms(mean, effects, columns)


def add_terms(mean: Any, effects: Mapping[str, Any], columns: Mapping[str, Any]) -> Any:
    return sum((effects[name] * column for name, column in columns.items()), mean)
