"""Which terms the rater model has for a panel, and how it sees each rating."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import ndtr

from rankprior.arrays import Flags, Floats
from rankprior.errors import InputError
from rankprior.raters.options import Settings
from rankprior.raters.panel import Panel
from rankprior.raters.saturation import saturated

SHIFTS = {"top": "top_shift", "bottom": "bottom_shift"}
# In standard deviations of the ratings. It keeps a perfectly predictable worker's precision finite.
NOISE_FLOOR = 0.003


@dataclass(frozen=True, eq=False)
class Design:
    """A rating is `centre + bias + slope * (latent - centre) + Σ effect * column + noise`."""

    panel: Panel
    settings: Settings

    def __post_init__(self) -> None:
        if self.settings.drift and not self.panel.is_ordered:
            raise InputError("A drift needs the order of presentation. Set --position or --time.")

    @property
    def rounded(self) -> bool:
        return self.panel.scale is not None and self.settings.likelihood != "normal"

    @cached_property
    def centre(self) -> float:
        return float(self.panel.rating.mean())

    @cached_property
    def unit(self) -> float:
        return float(self.panel.rating.std()) or 1.0

    @cached_property
    def flags(self) -> dict[str, Flags]:
        return saturated(self.panel, self.settings.saturation, self.panel.rating)

    @property
    def has_slope(self) -> bool:
        return bool(self.flags) if self.settings.slope is None else self.settings.slope

    @cached_property
    def columns(self) -> dict[str, Floats]:
        """What each effect besides bias and slope multiplies."""
        columns = {}
        if self.settings.drift or (
            self.settings.drift is None and self.flags and self.panel.is_ordered
        ):
            position = self.panel.position
            columns["drift"] = (position - position.mean()) / max(int(np.ptp(position)), 1)
        shifts = {
            SHIFTS[end]: flags.astype(float) for end, flags in self.flags.items() if flags.any()
        }
        return columns | shifts

    @property
    def effects(self) -> list[str]:
        return ["bias", *["slope"] * self.has_slope, *self.columns]

    @cached_property
    def pinned(self) -> dict[str, float]:
        """The crowd's means that the data cannot tell from the task scores, and their values."""
        gold = self.panel.gold[~np.isnan(self.panel.gold)]
        pinned = {} if gold.size else {"bias": 0.0}
        if len(np.unique(gold)) < 2:
            pinned["slope"] = 1.0
        for effect, column in self.columns.items():
            means = self.panel.task_means(column)
            within = np.sum((column - means[self.panel.task]) ** 2)
            on_gold = column[~np.isnan(self.panel.gold)[self.panel.task]]
            if (
                within + (on_gold.var() * on_gold.size if on_gold.size else 0)
                < 1e-9 + 0.01 * column.var() * column.size
            ):
                pinned[effect] = 0.0
        return pinned

    def default_hyperpriors(self) -> dict[str, str]:
        """Return weak hyperpriors, in the units of the ratings."""

        def normal(sigma: float, mu: float = 0) -> str:
            return f"Normal(mu={mu:.6g}, sigma={sigma:.3g})"

        unit = self.unit
        defaults = {
            "task_mean": normal(2 * unit, self.centre),
            "task_sd": f"HalfNormal(sigma={1.5 * unit:.3g})",
        }
        for effect in self.effects:
            if effect not in self.pinned:
                defaults[f"{effect}_mean"] = normal(0.5, 1) if effect == "slope" else normal(unit)
            spread = {"slope": 0.5, "drift": unit / 4}.get(effect, unit / 2)
            defaults[f"{effect}_sd"] = f"HalfNormal(sigma={spread:.3g})"
        defaults["noise"] = f"LogNormal(mu={np.log(0.6 * unit):.3g}, sigma=1)"
        return defaults | {"precision_spread": "HalfNormal(sigma=1)"}

    def expected(self, latent: Any, effects: Mapping[str, Any], columns: Mapping[str, Any]) -> Any:
        """Return the mean before noise. Every argument is per rating, in NumPy or PyTensor."""
        mean = self.centre + effects["bias"] + effects.get("slope", 1) * (latent - self.centre)
        for effect, column in columns.items():
            mean = mean + effects[effect] * column
        return mean

    @cached_property
    def cuts(self) -> Floats:
        """The points halfway between levels."""
        assert self.panel.scale is not None
        levels = self.panel.scale.values
        return (levels[1:] + levels[:-1]) / 2

    def bounds(self, ratings: Floats) -> tuple[Floats, Floats]:
        """Return the range of unrounded values behind each rating."""
        edges = np.concatenate([[-np.inf], self.cuts, [np.inf]])
        level = np.searchsorted(self.cuts, ratings)
        return edges[level], edges[level + 1]

    def observed(self, values: Floats) -> Floats:
        """Return the ratings that unrounded values would be recorded as."""
        if not self.rounded or self.panel.scale is None:
            return values
        return self.panel.scale.values[np.searchsorted(self.cuts, values)]

    def scores(self, latent: Floats, noise: Floats) -> Floats:
        """Return the rating expected from an average unsaturated worker, or on the gold scale."""
        if not self.rounded or self.panel.scale is None:
            return latent
        levels = self.panel.scale.values
        if "bias" not in self.pinned:
            return latent.clip(levels[0], levels[-1])
        if len(levels) <= 15:
            steps = zip(np.diff(levels), self.cuts, strict=True)
            return levels[0] + sum(step * ndtr((latent - cut) / noise) for step, cut in steps)

        def mean_above(level: float) -> Floats:
            z = (latent - level) / noise
            return noise * (z * ndtr(z) + np.exp(-z * z / 2) / np.sqrt(2 * np.pi))

        # On a fine scale, rounding averages out and only clipping is left.
        return levels[0] + mean_above(levels[0]) - mean_above(levels[-1])
