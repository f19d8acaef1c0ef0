"""Which terms the rater model has for a panel, and how it sees each rating."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from rankprior.arrays import Flags, Floats
from rankprior.errors import InputError
from rankprior.raters.options import Settings
from rankprior.raters.panel import Panel
from rankprior.raters.terms import (
    TERMS,
    History,
    Term,
    add_terms,
    covariate_term,
    mean_rating,
    task_progress,
)

# In standard deviations of the ratings. It keeps a perfectly predictable worker's precision finite.
NOISE_FLOOR = 0.003


@dataclass(frozen=True, eq=False)
class Design:
    """The rater model for one panel, in NumPy."""

    panel: Panel
    settings: Settings

    def __post_init__(self) -> None:
        for name, wanted in self.settings.terms.items():
            if wanted and (column := self.terms[name].column) and column(self.history) is None:
                raise InputError(f"The term {name!r} needs {self.terms[name].needs}.")

    def __reduce__(self) -> tuple[Any, ...]:
        return Design, (self.panel, self.settings)  # the terms hold functions that do not pickle

    @cached_property
    def terms(self) -> dict[str, Term]:
        return {
            **TERMS,
            **{name: covariate_term(self.panel, name) for name in self.panel.covariates},
        }

    @property
    def is_anchored(self) -> bool:
        """Whether gold tasks, and not the crowd, set the scale."""
        return "bias" not in self.pinned

    @property
    def rounded(self) -> bool:
        return self.panel.scale is not None and self.settings.likelihood != "normal"

    @cached_property
    def centre(self) -> float:
        return float(self.panel.rating.mean())

    @cached_property
    def unit(self) -> float:
        return float(self.panel.rating.std()) or 1.0

    @property
    def floor(self) -> float:
        """The variance that is added to the square of `noise`."""
        return (NOISE_FLOOR * self.unit) ** 2

    @cached_property
    def history(self) -> History:
        return History(self.panel, self.settings.saturation, self.panel.rating)

    @property
    def flags(self) -> dict[str, Flags]:
        return self.history.flags

    @cached_property
    def wanted(self) -> dict[str, bool]:
        """Whether each term is asked for, by an option or else by default."""
        return {
            name: self.settings.terms.get(name, term.by_default(self.history))
            for name, term in self.terms.items()
        }

    @cached_property
    def columns(self) -> dict[str, Floats]:
        """What each effect besides bias and slope multiplies. A column of zeros tells nothing."""
        found = {
            name: term.column(self.history)
            for name, term in self.terms.items()
            if term.column and self.wanted[name]
        }
        return {name: np.asarray(column, float) for name, column in found.items() if np.any(column)}

    @property
    def effects(self) -> list[str]:
        return ["bias", *["slope"] * self.wanted["slope"], *self.columns]

    @cached_property
    def pinned(self) -> set[str]:
        """The effects whose crowd's mean is held neutral, since the task scores could mimic it."""
        known = ~np.isnan(self.panel.gold)
        anchors = len(np.unique(self.panel.gold[known]))
        pinned = {name for name, needed in (("bias", 1), ("slope", 2)) if anchors < needed}
        for effect, column in self.columns.items():
            within = np.sum((column - self.panel.task_means(column)[self.panel.task]) ** 2)
            on_gold = column[known[self.panel.task]]
            within += on_gold.var() * on_gold.size if on_gold.size else 0
            if within < 1e-9 + 0.01 * column.var() * column.size:
                pinned.add(effect)
        return pinned

    @cached_property
    def has_trend(self) -> bool:
        """Whether later tasks may be better or worse, which would otherwise pass for drift."""
        wanted = self.settings.trend and "drift" in self.columns
        return wanted and bool(np.ptp(task_progress(self.history)) > 1e-9)

    @property
    def shown_shifts(self) -> list[str]:
        """The shifts whose crowd's mean the ratings can show."""
        return [name for name in self.columns if self.terms[name].end and name not in self.pinned]

    def unit_of(self, effect: str) -> float:
        term = self.terms[effect]
        return (self.unit if term.in_rating_units else 1.0) / term.column_unit

    def default_hyperpriors(self) -> dict[str, str]:
        """Return weak hyperpriors, in the units of the ratings."""
        defaults = {
            "task_mean": f"Normal(mu={self.centre:.6g}, sigma={2 * self.unit:.3g})",
            "task_sd": f"HalfNormal(sigma={1.5 * self.unit:.3g})",
        }
        if self.has_trend:
            defaults["task_trend"] = f"Normal(mu=0, sigma={2 * self.unit:.3g})"
        if "condition" in self.panel.factors:
            # Kept wide, so that an extreme condition is not pulled towards the others.
            defaults["condition_sd"] = f"LogNormal(mu={np.log(self.unit):.3g}, sigma=0.3)"
        if "block" in self.panel.factors:
            defaults["block_sd"] = f"HalfNormal(sigma={self.unit:.3g})"
        for effect in self.effects:
            term, unit = self.terms[effect], self.unit_of(effect)
            if effect not in self.pinned:
                sigma = term.mean_sigma * unit
                defaults[f"{effect}_mean"] = f"Normal(mu={term.neutral:g}, sigma={sigma:.3g})"
            defaults[f"{effect}_sd"] = f"HalfNormal(sigma={term.sd_sigma * unit:.3g})"
        defaults["noise"] = f"LogNormal(mu={np.log(0.6 * self.unit):.3g}, sigma=1)"
        # Where no data could settle a quantity, a convention does, or the chains would wander.
        if self.rounded and len(self.levels) == 2 and not self.is_anchored:
            defaults["noise"] = f"LogNormal(mu={np.log(0.4 * self.unit):.3g}, sigma=0.1)"
        if self.panel.sizes.max() == 1:
            defaults["bias_sd"] = f"HalfNormal(sigma={0.1 * self.unit:.3g})"
        return defaults | {"precision_spread": "HalfNormal(sigma=1)"}

    def precision_prior(self, hyper: Mapping[str, Any]) -> tuple[Any, Any]:
        """Return the shape and rate of the gamma over precisions, in NumPy or PyTensor."""
        shape = 1 + hyper["precision_spread"] ** -2
        return shape, shape * (hyper["noise"] ** 2 + self.floor)

    @property
    def dims(self) -> dict[str, str]:
        """The dimension of each variable that is no hyperparameter, in the sampler's order."""
        by_factor = {f"{name}_effect": name for name in self.panel.factors}
        return {
            "latent": "task",
            **by_factor,
            **dict.fromkeys(["precision", *self.effects], "worker"),
        }

    def coords(self) -> dict[str, Any]:
        panel = self.panel
        levels = {name: factor.categories for name, factor in panel.factors.items()}
        return {"task": panel.tasks, "worker": panel.workers, "row": panel.places, **levels}

    def task_inputs(self) -> dict[str, Any]:
        """Return the PyMC model's data by task."""
        factors = self.panel.factors.items()
        inputs = {f"{name}_index": factor.codes.astype(np.int32) for name, factor in factors}
        return inputs | ({"task_progress": task_progress(self.history)} if self.has_trend else {})

    def inputs(self) -> dict[str, Any]:
        """Return the PyMC model's data by rating, in the order of the source's rows."""
        panel = self.panel
        # PyMC narrows integers so, and refuses an `idata` whose data are wider than the model's.
        inputs: dict[str, Any] = {
            f"{dim}_index": panel.rows[dim].to_numpy(np.int32) for dim in ("task", "worker")
        }
        inputs |= {self.terms[name].column_name: column for name, column in self.columns.items()}
        ordered = {name: values[panel.source_order] for name, values in inputs.items()}
        return ordered | {"offset": np.zeros(len(panel.rows))}

    def observations(self) -> Any:
        """Return the ratings in that order."""
        ratings = self.panel.rating[self.panel.source_order]
        return ratings.astype(self.levels.dtype) if self.rounded else ratings

    @cached_property
    def levels(self) -> Any:
        """The scale's levels: integers where they are whole, which ArviZ then plots as discrete."""
        assert self.panel.scale is not None
        levels = self.panel.scale.values
        return levels if (levels % 1).any() else levels.astype(np.int64)

    @cached_property
    def cuts(self) -> Floats:
        return halfway(self.levels)

    def bounds(self, ratings: Floats) -> tuple[Floats, Floats]:
        """Return the range of unrounded values behind each rating."""
        edges = np.concatenate([[-np.inf], self.cuts, [np.inf]])
        level = np.searchsorted(self.cuts, ratings)
        return edges[level], edges[level + 1]

    def recorded(self, values: Floats) -> Floats:
        """Return the ratings that unrounded values would be recorded as."""
        if not self.rounded:
            return values
        return self.levels.astype(float)[np.searchsorted(self.cuts, values)]

    def simulate(self, latent: Floats, effects: Mapping[str, Floats], noise: Floats) -> Floats:
        """Return ratings given in sequence, so that each term sees the simulated ones before.

        Every argument is per rating.
        """
        following = {
            name: self.terms[name].column for name in effects if self.terms[name].follows_ratings
        }
        steady = {name: column for name, column in self.columns.items() if name not in following}
        values = mean_rating(self.centre, latent, effects, steady) + noise
        ratings = self.recorded(values)
        # A rating depends only on earlier ones, so each pass settles at least one more position.
        for _ in range(int(self.panel.sizes.max())):
            history = History(self.panel, self.settings.saturation, ratings)
            columns = {name: column(history) for name, column in following.items() if column}
            ratings = self.recorded(add_terms(values, effects, columns))
            if np.array_equal(ratings, history.ratings):
                break
        return ratings


def halfway(levels: Any) -> Any:
    """Return the values at which rounding moves to the next level, in NumPy or PyTensor."""
    return (levels[1:] + levels[:-1]) / 2
