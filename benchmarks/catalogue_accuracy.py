"""Accuracy of rankings."""

import numpy as np
import pandas as pd
from scipy.optimize import minimize

import rankprior as rp
from benchmarks import data


def held_out_error():
    """Each rating goes to the fit with probability 0.3. The figures are mean squared errors in
    predicting each item's mean over its other ratings, for items with ratings in both parts.
    The tuned damped mean has its weight and its centre chosen to minimise this very error.
    """
    rows = []
    for name in ["Steam", "WordPress", "MovieTweetings", "InstEval", "MovieLens"]:
        whole = data.catalogue(name)
        seen = np.random.default_rng(0).binomial(whole.counts.astype(np.int64), 0.3)
        rows.append({"Catalogue": name, **_errors(seen, whole.counts - seen, whole.scale)})
    return rows


def _errors(seen, rest, scale):
    levels, both = scale.values, (seen.sum(axis=1) > 0) & (rest.sum(axis=1) > 0)
    truth, train = rp.scores.mean(rest, levels), rp.Catalogue.bare(seen, scale)

    def error(scores):
        return float(np.mean((np.asarray(scores) - truth)[both] ** 2))

    def damped(x):
        return error(rp.scores.bayesian_average(seen, levels, np.exp(x[0]), x[1]))

    tuned = minimize(damped, [1, truth[both].mean()], method="Nelder-Mead").fun
    default, textbook = (
        error(data.scores_in_order(rp.rank(train, rp.fit_prior(train, family=family))).score)
        for family in ("auto", "dirichlet")
    )
    return {
        "Default": default,
        "One Dirichlet": textbook,
        "Raw mean": error(rp.scores.mean(seen, levels)),
        "Laplace": error(rp.scores.mean(seen + 1, levels)),
        "IMDb style": error(rp.scores.bayesian_average(seen, levels)),
        "Tuned damped mean": float(tuned),
        "Default over tuned": f"{default / tuned - 1:+.1%}",
    }


def coverage():
    """Each goodbooks title has thousands of ratings, so its true mean is known. Titles are thinned
    to between 1 and 200 ratings, log-uniformly. The figures are the shares of 90% intervals that
    hold the true mean.
    """
    whole, rng = data.catalogue("goodbooks"), np.random.default_rng(0)
    truth = rp.scores.mean(whole.counts)
    n = np.exp(rng.uniform(0, np.log(201), len(whole))).astype(int)
    thin = rng.multinomial(n, whole.counts / whole.counts.sum(axis=1, keepdims=True))
    counts = rp.Catalogue.bare(thin, whole.scale)
    means = pd.DataFrame({"item": counts.items, "mean": rp.scores.mean(thin), "count": n})
    tables = {
        "Default": rp.rank(counts),
        "One Dirichlet": rp.rank(counts, rp.fit_prior(counts, family="dirichlet")),
        "Default, from means and counts only": rp.rank(means, scale="1:5"),
    }
    sizes = {
        "All": n > 0,
        "1 to 10 ratings": n <= 10,
        "11 to 50": (n > 10) & (n <= 50),
        "51 to 200": n > 50,
    }
    rows = []
    for name, table in tables.items():
        table = data.scores_in_order(table)
        held = (table.lower <= truth) & (truth <= table.upper)
        shares = {size: f"{held[among].mean():.1%}" for size, among in sizes.items()}
        rows.append(
            {"Prior": name, **shares, "RMSE": float(np.sqrt(np.mean((table.score - truth) ** 2)))}
        )
    return rows


TABLES = [held_out_error, coverage]
