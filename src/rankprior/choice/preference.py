"""The choice model's equation, in operators that NumPy and PyTensor share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from rankprior.arrays import Floats
from rankprior.choice.options import DISPLAYS
from rankprior.choice.pairs import NOTICED_SHARE, Pairs
from rankprior.counts import scores
from rankprior.scale import Scale

WILSON_90 = 1.6448536269514722
RULE_SCORES: dict[str, Callable[[Floats, Floats], Floats]] = {
    "proportion": lambda up, down: np.nan_to_num(scores.proportion(up, down), nan=0.5),
    "difference": scores.difference,
    "laplace": scores.laplace,
    "wilson": lambda up, down: scores.wilson(up, down, WILSON_90),
}
SHARED = {"lapse": "Beta(alpha=1.5, beta=20)", "side_bias": "Normal(mu=0, sigma=0.5)"}
VECTORS = {"display_share": "display", "display_popularity": "display", "utility_steps": "step"}

type Parameters = Mapping[str, Any]
"""Numbers, PyTensor variables, or draws along a first axis with scalars as a column."""


@dataclass(frozen=True)
class Structure:
    """Which parts a choice model has. The first of its `displays` is the baseline."""

    scale: Scale
    displays: tuple[str, ...] = DISPLAYS[:1]
    learns_utilities: bool = False
    rule: str | None = None

    @property
    def coords(self) -> dict[str, Any]:
        return {"display": self.displays[1:], "step": self.scale.levels[1:]}

    @property
    def scale_of_means(self) -> Scale | None:
        """The scale to assume for mean ratings, if the model was fitted on one."""
        return None if self.scale.is_votes else self.scale

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """The shape of each parameter."""
        sizes = {name: (len(self.coords[dim]),) for name, dim in VECTORS.items()}
        return {name: sizes.get(name, ()) for name in self.default_hyperpriors()}

    def default_hyperpriors(self) -> dict[str, str]:
        """Return weak hyperpriors. Weights are on the probit scale, and shares run from 0 to 1."""
        if self.rule:
            return {
                "score_weight": "Normal(mu=0, sigma=10)",
                "score_cue": "Normal(mu=0, sigma=2)",
                **SHARED,
            }
        defaults = {
            "prior_mean": "Beta(alpha=2, beta=2)",
            "prior_strength": "LogNormal(mu=-0.7, sigma=1)",
            "belief_weight": "LogNormal(mu=1.8, sigma=1.2)",
            "share_cue": "Normal(mu=0, sigma=1)",
            "popularity": "Normal(mu=0, sigma=1)",
            "popularity_when_bad": "Normal(mu=0, sigma=0.7)",
            "votes_cue": "Beta(alpha=2, beta=2)",
            "lapse_when_bad": "Beta(alpha=1.5, beta=10)",
            "people_sd": "Gamma(alpha=1.5, beta=2.5)",
            **SHARED,
        }
        if len(self.displays) > 1:
            defaults["display_share"] = "LogNormal(mu=0, sigma=0.5)"
            defaults["display_popularity"] = "Normal(mu=0, sigma=0.5)"
        if self.learns_utilities:
            defaults["utility_steps"] = f"Dirichlet(a={[1.5] * (len(self.scale) - 1)})"
        return defaults

    def preference(self, given: Parameters, pairs: Pairs) -> tuple[Any, Any]:
        """Return the average person's leaning to A, and its standard deviation across people."""
        if self.rule:
            a, b = RULE_SCORES[self.rule](pairs.up, (pairs.n - pairs.up).clip(min=0))
            gap = np.arcsinh(a - b) / 10 if self.rule == "difference" else a - b
            leaning = given["score_weight"] * gap + given["score_cue"] * np.tanh(
                gap / NOTICED_SHARE
            )
            return leaning + given["side_bias"], 0.0
        worth = list(pairs.up)
        if self.learns_utilities and pairs.above is not None:
            worth = [given["utility_steps"] @ side for side in pairs.above]
        pretend = given["prior_strength"] * given["prior_mean"]
        a, b = (
            (pretend + up) / (given["prior_strength"] + n)
            for up, n in zip(worth, pairs.n, strict=True)
        )
        quality = given["belief_weight"] * (a - b) + given["share_cue"] * pairs.higher_share
        taste = given["popularity"] + given["popularity_when_bad"] * pairs.both_bad
        if len(self.displays) > 1:
            shown = np.array(
                [pairs.display == DISPLAYS.index(name) for name in self.displays[1:]], float
            )
            quality = quality * (1 + (given["display_share"] - 1) @ shown)
            taste = taste + given["display_popularity"] @ shown
        crowding = (
            given["votes_cue"] * (pairs.more_votes - pairs.log_count_ratio) + pairs.log_count_ratio
        )
        return quality + taste * crowding + given["side_bias"], given["people_sd"] * crowding

    def share(self, given: Parameters, pairs: Pairs, erf: Callable[[Any], Any]) -> Any:
        """Return the share of a whole crowd that picks A."""
        leaning, spread = self.preference(given, pairs)
        return probability(attention(given, pairs), leaning / (1 + spread * spread) ** 0.5, erf)


def attention(given: Parameters, pairs: Pairs) -> Any:
    """Return the chance that a choice is not a lapse."""
    return (1 - given["lapse"]) * (1 - given.get("lapse_when_bad", 0.0) * pairs.both_bad)


def probability(attentive: Any, leaning: Any, erf: Callable[[Any], Any]) -> Any:
    """Return the chance of picking A: a probit, with lapses that pick either."""
    return 0.5 + (0.5 - 1e-12) * attentive * erf(leaning * 0.5**0.5)
