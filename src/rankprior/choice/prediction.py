"""The share of people who pick A from each pair."""

from typing import Unpack

import numpy as np
import pandas as pd
from scipy.special import erf

from rankprior.arrays import Floats, in_blocks
from rankprior.choice.options import DISPLAYS, PairOptions
from rankprior.choice.pairs import Pairs
from rankprior.choice.preference import VECTORS
from rankprior.choice.reading import read_pairs
from rankprior.choice.result import (
    PREDICTION_DRAWS,
    ChoiceFit,
    Model,
    as_choice_fit,
    shipped_for,
    thinned,
)
from rankprior.errors import InputError, interval_tails
from rankprior.io.other_columns import beside
from rankprior.io.sources import Source

PAIRS_AT_ONCE = 200


def choose(
    pairs: Source, model: Model = None, interval: float = 0.9, **options: Unpack[PairOptions]
) -> pd.DataFrame:
    """Predict as `ChoiceFit.predict` does, by default with the shipped model for the pairs."""
    fit, table, read = read_for_model(pairs, model, options)
    return beside(predicted_shares(fit, read, interval), table, after=0)


def read_for_model(
    source: Source, model: Model, options: PairOptions
) -> tuple[ChoiceFit, pd.DataFrame, Pairs]:
    """Read pairs on the given model's scale, or else choose the model by the pairs' scale."""
    given = None if model is None else as_choice_fit(model)
    table, pairs = read_pairs(source, options, given.structure.scale_of_means if given else None)
    return given or shipped_for(pairs.scale), table, pairs


def predicted_shares(fit: ChoiceFit, pairs: Pairs, interval: float = 0.9) -> pd.DataFrame:
    structure, tail = fit.structure, interval_tails(interval)[0]
    if structure.learns_utilities and pairs.above is not None and pairs.scale != structure.scale:
        raise InputError(
            f"The model knows levels {structure.scale}, and the pairs have {pairs.scale}."
        )
    given = {
        name: own if name in VECTORS else own[:, None]
        for name, own in thinned(fit.draws, PREDICTION_DRAWS).items()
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
        extrapolated=fit.coverage.misses(pairs) | ~np.isin(pairs.display, known) | unlike
    )
