"""Pairs of rated options, and what a person can see in them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import gammaln

from rankprior.arrays import Floats, Ints, distinct_rows, ratio
from rankprior.scale import Scale

# Differences much smaller than these, in share and in log count, go unnoticed.
NOTICED_SHARE, NOTICED_COUNT = 0.01, 0.05
BAD_BELOW, BAD_SOFTNESS = 0.5, 0.1


@dataclass(frozen=True, eq=False)
class Pairs:
    """Options A and B along the first axis, and pairs along the last.

    A star rating counts as a fraction of an up vote, by its place on the scale. `display` is a
    place in `DISPLAYS`, or -1 if none was given. Where histograms were shown, `above` has the
    number of ratings above each level but the last.
    """

    up: Floats
    n: Floats
    display: Ints
    scale: Scale
    above: Floats | None = None

    def __len__(self) -> int:
        return len(self.display)

    def take(self, at: Any) -> "Pairs":
        above = None if self.above is None else self.above[..., at]
        return replace(
            self, up=self.up[:, at], n=self.n[:, at], display=self.display[at], above=above
        )

    def distinct(self) -> tuple["Pairs", Ints]:
        """Return the distinct pairs, and which of them each pair is."""
        levels = () if self.above is None else self.above.reshape(-1, len(self))
        positions, which = distinct_rows([*self.up, *self.n, self.display, *levels])
        return self.take(positions), which

    @cached_property
    def share(self) -> Floats:
        """The share of up votes; one half without votes."""
        return ratio(self.up, self.n, empty=0.5)

    @cached_property
    def higher_share(self) -> Floats:
        """Near 1 where A visibly has the higher share, and near -1 where B has."""
        return np.tanh((self.share[0] - self.share[1]) / NOTICED_SHARE) * (self.n > 0).all(axis=0)

    @cached_property
    def log_count_ratio(self) -> Floats:
        return np.log1p(self.n[0]) - np.log1p(self.n[1])

    @cached_property
    def more_votes(self) -> Floats:
        """Near 1 where A visibly has more votes, and near -1 where B has."""
        return np.tanh(self.log_count_ratio / NOTICED_COUNT)

    @cached_property
    def both_bad(self) -> Floats:
        """Near 1 where even the better option is well below half."""
        return 1 / (1 + np.exp((self.share.max(axis=0) - BAD_BELOW) / BAD_SOFTNESS))


@dataclass(frozen=True, eq=False)
class Choices:
    """Rows of a table: the pair shown, how many picked A of how many, and perhaps who."""

    table: pd.DataFrame
    pairs: Pairs
    chose_a: Floats
    people: Floats
    person: Ints | None
    person_ids: pd.Index | None = None

    @property
    def log_orderings(self) -> Floats:
        """The log of the binomial coefficients, by person if there are any, and else by row."""
        others = self.people - self.chose_a
        by_row = gammaln(self.people + 1) - gammaln(self.chose_a + 1) - gammaln(others + 1)
        return by_row if self.person is None else np.bincount(self.person, by_row).astype(float)


def above_each_level(histograms: Floats) -> Floats:
    """Count the ratings above each level but the last. Levels are the last axis but one."""
    return histograms[..., ::-1, :].cumsum(axis=-2)[..., -2::-1, :]
