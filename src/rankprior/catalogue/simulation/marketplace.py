"""A market in which the ranking decides which items get rated."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rankprior.arrays import Floats, Ints, Seed
from rankprior.catalogue.prior import Prior
from rankprior.catalogue.result import PriorLike, as_prior
from rankprior.catalogue.simulation.catalogues import true_shares
from rankprior.errors import require_at_least, require_choice
from rankprior.io.options import split_list
from rankprior.ranking.criteria import CLASSIC
from rankprior.ranking.draws import draw_utilities

FOUND_AT = 20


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
        rows = np.array(self.prior.bare_evidence(self.start.astype(float)))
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
