"""Does the prior describe the catalogue, and does the ranking depend on it?"""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, Unpack

import numpy as np
import pandas as pd

from rankprior.arrays import Floats, Seed
from rankprior.catalogue.counts import raw_means, totals
from rankprior.catalogue.posterior.api import posterior
from rankprior.catalogue.posterior.draws import draw_shares
from rankprior.catalogue.posterior.ranking import best_first
from rankprior.catalogue.posterior.utilities import Utilities, utility_per_level
from rankprior.catalogue.prior.fit import read_for_fit
from rankprior.catalogue.prior.result import PriorFit, PriorLike
from rankprior.catalogue.reading.means import ASSUMPTION
from rankprior.catalogue.reading.options import PriorOptions
from rankprior.tables.engine import sort_order
from rankprior.tables.errors import InputError, interval_tails, require_choice
from rankprior.tables.sources import Source

MOST_ITEMS = 3000
FEW_RATINGS = 10


def predictive_check(
    source: Source,
    prior: PriorLike | None = None,
    *,
    kind: Literal["posterior", "prior"] = "posterior",
    draws: int = 200,
    interval: float = 0.9,
    seed: Seed = 0,
    **options: Unpack[PriorOptions],
) -> pd.DataFrame:
    """Compare a catalogue's statistics with those of simulated ones that have the same sizes.

    With `kind="posterior"` the new items come from the fitted or given prior. With `"prior"` they
    come from the hyperpriors: those of a given fit, or else the defaults. A `p_value` near 0 or 1
    marks something that the model misses. Up to 3,000 rated items are used.
    """
    require_choice("kind", kind, ("posterior", "prior"))
    tails, rng = interval_tails(interval), np.random.default_rng(seed)
    if kind == "prior":
        catalogue, model = read_for_fit(source, options)[0], None
    else:
        found = posterior(source, prior, seed=seed, **options)
        catalogue, model = found.catalogue, found.prior
    if (
        ASSUMPTION in catalogue.notes
        or (catalogue.counts % 1).any()
        or not catalogue.counts.any()
        or draws < 2
    ):
        raise InputError(
            "A predictive check needs whole ratings, not means or weights, and 2 or more draws."
        )
    by_id = sort_order(catalogue.items)
    some = catalogue.take(rng.permutation(by_id[totals(catalogue.counts)[by_id] > 0])[:MOST_ITEMS])
    if model is None:
        from rankprior.catalogue.prior.learner import draw_priors

        priors = draw_priors(
            some, prior.hyperpriors if isinstance(prior, PriorFit) else {}, draws, rng
        )
    else:
        priors = [model] * draws
    unrated = np.array(priors[0].evidence(some))
    unrated[:, : len(some.scale)] = 0
    n, values = totals(some.counts).astype(np.int64), some.scale.values
    simulated = pd.DataFrame(
        _statistics(rng.multinomial(n, draw_shares(each, unrated, rng)), values) for each in priors
    )
    observed = pd.Series(_statistics(some.counts, values))
    columns = {
        "observed": observed,
        "predicted": simulated.mean(),
        "lower": simulated.quantile(tails[0]),
        "upper": simulated.quantile(tails[1]),
        "p_value": ((simulated > observed).mean() + (simulated >= observed).mean()) / 2,
    }
    return pd.DataFrame(columns).rename_axis("statistic").reset_index()


def _statistics(counts: Any, values: Floats) -> dict[str, Any]:
    n, means = totals(counts), raw_means(counts, values)
    found = {"mean of item means": means.mean()}
    for name, among in (
        (f"up to {FEW_RATINGS}", n <= FEW_RATINGS),
        (f"over {FEW_RATINGS}", n > FEW_RATINGS),
    ):
        if among.sum() > 1:
            found[f"mean of item means, {name} ratings"] = means[among].mean()
            found[f"sd of item means, {name} ratings"] = means[among].std()
    found["share of items with only top ratings"] = np.mean(counts[:, -1] == n)
    found["share of items with only bottom ratings"] = np.mean(counts[:, 0] == n)
    found["variance within items"] = np.mean(raw_means(counts, values**2) - means**2)
    return found


def sensitivity(
    source: Source,
    prior: PriorLike | None = None,
    *,
    strengths: Sequence[float] = (0.25, 0.5, 2, 4),
    utilities: Mapping[str, Utilities] | None = None,
    top: int = 10,
    seed: Seed = 0,
    **options: Unpack[PriorOptions],
) -> pd.DataFrame:
    """Show how the top of the ranking moves under other priors and utilities.

    `strengths` are multiples of the prior's weight against the ratings. `utilities` are named
    alternatives; on three or more levels, the default is one that dreads the bottom and one that
    prizes the top. Each row gives the share of the `top` items that stay, their largest move in
    places, and the items that enter and leave.
    """
    if top < 1 or not all(0 < times < np.inf for times in strengths):
        raise InputError("top must be 1 or more, and every strength positive.")
    found = posterior(source, prior, seed=seed, **options)
    catalogue, scale = found.catalogue, found.prior.scale
    (rows, which), by_id = found.prior.distinct_evidence(catalogue), sort_order(catalogue.items)
    if utilities is None:
        place = (scale.values - scale.levels[0]) / np.ptp(scale.values)
        utilities = (
            {"cautious": list(-((1 - place) ** 2)), "bold": list(place**2)}
            if len(scale) > 2
            else {}
        )

    def order(times: float, worth: Floats) -> pd.Index:
        # A prior that counts for more is the same as ratings that count for less.
        lighter = np.array(rows)
        lighter[:, : len(scale)] /= times
        scores = found.prior.predictive(lighter) @ worth
        return catalogue.items.take(best_first(scores, totals(rows[:, : len(scale)]), which, by_id))

    base = order(1, scale.values)[:top]
    variants = {f"strength x{times:g}": order(times, scale.values) for times in strengths}
    variants |= {
        f"utilities: {name}": order(1, utility_per_level(own, scale))
        for name, own in utilities.items()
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
