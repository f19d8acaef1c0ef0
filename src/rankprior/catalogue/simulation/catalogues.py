"""Catalogues drawn from a prior."""

import numpy as np
import pandas as pd

from rankprior.arrays import Floats, Seed
from rankprior.catalogue.prior import Prior
from rankprior.catalogue.result import PriorLike, as_prior
from rankprior.counts.catalogue import Catalogue, empty_counts
from rankprior.errors import InputError, require_at_least
from rankprior.ranking.draws import draw_shares


def catalogue(
    prior: PriorLike = "reference_stars",
    n_items: int = 1000,
    *,
    median: float = 12,
    tail: float = 1.8,
    seed: Seed = 0,
) -> pd.DataFrame:
    """Draw a table of counts from a prior, with each item's `true_mean`.

    Numbers of ratings are log-normal, with this `median` and with `tail` as the log's standard
    deviation.
    """
    require_at_least(1, n_items=n_items)
    if not (0 < median < 1e12 and 0 <= tail <= 5):
        raise InputError(
            f"Give a positive --median and a --tail from 0 to 5; got {median}, {tail}."
        )
    model, rng = as_prior(prior), np.random.default_rng(seed)
    shares = true_shares(model, n_items, rng)
    counts = rng.multinomial(
        rng.lognormal(np.log(median), tail, n_items).clip(max=1e15).round().astype(np.int64), shares
    )
    names = (
        ["down", "up"]
        if model.scale.is_votes
        else [f"{level:g} stars" for level in model.scale.levels]
    )
    columns = {"item": np.arange(1, n_items + 1), **dict(zip(names, counts.T, strict=True))}
    return pd.DataFrame(columns).assign(true_mean=shares @ model.scale.values)


def true_shares(prior: Prior, items: int, rng: np.random.Generator) -> Floats:
    unrated = Catalogue.bare(empty_counts(items, prior.scale), prior.scale)
    return draw_shares(prior, prior.place(unrated), rng)
