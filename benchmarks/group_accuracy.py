"""Groups and covariates: accuracy and intervals."""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import rankprior as rp
from benchmarks import data
from benchmarks.catalogue_accuracy import Split
from benchmarks.marketplaces import LAYOUTS, SIZES, covered

ITEMS = 20_000
REAL = {
    "Steam": ("steam_2025_items.csv", {"group": "developer,publisher", "covariates": "price"}),
    "WordPress": ("wordpress_plugins_items.csv", {"group": "author,tag", "covariates": "updated"}),
    "MovieTweetings": ("movietweetings_items.csv", {"group": "genres"}),
}


def real(name):
    items, options = REAL[name]
    return rp.read_ratings(data.path(name), items=data.path(items)), options


def held_out_error():
    """Squared errors on the split of the first table on this page. Steam has developer, publisher
    and price; WordPress has author, first tag and the year last updated; MovieTweetings has genres.
    For cold starts, `evaluate` holds out 30% of the items whole, and the tuned damped mean is then
    the best constant.
    """
    rows = []
    for name in REAL:
        whole, options = real(name)
        split = Split.at_random_of(whole)
        seen = replace(whole, counts=split.seen)
        grouped = rp.rank(seen, **options).set_index("item").score[whole.items]
        errors = [split.error(each) for each in (grouped, split.fitted(), split.tuned())]
        cold = rp.evaluate(whole, holdout_by="item", **options).set_index("method").mse
        for test, (ours, plain, tuned) in {
            "other ratings": errors,
            "cold starts": cold[["fitted", "fitted_plain", "damped_mean_tuned"]],
        }.items():
            rows.append(
                {
                    "Catalogue": name,
                    "Predicting": test,
                    "With groups": ours,
                    "Over no groups": f"{ours / plain - 1:+.1%}",
                    "Over the tuned damped mean": f"{ours / tuned - 1:+.1%}",
                }
            )
    return rows


def coverage():
    """The share of 90% intervals that hold the true mean, by an item's number of ratings, on 20,000
    made-up items. After the stroke is the share when the prior is saved and loaded, and a random
    half of the items is ranked with it. Most sellers and developers have one or two items.
    """
    rows = []
    for seed, (name, make) in enumerate(LAYOUTS.items()):
        for stars in (False, True):
            table, options = make(ITEMS, np.random.default_rng([seed, stars]), stars=stars)
            fit = rp.fit_prior(table, **options)
            with tempfile.TemporaryDirectory() as folder:
                fit.save(path := Path(folder) / "prior.json")
                both = rp.rank(table, fit), rp.rank(table.sample(frac=0.5, random_state=0), path)
            fresh, saved = (covered(each).groupby(each.n).mean() for each in both)
            cells = {f"{n} ratings": f"{fresh[n]:.1%} / {saved[n]:.1%}" for n in SIZES}
            rows.append({"Groups": name, "Scale": "stars" if stars else "votes", **cells})
    return rows


def real_coverage():
    """Intervals on real items, whose truth is taken to be the mean of 200 or more ratings. Each
    keeps only a few of those, and the rest of its catalogue stays whole. The figures are the shares
    of 90% intervals that hold, with groups and, after the stroke, without. Such items are
    popular, and so better than those that really have few ratings.
    """
    rows, rng = [], np.random.default_rng(0)
    for name in ("Steam", "WordPress"):
        whole, options = real(name)
        counts, truth = np.array(whole.counts), rp.scores.mean(whole.counts, whole.scale.values)
        chosen = np.flatnonzero(counts.sum(axis=1) >= 200)
        chosen = rng.permutation(chosen)[:4000]
        kept = np.resize(SIZES, len(chosen))
        counts[chosen] = rng.multinomial(kept, counts[chosen] / counts[chosen].sum(axis=1)[:, None])
        shares = []
        for each in (options, {}):
            ranked = rp.rank(replace(whole, counts=counts), **each).set_index("item")
            ranked = ranked.loc[whole.items[chosen]].assign(truth=truth[chosen])
            shares.append(covered(ranked).groupby(kept).mean())
        cells = {f"{n} ratings": f"{shares[0][n]:.0%} / {shares[1][n]:.0%}" for n in SIZES}
        rows.append({"Catalogue": name, "Items": len(chosen), **cells})
    return rows


def against_nuts():
    """The fast back end against NUTS on the same PyMC model, on 700 items with votes. Distances
    are in NUTS's posterior standard deviations, and are the largest over each kind of variable.
    Monte Carlo error alone makes about 0.1 among hundreds of effects.
    """
    import pymc as pm

    rows = []
    for name in ["nested", *list(LAYOUTS)[3:]]:
        table, options = LAYOUTS[name](700, np.random.default_rng(1))
        fast = rp.fit_prior(table, **options)
        exact = pm.sample(2000, model=fast.model, chains=4, random_seed=0, progressbar=False)
        gaps = pd.DataFrame(
            distances(fast.idata, exact, variable.name) for variable in fast.model.free_RVs
        )
        for kind, found in gaps.groupby("kind"):
            rows.append(
                {
                    "Groups": name,
                    "Variables": kind,
                    "Means apart": round(found.means.max(), 2),
                    "Ratio of sds": f"{found.least.min():.2f} to {found.most.max():.2f}",
                }
            )
    return rows


def distances(ours, theirs, name):
    ours, theirs = (each["posterior"][name].to_numpy() for each in (ours, theirs))
    sd = theirs.std(axis=(0, 1))
    ratios = ours.std(axis=(0, 1)) / sd
    effect = name == "quality" or name.endswith(("_effect", "_slope", "_curve"))
    return {
        "kind": "widths" if "_width" in name else "effects" if effect else "hyperparameters",
        "means": np.max(np.abs(ours.mean(axis=(0, 1)) - theirs.mean(axis=(0, 1))) / sd),
        "least": ratios.min(),
        "most": ratios.max(),
    }


TABLES = [held_out_error, coverage, real_coverage, against_nuts]
