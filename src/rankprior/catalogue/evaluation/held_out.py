"""Compare ways of scoring on ratings that none of them has seen."""

import logging
import os
from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise
from typing import Any, Literal, Unpack

import numpy as np
import pandas as pd
from scipy.special import xlogy

from rankprior.arrays import Floats, Ints, Seed
from rankprior.catalogue.evaluation.coverage import FEWEST_HELD_OUT, held_by_intervals
from rankprior.catalogue.evaluation.history import UNWEIGHTED, open_history, rated_in_random_order
from rankprior.catalogue.evaluation.methods import (
    FITTED,
    TUNED,
    Method,
    Methods,
    Prediction,
    named_methods,
    predict,
    tuned_damped_mean,
    weighting_of,
)
from rankprior.catalogue.evaluation.verdict import standard_error, verdict
from rankprior.catalogue.groups.options import split_options
from rankprior.catalogue.prior import Prior
from rankprior.catalogue.result import PriorLike
from rankprior.counts.catalogue import Catalogue, raw_means, totals
from rankprior.counts.reading.options import PriorOptions
from rankprior.counts.weighting import Weighting
from rankprior.errors import InputError, require_at_least, require_choice
from rankprior.io.ids import sort_order
from rankprior.io.sources import Source
from rankprior.ranking.criteria import CLASSIC
from rankprior.ranking.table import best_first
from rankprior.signatures import with_options

log = logging.getLogger(__name__)

SIZE_EDGES = (-1, 0, 4, 19, 99, np.inf)
SIZE_NAMES = ("0", "1_4", "5_19", "20_99", "100_up")
FEWEST_ITEMS = 3


@with_options
def evaluate(
    source: Source,
    methods: Methods | None = None,
    seed: Seed = 0,
    *,
    prior: PriorLike | None = None,
    holdout: float = 0.3,
    holdout_by: Literal["auto", "time", "random", "item"] = "auto",
    top: int | None = None,
    **options: Unpack[PriorOptions],
) -> pd.DataFrame:
    """Score the fitted prior, every classic score and your own methods on held-out ratings.

    Groups, weights and decay apply to the row `fitted`, and the row `fitted_plain` then goes
    without them. Ages are measured from the split, so `as_of` cannot be set. The row
    `damped_mean_tuned` has the weight and centre that do best on the held-out ratings themselves.

    Parameters
    ----------
    source
        A path, a data frame or a `Catalogue`.
    methods
        Further rows, by name: a prior, a function of `(counts, levels)`, a classic score such as
        `"bayesian_average:25"`, or a dictionary of options for `fit_prior`. A list of classic
        scores and priors' paths needs no names.
    seed
        Fixes the split and the fits.
    prior
        Your own prior, for one more row.
    holdout
        The share of ratings, or of items, to hold out.
    holdout_by
        `"auto"` holds out the latest ratings where they have times, and else random ones.
        `"item"` holds out all the ratings of some items, to judge cold starts.
    top
        How many items `top_k` averages. By default a tenth of them, up to 100.
    **options
        Those of `fit_prior` for reading and for groups.

    Returns
    -------
    pandas.DataFrame
        One row per method, with `mse`, `log_loss`, `spearman` and `top_k`; `top_k_promised`, what
        the method predicted for those top items; the standard error of each measure's difference
        from `fitted`; and a prior's `coverage`, how often its 90% intervals hold. `mse` and
        `coverage` also come by number of ratings seen. The verdict is in `.attrs["verdict"]`.

    Examples
    --------
    >>> import rankprior as rp
    >>> table = rp.evaluate("examples/thermoses.csv").set_index("method")
    >>> table.loc[["fitted", "raw_mean", "wilson"], "mse"].notna().tolist()
    [True, True, False]
    """
    require_choice("way to hold out", holdout_by, ("auto", "time", "random", "item"))
    if not 0 < holdout < 1:
        raise InputError(f"`holdout=` must lie between 0 and 1, such as 0.3; got {holdout}.")
    require_at_least(1, top=1 if top is None else top)
    reading, fit_options = split_options(options)
    if "as_of" in reading:
        raise InputError("An evaluation measures ages from its own split, so drop `as_of=`.")
    fit_options |= {name: reading[name] for name in ("weight", "half_life") if name in reading}
    given = named_methods(methods)
    if prior is not None:
        name = str(prior) if isinstance(prior, str | os.PathLike) else "your prior"
        given |= named_methods({name: prior})
    if taken := {FITTED, TUNED} & set(given):
        raise InputError(
            f"The name {min(taken)!r} is taken by a row that others are compared with."
        )
    weighted = any(weighting_of(each).weight for each in (fit_options, *given.values()))
    rng, by_time = np.random.default_rng(seed), holdout_by != "random"
    with open_history(source, reading, rng, by_time, weighted) as history:
        if holdout_by == "time" and not history.is_timed:
            raise InputError("Holding out by time needs single ratings with times. Set `time=`.")
        hidden = _some_items(history.whole, holdout, rng) if holdout_by == "item" else None

        def shown(weighting: Weighting) -> Catalogue:
            if hidden is None:
                return history.until(1 - holdout, weighting)
            whole = history.whole if weighting == UNWEIGHTED else history.until(1, weighting)
            return replace(whole, counts=whole.counts * ~whole.items.isin(hidden)[:, None])

        seen, fit_seed = shown(UNWEIGHTED), int(rng.integers(2**32))
        judge = _Judge(seen, history.whole.counts - seen.counts, top)
        chosen: dict[str, Method] = {
            FITTED: fit_options,
            **({"fitted_plain": {}} if fit_options else {}),
        }
        if len(seen.scale) > 2:
            chosen["fitted_dirichlet"] = {"family": "dirichlet"}
        chosen |= {name: name for name in CLASSIC if name != "wilson_stars"} | given
        by_item = {
            TUNED: judge.contributions(tuned_damped_mean(seen, judge.items, judge.truth), seen)
        }
        for name, method in chosen.items():
            weighting = weighting_of(method)
            ratings = shown(weighting) if weighting.weight or weighting.half_life else seen
            by_item[name] = judge.contributions(predict(method, ratings, fit_seed), ratings)
    table = pd.DataFrame([judge.row(name, each, by_item[FITTED]) for name, each in by_item.items()])
    table = table.sort_values(["mse", "spearman"], ascending=[True, False], ignore_index=True)
    held = f"{'the latest' if history.is_timed else 'a random'} {judge.held_share:.0%} of ratings"
    scope = (
        f"On {held}, over {len(judge.truth):,} items"
        if hidden is None
        else f"On {len(judge.truth):,} items held out whole"
    )
    ours = [name for name, method in chosen.items() if isinstance(method, Mapping | Prior)]
    theirs = [name for name in given if name not in ours]
    table.attrs = {
        "verdict": f"{scope}, {verdict(by_item, ours, theirs, judge.top)}",
        "top": judge.top,
    }
    log.info("%s", table.attrs["verdict"])
    return table


def _some_items(whole: Catalogue, share: float, rng: np.random.Generator) -> pd.Index:
    rated = rated_in_random_order(whole, rng)
    return whole.items.take(rated[: round(share * len(rated))])


class _Judge:
    """Every measure is a mean over items, so that methods can be compared item by item."""

    def __init__(self, seen: Catalogue, held: Floats, top: int | None) -> None:
        self.held_share = held.sum() / max(held.sum() + seen.counts.sum(), 1)
        by_id = sort_order(seen.items)
        self.items: Ints = by_id[totals(held)[by_id] > 0]
        if len(self.items) < FEWEST_ITEMS or not seen.counts.any():
            raise InputError(
                f"Only {len(self.items)} items have held-out ratings, or none are left to fit on. "
                'More ratings, another `holdout=` or `holdout_by="random"` may help.'
            )
        # Means have no shares to predict.
        self.levels, held = len(seen.scale) * (not seen.means_only), held[self.items]
        self.shares, self.truth = held / totals(held)[:, None], raw_means(held, seen.scale.values)
        self.n, self.truth_ranks = totals(seen.counts)[self.items], _standard_ranks(self.truth)
        self.held_n = totals(held)
        self.top = min(top or int(np.clip(len(self.items) // 10, 1, 100)), len(self.items))

    def contributions(self, prediction: Prediction, seen: Catalogue) -> dict[str, Floats]:
        scores, every = prediction.scores[self.items], np.arange(len(self.items))
        picked = np.isin(every, best_first(scores, self.n, every, every)[: self.top])
        best = self.truth[picked].mean()
        found = {
            "spearman": _standard_ranks(scores) * self.truth_ranks,
            "top_k": best + picked * (self.truth - best) * len(every) / self.top,
        }
        if prediction.means is not None:
            found["mse"] = (prediction.means[self.items] - self.truth) ** 2
            found["top_k_promised"] = prediction.means[self.items][picked]
        if prediction.shares is not None and prediction.shares.shape[1] == self.levels:
            found["log_loss"] = -xlogy(self.shares, prediction.shares[self.items]).sum(axis=1)
        if prediction.prior is not None:
            found["coverage"] = held_by_intervals(
                prediction.prior, seen.take(self.items), self.held_n, self.truth
            )
        return found

    def row(
        self, name: str, by_item: Mapping[str, Floats], fitted: Mapping[str, Floats]
    ) -> dict[str, Any]:
        blank = np.full(len(self.items), np.nan)
        measures = {
            measure: by_item.get(measure, blank)
            for measure in ("mse", "log_loss", "spearman", "top_k")
        }
        row: dict[str, Any] = {
            "method": name,
            **{measure: each.mean() for measure, each in measures.items()},
            "top_k_promised": by_item.get("top_k_promised", blank).mean(),
        }
        with np.errstate(invalid="ignore"):
            row |= {
                f"{measure}_se": standard_error(each - fitted.get(measure, blank))
                for measure, each in measures.items()
            }
        sizes = {
            f"_n_{size}": (low < self.n) & (self.n <= high)
            for size, (low, high) in zip(SIZE_NAMES, pairwise(SIZE_EDGES), strict=True)
        }
        row |= {
            f"mse{size}": measures["mse"][among].mean()
            for size, among in sizes.items()
            if among.any()
        }
        held, enough = by_item.get("coverage", blank), self.held_n >= FEWEST_HELD_OUT
        row["coverage"] = held[enough].mean() if enough.any() else np.nan
        for size, among in sizes.items():
            if (among & enough).any():
                row[f"coverage{size}"] = held[among & enough].mean()
        return row


def _standard_ranks(values: Floats) -> Floats:
    ranks = pd.Series(values.round(12)).rank(na_option="top").to_numpy()
    return (ranks - ranks.mean()) / (ranks.std() or np.inf)
