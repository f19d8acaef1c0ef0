"""Does the prior describe the catalogue, and does the ranking depend on it?"""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, Unpack

import numpy as np
import pandas as pd

from rankprior.arrays import Floats, Seed
from rankprior.catalogue.api import posterior
from rankprior.catalogue.evaluation.history import rated_in_random_order
from rankprior.catalogue.groups.options import read_for_fit
from rankprior.catalogue.result import PriorFit, PriorLike, opened_prior
from rankprior.counts.catalogue import Catalogue, raw_means, totals
from rankprior.counts.reading.options import PriorOptions
from rankprior.errors import InputError, interval_tails, require_at_least, require_choice
from rankprior.inference.importing import import_pymc
from rankprior.io.ids import sort_order
from rankprior.io.sources import Source
from rankprior.ranking.criteria import Utilities, utility_per_level
from rankprior.ranking.table import best_first
from rankprior.signatures import with_options

MOST_ITEMS, MOST_DRAWS = 3000, 100_000
FEW_RATINGS = 10


@with_options
def predictive_check(
    source: Source,
    prior: PriorLike | None = None,
    *,
    draw_from: Literal["posterior", "prior"] = "posterior",
    draws: int = 200,
    interval: float = 0.9,
    seed: Seed = 0,
    **options: Unpack[PriorOptions],
) -> pd.DataFrame:
    """Compare a catalogue's statistics with those of simulated ones that have the same sizes.

    Up to 3,000 rated items are used. They need whole ratings, not means or weights.

    Parameters
    ----------
    source
        A path, a data frame or a `Catalogue`.
    prior
        A `Prior`, a `PriorFit`, or the path or name of one. By default it is learned from `source`.
    draw_from
        `"posterior"` draws new items from the fitted or given prior. `"prior"` draws them from the
        hyperpriors: those of a given fit, or else the defaults.
    draws
        How many catalogues to simulate.
    interval
        The probability between `lower` and `upper`.
    seed
        Fixes every random choice.
    **options
        Those of `fit_prior` for reading and for groups.

    Returns
    -------
    pandas.DataFrame
        One row per `statistic`: its `observed` value, and the mean `predicted`, `lower` and `upper`
        of the simulated ones. A `p_value` near 0 or 1 marks something that the model misses.

    Examples
    --------
    >>> import rankprior as rp
    >>> check = rp.predictive_check("examples/thermoses.csv", "reference_stars", draws=20)
    >>> check.loc[0, "statistic"], float(check.loc[0, "observed"].round(2))
    ('mean of item means', 4.6)
    """
    require_choice("thing to draw from", draw_from, ("posterior", "prior"))
    require_at_least(2, draws=draws)
    if draws > MOST_DRAWS:
        raise InputError(f"The limit for `draws=` is {MOST_DRAWS:,}; got {draws:,}.")
    tails, rng = interval_tails(interval), np.random.default_rng(seed)
    if draw_from == "prior":
        hyperpriors, catalogue = _hyperpriors_and_catalogue(source, prior, options)
        model = None
    else:
        found = posterior(source, prior, seed=seed, **options)
        catalogue, model = found.catalogue, found.prior
    if not catalogue.counts.any():
        raise InputError("There are no ratings to check the prior against.")
    if catalogue.means_only or (catalogue.counts % 1).any():
        raise InputError("A predictive check needs whole ratings, not means or weights.")
    some = catalogue.take(rated_in_random_order(catalogue, rng)[:MOST_ITEMS])
    if model is None:
        import_pymc()
        from rankprior.catalogue.learner import draw_priors

        priors = draw_priors(some, hyperpriors, draws, rng)
    else:
        priors = [model] * draws
    placed = priors[0].place(some)
    n, values = totals(some.counts).astype(np.int64), some.scale.values
    simulated = pd.DataFrame(
        _statistics(rng.multinomial(n, each.draw_shares(placed, rng)), values) for each in priors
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


def _hyperpriors_and_catalogue(
    source: Source, prior: PriorLike | None, options: PriorOptions
) -> tuple[Mapping[str, str], Catalogue]:
    if prior is None:
        catalogue, grouping = read_for_fit(source, options)
        if grouping:
            raise InputError("Draws from the hyperpriors have no groups. Drop those options.")
        return {}, catalogue
    fit = opened_prior(prior)
    if not isinstance(fit, PriorFit):
        raise InputError("This prior was not fitted, so it has no hyperpriors to draw from.")
    return fit.hyperpriors, posterior(source, fit, **options).catalogue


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


@with_options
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

    Parameters
    ----------
    source
        A path, a data frame or a `Catalogue`.
    prior
        A `Prior`, a `PriorFit`, or the path or name of one. By default it is learned from `source`.
    strengths
        Multiples of the prior's weight against the ratings.
    other_utilities
        Alternative utilities, by name. On three or more levels, the default is one that dreads the
        bottom and one that prizes the top.
    top
        How many items to watch.
    seed
        Fixes the fit of the prior.
    **options
        Those of `fit_prior` for reading and for groups.

    Returns
    -------
    pandas.DataFrame
        One row per `variant`: the share `top_kept` of the top items that stay, their `largest_move`
        in places, and the ids that `enter` and `leave`.

    Examples
    --------
    >>> import rankprior as rp
    >>> moves = rp.sensitivity("examples/thermoses.csv", "reference_stars", strengths=[4])
    >>> list(moves["variant"])
    ['strength x4', 'utilities: cautious', 'utilities: bold']
    """
    require_at_least(1, top=top)
    require_at_least(1e-6, strengths=np.min(strengths, initial=1))
    found = posterior(source, prior, seed=seed, **options)
    catalogue, scale = found.catalogue, found.prior.scale
    if not len(catalogue):
        raise InputError("There are no items to rank.")
    (rows, which), by_id = found.prior.distinct_statistics(catalogue), sort_order(catalogue.items)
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
        f"utilities: {name}": order(1, utility_per_level(utilities, scale))
        for name, utilities in other_utilities.items()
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
