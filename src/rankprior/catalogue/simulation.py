"""Simulated catalogues and marketplaces, and an item's rank as its ratings arrive."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
import pandas as pd

from rankprior.arrays import Floats, Ints, Seed
from rankprior.catalogue.counts import Catalogue, empty_counts, totals
from rankprior.catalogue.evaluation.history import open_history
from rankprior.catalogue.evaluation.methods import Method, normalised, predict, weighting_of
from rankprior.catalogue.posterior.criteria import CLASSIC
from rankprior.catalogue.posterior.draws import draw_shares, draw_utilities
from rankprior.catalogue.prior.fit import fit_prior
from rankprior.catalogue.prior.result import PriorLike, as_prior
from rankprior.catalogue.prior.value import Prior
from rankprior.catalogue.reading.options import ReadOptions
from rankprior.catalogue.reading.read import Expected
from rankprior.tables.cells import id_text
from rankprior.tables.errors import InputError, listing, require_choice
from rankprior.tables.options import given_options
from rankprior.tables.sources import Source

POLICIES = ("raw_mean", "wilson", "mean", "thompson")
FOUND_AT = 20
MOST_GUESSES = 200_000_000


def catalogue(
    prior: PriorLike = "reference_stars",
    items: int = 1000,
    *,
    median: float = 12,
    tail: float = 1.8,
    seed: Seed = 0,
) -> pd.DataFrame:
    """Draw a table of counts from a prior, with each item's `true_mean`.

    Numbers of ratings are log-normal, with this `median` and with `tail` as the log's standard
    deviation.
    """
    if items < 1 or not (0 < median < 1e12 and 0 <= tail <= 5):
        raise InputError("A catalogue needs items, a positive median, and a tail from 0 to 5.")
    model, rng = as_prior(prior), np.random.default_rng(seed)
    shares = _true_shares(model, items, rng)
    counts = rng.multinomial(
        rng.lognormal(np.log(median), tail, items).clip(max=1e15).round().astype(np.int64), shares
    )
    names = (
        ["down", "up"]
        if model.scale.is_votes
        else [f"{level:g} stars" for level in model.scale.levels]
    )
    columns = {"item": np.arange(1, items + 1), **dict(zip(names, counts.T, strict=True))}
    return pd.DataFrame(columns).assign(true_mean=shares @ model.scale.values)


def _true_shares(prior: Prior, items: int, rng: np.random.Generator) -> Floats:
    return draw_shares(
        prior, prior.evidence(Catalogue.bare(empty_counts(items, prior.scale), prior.scale)), rng
    )


def marketplace(
    prior: PriorLike = "reference_votes",
    policies: Sequence[str] = POLICIES,
    *,
    items: int = 200,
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
    runs
        How many markets to simulate. Every policy meets the same ones.

    Returns
    -------
    pandas.DataFrame
        One row per policy and run. `regret` is the mean rating lost per exposure against the true
        order. `buried` is the number of steps until the new item has 20 ratings, counted to the
        end if it is never `found`.
    """
    for policy in policies:
        require_choice("policy", policy, ["mean", "thompson", *CLASSIC])
    if not (1 <= slate < items and steps >= 4 and ratings_per_step >= 1 and runs >= 1):
        raise InputError(
            "A market needs more items than its slate, 4 or more steps, ratings and runs."
        )
    model, rng, rows = as_prior(prior), np.random.default_rng(seed), []
    for run in range(runs):
        shares = _true_shares(model, items, rng)
        shares[-1] = shares[np.argmax(shares @ model.scale.values)]
        counts = rng.multinomial(
            rng.lognormal(1, 1, items).astype(np.int64) * (np.arange(items) < items - 1), shares
        )
        market = _Market(
            model, shares, counts, 1 / np.arange(1, slate + 1), steps, ratings_per_step
        )
        rows += [
            {"policy": policy, "run": run + 1, **market.run(policy, own)}
            for policy, own in zip(policies, rng.spawn(len(policies)), strict=True)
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
        rows = np.array(
            self.prior.evidence(Catalogue.bare(self.start.astype(float), self.prior.scale))
        )
        counts, regret, buried = rows[:, : len(values)], 0.0, 0
        for step in range(self.steps):
            listed = len(truth) - (step < arrival)
            if policy == "thompson":
                scores = draw_utilities(self.prior, rows[:listed], values, 1, rng)[0]
            elif policy == "mean":
                scores = self.prior.predictive(rows[:listed]) @ values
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


def rank_history(
    source: Source,
    follow: Sequence[object],
    methods: Sequence[str] | dict[str, Method] = ("fitted", "raw_mean"),
    *,
    points: int = 30,
    seed: Seed = 0,
    **options: Unpack[ReadOptions],
) -> pd.DataFrame:
    """Follow some items' percentile ranks as the catalogue's ratings arrive.

    Ratings arrive by time where they have one, and else in a random order, as for a simulated
    catalogue. `methods` are names of classic scores, or as for `evaluate`; `"fitted"` is the
    prior of the whole catalogue. A percentile is among the items rated so far.
    """
    if points < 1 or isinstance(follow, str):
        raise InputError("Give a list of items to follow, and 1 or more points.")
    named = methods if isinstance(methods, dict) else {name: name for name in methods}
    with open_history(
        source, given_options(options, ReadOptions), np.random.default_rng(seed), Expected()
    ) as history:
        whole, tables = history.whole, []
        places = id_text(whole.items).get_indexer(id_text(list(follow)))
        if (places < 0).any():
            raise InputError(
                f"The items {listing(np.array(follow)[places < 0])} are not in the catalogue."
            )
        chosen = {
            name: fit_prior(whole, seed=seed).prior if method == "fitted" else normalised(method)
            for name, method in named.items()
        }
        for share in np.arange(1, points + 1) / points:
            seen = history.until(share)
            n = totals(seen.counts)
            when = (
                {"time": pd.Timestamp(round(history.moment(share)), unit="s")}
                if history.is_timed
                else {}
            )
            for name, method in chosen.items() if n.any() else ():
                weighting = weighting_of(method)
                scores = predict(
                    method, history.until(share, weighting) if weighting.changes_counts else seen, 0
                ).scores
                percentile = (
                    100 * pd.Series(scores.round(12)).where(n > 0).rank(pct=True).to_numpy()
                )
                columns = {
                    "n": n[places],
                    "score": scores[places],
                    "percentile": percentile[places],
                }
                tables.append(
                    pd.DataFrame(
                        {
                            "item": whole.items[places],
                            "method": name,
                            "progress": share,
                            **when,
                            **columns,
                        }
                    )
                )
    return pd.concat(tables, ignore_index=True)


def crowd_error(
    sizes: Sequence[int] = (1, 2, 5, 10, 20, 50, 100, 200, 500, 1000),
    correlations: Sequence[float] = (0, 0.1, 0.5),
    *,
    trials: int = 2000,
    seed: Seed = 0,
) -> pd.DataFrame:
    """Simulate the squared error of a crowd's average guess, relative to one guess's.

    Independent guesses give 1 / size. With correlation r, it never falls below r.
    """
    if (
        min(sizes) < 1
        or not 1 <= trials * max(sizes) <= MOST_GUESSES
        or not all(0 <= r <= 1 for r in correlations)
    ):
        raise InputError(
            f"Give sizes from 1, correlations from 0 to 1, and 1 to "
            f"{MOST_GUESSES:,} guesses in all."
        )
    rng, size = np.random.default_rng(seed), np.array(sizes)
    own = rng.standard_normal((trials, size.max()), np.float32).cumsum(axis=1)[:, size - 1] / size
    shared = rng.standard_normal((trials, 1))
    tables = (
        pd.DataFrame(
            {
                "correlation": r,
                "size": size,
                "error": np.mean((r**0.5 * shared + (1 - r) ** 0.5 * own) ** 2, axis=0),
                "theory": r + (1 - r) / size,
            }
        )
        for r in correlations
    )
    return pd.concat(tables, ignore_index=True)
