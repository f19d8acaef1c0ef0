"""The share of people who pick A from each pair."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import erf

from rankprior.arrays import Flags, Floats, in_blocks
from rankprior.choice.options import DISPLAYS
from rankprior.choice.pairs import Pairs
from rankprior.choice.preference import VECTORS, Parameters, Structure
from rankprior.errors import InputError, interval_tails

PREDICTION_DRAWS, PAIRS_AT_ONCE = 400, 200


@dataclass(frozen=True)
class Coverage:
    """The least and greatest counts and shares that a model was fitted on."""

    counts: tuple[float, float]
    shares: tuple[float, float]

    @classmethod
    def of(cls, pairs: Pairs) -> "Coverage":
        return cls(*((float(each.min()), float(each.max())) for each in (pairs.n, pairs.share)))

    def misses(self, pairs: Pairs) -> Flags:
        spans = ((pairs.n, self.counts), (pairs.share, self.shares))
        return np.any(
            [(seen < low - 1e-9) | (seen > high + 1e-9) for seen, (low, high) in spans], axis=(0, 1)
        )


@dataclass(frozen=True, eq=False, repr=False)
class Crowd:
    """What is believed of how people choose: each parameter by chain and draw."""

    structure: Structure
    draws: Mapping[str, Floats]

    @cached_property
    def typical(self) -> Parameters:
        """The posterior mean of each parameter."""
        return {name: values.mean(axis=(0, 1)) for name, values in self.draws.items()}


def thinned(draws: Mapping[str, Floats], size: int) -> dict[str, Floats]:
    """Return evenly spaced draws, with chains and draws on one axis."""
    total = draws["lapse"].size
    at = np.linspace(0, total - 1, min(size, total)).astype(int)
    return {name: values.reshape(total, *values.shape[2:])[at] for name, values in draws.items()}


def predicted_shares(
    fit: Crowd, coverage: Coverage, pairs: Pairs, interval: float = 0.9
) -> pd.DataFrame:
    structure, tail = fit.structure, interval_tails(interval)[0]
    if structure.learns_utilities and pairs.above is not None and pairs.scale != structure.scale:
        raise InputError(
            f"The model knows levels {structure.scale}, and the pairs have {pairs.scale}."
        )
    given = {
        name: values if name in VECTORS else values[:, None]
        for name, values in thinned(fit.draws, PREDICTION_DRAWS).items()
    }
    distinct, which = pairs.distinct()

    def summarise(at: slice) -> Floats:
        draws = np.sort(structure.share(given, distinct.take(at), erf).T.copy())
        edge = round(tail * (draws.shape[1] - 1))
        contention = 1 - np.abs(2 * draws - 1).mean(axis=1)
        return np.array([draws.mean(axis=1), draws[:, edge], draws[:, -1 - edge], contention])

    found = np.hstack(in_blocks(summarise, len(distinct), PAIRS_AT_ONCE))[:, which]
    known = [-1, *map(DISPLAYS.index, structure.displays)]
    unlike = pairs.scale.is_votes != structure.scale.is_votes or (
        structure.learns_utilities and pairs.above is None
    )
    table = pd.DataFrame(found.T, columns=["p_a", "lower", "upper", "contention"])
    return table.assign(
        extrapolated=coverage.misses(pairs) | ~np.isin(pairs.display, known) | unlike
    )
