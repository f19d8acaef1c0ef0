"""Does the ranking depend on the prior or the utilities?"""

from collections.abc import Mapping, Sequence
from typing import Unpack

import numpy as np
import pandas as pd

from rankprior.arrays import Floats, Seed
from rankprior.catalogue.api import posterior
from rankprior.catalogue.result import PriorLike
from rankprior.counts.catalogue import totals
from rankprior.counts.reading.options import PriorOptions
from rankprior.errors import InputError, require_at_least
from rankprior.io.ids import sort_order
from rankprior.io.sources import Source
from rankprior.ranking.table import best_first
from rankprior.ranking.utilities import Utilities, utility_per_level


def sensitivity(
    source: Source,
    prior: PriorLike | None = None,
    *,
    strengths: Sequence[float] = (0.25, 0.5, 2, 4),
    other_utilities: Mapping[str, Utilities] | None = None,
    top: int = 10,
    seed: Seed = 0,
    **options: Unpack[PriorOptions],
) -> pd.DataFrame:
    """Show how the top of the ranking moves under other priors and utilities.

    `strengths` are multiples of the prior's weight against the ratings. `other_utilities` are
    alternatives by name; on three or more levels, the default is one that dreads the bottom and one
    that prizes the top. Each row gives the share of the `top` items that stay, their largest move
    in places, and the items that enter and leave.
    """
    require_at_least(1, top=top)
    require_at_least(1e-6, strengths=np.min(strengths, initial=1))
    found = posterior(source, prior, seed=seed, **options)
    catalogue, scale = found.catalogue, found.prior.scale
    if not len(catalogue):
        raise InputError("There are no items to rank.")
    (rows, which), by_id = found.prior.distinct_evidence(catalogue), sort_order(catalogue.items)
    if other_utilities is None:
        place = scale.places
        other_utilities = (
            {"cautious": list(-((1 - place) ** 2)), "bold": list(place**2)}
            if len(scale) > 2
            else {}
        )

    def order(times: float, worth: Floats) -> pd.Index:
        # A prior that counts for more is the same as ratings that count for less.
        lighter = np.array(rows)
        lighter[:, : len(scale)] /= times
        scores = found.prior.expected(lighter, worth)
        return catalogue.items.take(best_first(scores, totals(rows[:, : len(scale)]), which, by_id))

    base = order(1, scale.values)[:top]
    variants = {f"strength x{times:g}": order(times, scale.values) for times in strengths}
    variants |= {
        f"utilities: {name}": order(1, utility_per_level(own, scale))
        for name, own in other_utilities.items()
    }
    return pd.DataFrame(
        {
            "variant": name,
            "top_kept": base.isin(other[:top]).mean(),
            "largest_move": np.abs(other.get_indexer(base) - np.arange(len(base))).max(),
            "enter": ", ".join(map(str, other[:top].difference(base, sort=False))),
            "leave": ", ".join(map(str, base.difference(other[:top], sort=False))),
        }
        for name, other in variants.items()
    )
