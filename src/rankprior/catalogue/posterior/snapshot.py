"""Every item's posterior under one prior."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Unpack

import numpy as np
import pandas as pd

from rankprior.arrays import Floats, Seed
from rankprior.catalogue.counts import Catalogue
from rankprior.catalogue.posterior.criteria import Criterion, Formula
from rankprior.catalogue.posterior.draws import draw_utilities
from rankprior.catalogue.posterior.ranking import ranked_table
from rankprior.catalogue.posterior.utilities import Utilities, utility_per_level
from rankprior.catalogue.prior.fit import fit_prior
from rankprior.catalogue.prior.result import PriorLike, as_prior
from rankprior.catalogue.prior.value import Prior
from rankprior.catalogue.reading.options import ReadOptions
from rankprior.catalogue.reading.read import read_for_scale
from rankprior.tables.errors import interval_tails
from rankprior.tables.sources import Source


@dataclass(frozen=True, eq=False, repr=False)
class Posterior:
    """What is believed about each item's expected utility, given its ratings."""

    catalogue: Catalogue
    prior: Prior
    utilities: Floats

    def __repr__(self) -> str:
        return f"Posterior of {len(self.catalogue):,} items. {self.prior}."

    def table(self, by: str | Formula = "mean", interval: float = 0.9) -> pd.DataFrame:
        """Return every item, best first, as `rank` does."""
        tails = interval_tails(interval)
        criterion = Criterion.read(by, tails[0])
        return ranked_table(self.catalogue, self.prior, self.utilities, criterion, tails)

    def draw(self, items: Iterable[object] | None = None, seed: Seed = None) -> Floats:
        """Return one draw of expected utility per item. An unknown item gets the prior."""
        rows = self.catalogue.counts
        if items is not None:
            positions = self.catalogue.positions(list(items))
            rows = np.zeros((len(positions), rows.shape[1]))
            rows[positions >= 0] = self.catalogue.counts[positions[positions >= 0]]
        return draw_utilities(self.prior, rows, self.utilities, 1, np.random.default_rng(seed))[0]


def posterior(
    source: Source,
    prior: PriorLike | None = None,
    utilities: Utilities | None = None,
    *,
    seed: Seed = 0,
    **options: Unpack[ReadOptions],
) -> Posterior:
    """Return the items' posteriors. The arguments are those of `rank`."""
    given = None if prior is None else as_prior(prior)
    catalogue = read_for_scale(source, given.scale if given else None, options)
    values = utility_per_level(utilities, catalogue.scale)
    return Posterior(catalogue, given or fit_prior(catalogue, seed=seed).prior, values)


def rank(
    source: Source,
    prior: PriorLike | None = None,
    by: str | Formula = "mean",
    utilities: Utilities | None = None,
    *,
    interval: float = 0.9,
    seed: Seed = 0,
    **options: Unpack[ReadOptions],
) -> pd.DataFrame:
    """Rank items, best first, each with a score and an interval.

    Parameters
    ----------
    source
        A path, a data frame or a `Catalogue`.
    prior
        A `Prior`, a `PriorFit` or the path of a saved one. By default it is learned from `source`.
    by
        `"mean"` for posterior-expected utility; `"lower"`, `"quantile:0.1"` or `"loss:5"` for a
        cautious order; the name of a classic score; or a function of `(counts, levels)`.
    utilities
        What each level is worth, keyed by level. By default, the level itself.
    interval
        The probability between `lower` and `upper`.
    seed
        Fixes the fit of the prior.
    **options
        As for `read_ratings`.

    Returns
    -------
    pandas.DataFrame
        `item`, `rank`, `score`, `lower`, `upper`, `n`, `raw_mean` and `prior_share`, then the
        source's other item columns.
    """
    Criterion.read(by, interval_tails(interval)[0])  # a typing slip should not cost a fit
    return posterior(source, prior, utilities, seed=seed, **options).table(by, interval)
