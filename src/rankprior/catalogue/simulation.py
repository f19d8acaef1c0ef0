"""Simulated catalogues, marketplaces, arrivals of ratings and crowds."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
import pandas as pd

from rankprior.arrays import Floats, Ints, Seed
from rankprior.catalogue.evaluation.history import History, open_history
from rankprior.catalogue.evaluation.methods import (
    FITTED,
    Method,
    Methods,
    named_methods,
    predict,
    weighting_of,
)
from rankprior.catalogue.fit import fit_prior
from rankprior.catalogue.prior import Prior
from rankprior.catalogue.result import PriorLike, as_prior
from rankprior.counts.catalogue import Catalogue, empty_counts, nameless, totals
from rankprior.counts.reading.options import ReadOptions
from rankprior.errors import InputError, listing, require_at_least, require_choice
from rankprior.io.ids import id_text
from rankprior.io.options import given_options, split_list
from rankprior.io.sources import Source
from rankprior.ranking.criteria import CLASSIC
from rankprior.ranking.draws import draw_utilities
from rankprior.signatures import with_options

FOUND_AT = 20

MOST_GUESSES = 200_000_000


def catalogue(
    prior: PriorLike = "reference_stars",
    n_items: int = 1000,
    *,
    median: float = 12,
    tail: float = 1.8,
    seed: Seed = 0,
) -> pd.DataFrame:
    """Draw a table of counts from a prior, with log-normal numbers of ratings.

    Parameters
    ----------
    prior
        Where the items come from: a `Prior`, a `PriorFit`, or the path or name of one.
    n_items
        How many items.
    median
        The median number of ratings.
    tail
        The standard deviation of their log, from 0 to 5.
    seed
        Fixes every random choice.

    Returns
    -------
    pandas.DataFrame
        `item`, a column of counts per level, and the item's `true_mean`.

    Examples
    --------
    >>> import rankprior as rp
    >>> table = rp.simulate.catalogue("reference_votes", 50)
    >>> len(table), list(table)
    (50, ['item', 'down', 'up', 'true_mean'])
    """
    require_at_least(1, n_items=n_items)
    if not (0 < median < 1e12 and 0 <= tail <= 5):
        raise InputError(
            f"Give a positive `median=` and a `tail=` from 0 to 5; got {median}, {tail}."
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
    return prior.draw_shares(prior.place(unrated), rng)


def marketplace(
    prior: PriorLike = "reference_votes",
    policies: Sequence[str] | str = "raw_mean,wilson,mean,thompson",
    *,
    n_items: int = 200,
    steps: int = 400,
    ratings_per_step: int = 25,
    slate: int = 10,
    runs: int = 20,
    seed: Seed = 0,
) -> pd.DataFrame:
    """Compare ranking policies in a market where position drives exposure, and exposure ratings.

    At each step a policy orders the items, and ratings fall on the first `slate` of them in
    proportion to 1 / position. Items start with a few ratings. A quarter of the way in, an
    unrated item arrives that is as good as the best.

    Parameters
    ----------
    prior
        Where the items come from. The Bayesian policies know it.
    policies
        `"mean"` for the posterior mean, `"thompson"`, or any classic score.
    n_items, steps, ratings_per_step, slate
        The size of a market.
    runs
        How many markets to simulate. Every policy meets the same ones.
    seed
        Fixes every random choice.

    Returns
    -------
    pandas.DataFrame
        One row per policy and run. `regret` is the mean rating lost per exposure against the true
        order. `buried` is the number of steps until the new item has 20 ratings, counted to the
        end if it is never `found`.
    """
    policies = split_list(policies)
    for policy in policies or [""]:
        require_choice("policy", policy, ["mean", "thompson", *CLASSIC])
    require_at_least(1, slate=slate, ratings_per_step=ratings_per_step, runs=runs)
    require_at_least(slate + 1, n_items=n_items)
    require_at_least(4, steps=steps)
    model, rng, rows = as_prior(prior), np.random.default_rng(seed), []
    for run in range(runs):
        shares = true_shares(model, n_items, rng)
        shares[-1] = shares[np.argmax(shares @ model.scale.values)]
        counts = rng.multinomial(
            rng.lognormal(1, 1, n_items).astype(np.int64) * (np.arange(n_items) < n_items - 1),
            shares,
        )
        market = _Market(
            model, shares, counts, 1 / np.arange(1, slate + 1), steps, ratings_per_step
        )
        rows += [
            {"policy": policy, "run": run + 1, **market.run(policy, stream)}
            for policy, stream in zip(policies, rng.spawn(len(policies)), strict=True)
        ]
    return pd.DataFrame(rows)


@dataclass(frozen=True)
class _Market:
    prior: Prior
    shares: Floats
    start: Ints
    attention: Floats
    steps: int
    ratings_per_step: int

    def run(self, policy: str, rng: np.random.Generator) -> dict[str, Any]:
        values, attention = self.prior.scale.values, self.attention / self.attention.sum()
        truth, arrival = self.shares @ values, self.steps // 4
        rows = np.array(self.prior.statistics(nameless(self.start.astype(float), self.prior.scale)))
        counts, regret, buried = rows[:, : len(values)], 0.0, 0
        for step in range(self.steps):
            listed = len(truth) - (step < arrival)
            if policy == "thompson":
                scores = draw_utilities(self.prior, rows[:listed], values, 1, rng)[0]
            elif policy == "mean":
                scores = self.prior.expected(rows[:listed], values)
            else:
                scores = CLASSIC[policy](counts[:listed], values)
            shown = np.lexsort((rng.random(listed), -scores))[: len(attention)]
            regret += float(
                attention @ (np.sort(truth[:listed])[::-1][: len(shown)] - truth[shown])
            )
            counts[shown] += rng.multinomial(
                rng.multinomial(self.ratings_per_step, attention), self.shares[shown]
            )
            buried += step >= arrival and counts[-1].sum() < FOUND_AT
        return {
            "regret": regret / self.steps,
            "buried": int(buried),
            "found": bool(counts[-1].sum() >= FOUND_AT),
        }


@with_options
def rank_history(
    source: Source,
    follow: Sequence[object],
    methods: Methods = "fitted,raw_mean",
    *,
    points: int = 30,
    seed: Seed = 0,
    **options: Unpack[ReadOptions],
) -> pd.DataFrame:
    """Follow some items' percentile ranks as the catalogue's ratings arrive.

    Ratings arrive by time where they have one, and else in a random order.

    Parameters
    ----------
    source
        A path, a data frame or a `Catalogue`.
    follow
        The ids of the items to follow.
    methods
        Names of classic scores, or as for `evaluate`. `"fitted"` is the prior of the whole
        catalogue.
    points
        How many times to rank along the way.
    seed
        Fixes every random choice.
    **options
        Those of `read_ratings`.

    Returns
    -------
    pandas.DataFrame
        One row per `item`, `method` and `progress`, the share of all ratings that have arrived: the
        `time` if known, the item's `n` and `score`, and its `percentile` among the items rated so
        far.
    """
    require_at_least(1, points=points)
    chosen, rng = named_methods(methods), np.random.default_rng(seed)
    with open_history(source, given_options(options, ReadOptions), rng) as history:
        whole = history.whole
        places = _places(whole, split_list(follow) if isinstance(follow, str) else follow)
        for name, method in chosen.items():
            if method == FITTED:
                chosen[name] = fit_prior(whole, seed=seed).prior
        shares = np.arange(1, points + 1) / points
        tables = [table for share in shares for table in _standings(history, share, chosen, places)]
    if not tables:
        raise InputError("A history needs ratings, and at least one method.")
    return pd.concat(tables, ignore_index=True)


def _places(catalogue: Catalogue, follow: Sequence[object]) -> Ints:
    wanted = id_text(list(follow))
    places: Ints = id_text(catalogue.items).get_indexer(wanted)
    if (places < 0).any():
        raise InputError(f"The items {listing(wanted[places < 0])} are not in the catalogue.")
    return places


def _standings(
    history: History, share: float, methods: Mapping[str, Method], places: Ints
) -> Iterator[pd.DataFrame]:
    """Yield a table for each method, once this share of the ratings has arrived."""
    seen, when = history.until(share), {"progress": share}
    n = totals(seen.counts)
    if history.is_timed:
        when["time"] = pd.Timestamp(round(history.moment(share)), unit="s")
    for name, method in methods.items() if n.any() else ():
        weighting = weighting_of(method)
        shown = history.until(share, weighting) if weighting.changes_counts else seen
        scores = predict(method, shown, 0).scores
        rated = np.where(n > 0, scores.round(12), np.nan)
        percentiles = 100 * pd.Series(rated).rank(pct=True).to_numpy()[places]
        columns = {"n": n[places], "score": scores[places], "percentile": percentiles}
        yield pd.DataFrame({"item": seen.items[places], "method": name, **when, **columns})


def crowd_error(
    sizes: Sequence[int] = (1, 2, 5, 10, 20, 50, 100, 200, 500, 1000),
    correlations: Sequence[float] = (0, 0.1, 0.5),
    *,
    trials: int = 2000,
    seed: Seed = 0,
) -> pd.DataFrame:
    """Simulate the squared error of a crowd's average guess, relative to one guess's.

    Independent guesses give 1 / size. With correlation r, it never falls below r.

    Parameters
    ----------
    sizes
        The numbers of guesses to average.
    correlations
        The correlations between guesses, from 0 to 1.
    trials
        How many crowds to simulate.
    seed
        Fixes every random choice.

    Returns
    -------
    pandas.DataFrame
        One row per `correlation` and `size`, with the simulated `error` and that of `theory`.
    """
    require_at_least(1, sizes=min(sizes, default=0), trials=trials)
    if trials * max(sizes) > MOST_GUESSES:
        raise InputError(f"The limit is {MOST_GUESSES:,} guesses. Lower `trials=` or `sizes=`.")
    if not all(0 <= r <= 1 for r in correlations):
        raise InputError(f"`correlations=` must lie from 0 to 1; got {list(correlations)}.")
    rng, size = np.random.default_rng(seed), np.array(sizes)
    independent = (
        rng.standard_normal((trials, size.max()), np.float32).cumsum(axis=1)[:, size - 1] / size
    )
    shared = rng.standard_normal((trials, 1))
    tables = (
        pd.DataFrame(
            {
                "correlation": r,
                "size": size,
                "error": np.mean((r**0.5 * shared + (1 - r) ** 0.5 * independent) ** 2, axis=0),
                "theory": r + (1 - r) / size,
            }
        )
        for r in correlations
    )
    return pd.concat(tables, ignore_index=True)
