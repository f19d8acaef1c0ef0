"""Accuracy of rankings."""

import numpy as np
import pandas as pd
from scipy.optimize import minimize

import rankprior as rp
from benchmarks import data
from benchmarks.harness import RELEASE, in_release

CATALOGUES = ["Steam", "WordPress", "MovieTweetings", "InstEval", "MovieLens"]
CUTS = (0.5, 0.6, 0.7, 0.8)
PLANTED_EACH = 100


class Split:
    """Ratings that a method sees, and the items' means over the rest."""

    def __init__(self, seen, rest, scale):
        self.seen, self.scale, self.levels = seen, scale, scale.values
        self.train, self.truth = rp.Catalogue.bare(seen, scale), rp.scores.mean(rest, self.levels)
        self.both = (seen.sum(axis=1) > 0) & (rest.sum(axis=1) > 0)

    @classmethod
    def at_random(cls, name):
        return cls.at_random_of(data.catalogue(name))

    @classmethod
    def at_random_of(cls, whole):
        seen = np.random.default_rng(0).binomial(whole.counts.astype(np.int64), 0.3)
        return cls(seen, whole.counts - seen, whole.scale)

    @classmethod
    def by_time(cls, name, share):
        log = data.log(name)
        scale, early = rp.read_ratings(log).scale, log.timestamp <= log.timestamp.quantile(share)
        items, ids = pd.factorize(log.iloc[:, 0], sort=True)
        counts = np.zeros((2, len(ids), len(scale)))
        np.add.at(counts, (1 - early, items, scale.positions(log.rating)), 1)
        return cls(*counts, scale)

    def error(self, scores):
        return float(np.mean((np.asarray(scores) - self.truth)[self.both] ** 2))

    def fitted(self, family="auto"):
        fit = rp.fit_prior(self.train, family=family)
        return data.scores_in_order(rp.rank(self.train, fit)).score.to_numpy()

    def tuned(self):
        def damped(x):
            return rp.scores.bayesian_average(self.seen, self.levels, np.exp(x[0]), x[1])

        start = [1, self.truth[self.both].mean()]
        return damped(minimize(lambda x: self.error(damped(x)), start, method="Nelder-Mead").x)

    def top(self, scores, size):
        """Return what the best items that have later ratings promised, and what they got."""
        order = np.lexsort((-self.seen.sum(axis=1), -scores.round(10)))
        best = order[~np.isnan(self.truth[order])][:size]
        return scores[best].mean(), self.truth[best].mean()


def default_errors():
    return [split.error(split.fitted()) for split in map(Split.at_random, CATALOGUES)]


def held_out_error():
    """Each rating goes to the fit with probability 0.3. The figures are mean squared errors in
    predicting each item's mean over its other ratings, for items with ratings in both parts.
    The tuned damped mean has its weight and its centre chosen to minimise this very error. The
    last column compares the default with that of the last release, on the same split.
    """
    rows = []
    for name, released in zip(CATALOGUES, in_release(default_errors), strict=True):
        split = Split.at_random(name)
        seen, levels = split.seen, split.levels
        default, tuned = split.error(split.fitted()), split.error(split.tuned())
        rows.append(
            {
                "Catalogue": name,
                "Default": default,
                "One Dirichlet": split.error(split.fitted("dirichlet")),
                "Raw mean": split.error(rp.scores.mean(seen, levels)),
                "Laplace": split.error(rp.scores.mean(seen + 1, levels)),
                "IMDb style": split.error(rp.scores.bayesian_average(seen, levels)),
                "Tuned damped mean": tuned,
                "Default over tuned": f"{default / tuned - 1:+.1%}",
                f"Over {RELEASE}": f"{default / released - 1:+.1%}",
            }
        )
    return rows


def top_of_the_list():
    """Each method sees the first 50, 60, 70 and 80% of the ratings by time, and picks its top
    among the films that are rated later. The figures are the mean of their scores and of their
    later means, averaged over the four cuts. The IMDb formula adds `m` ratings at the mean of all
    ratings. The tuned damped mean minimises the squared error on the later ratings.
    """
    rows = []
    for name in ["MovieTweetings", "MovieLens"]:
        found = {}
        for split in (Split.by_time(name, share) for share in CUTS):
            methods = {
                "Default": split.fitted(),
                "IMDb, m = 25": rp.scores.bayesian_average(split.seen, split.levels, 25),
                "IMDb, m = mean count": rp.scores.bayesian_average(split.seen, split.levels),
                "Tuned damped mean": split.tuned(),
            }
            for method, scores in methods.items():
                found.setdefault(method, []).append(split.top(scores, 20) + split.top(scores, 100))
        for method, own in found.items():
            figures = (f"{value:.3f}" for value in np.mean(own, axis=0))
            columns = ["Top 20 promised", "Top 20 got", "Top 100 promised", "Top 100 got"]
            rows.append({"Log": name, "Method": method, **dict(zip(columns, figures, strict=True))})
    return rows


def thinned_goodbooks(rng):
    """Return the titles' true shares, 1 to 200 ratings of each, and the scale."""
    whole = data.catalogue("goodbooks")
    shares = whole.counts / whole.counts.sum(axis=1, keepdims=True)
    n = np.exp(rng.uniform(0, np.log(201), len(whole))).astype(int)
    return shares, rng.multinomial(n, shares), whole.scale


def _held(table, truth):
    held, n = (table.lower <= truth) & (truth <= table.upper), table.n
    sizes = {
        "All": n > 0,
        "1 to 10 ratings": n <= 10,
        "11 to 50": (n > 10) & (n <= 50),
        "51 to 200": n > 50,
        "11 to 200": n > 10,
    }
    return {size: f"{held[among].mean():.1%}" for size, among in sizes.items()}


def coverage():
    """Each goodbooks title has thousands of ratings, so its true mean is known. Titles are thinned
    to between 1 and 200 ratings, log-uniformly. The figures are the shares of 90% intervals that
    hold the true mean.
    """
    shares, thin, scale = thinned_goodbooks(np.random.default_rng(0))
    counts, truth = rp.Catalogue.bare(thin, scale), shares @ scale.values
    tables = {
        "Default": rp.rank(counts),
        "One Dirichlet": rp.rank(counts, rp.fit_prior(counts, family="dirichlet")),
        "Default, from means and counts only": rp.rank(data.as_means(thin, scale), scale=scale),
    }
    rows = []
    for name, table in tables.items():
        table = data.scores_in_order(table)
        error = float(np.sqrt(np.mean((table.score - truth) ** 2)))
        rows.append({"Prior": name, **_held(table, truth), "RMSE": error})
    return rows


def odd_shares(shares):
    """Turn real titles' shares into polarised and bombed ones."""
    bottom, top = np.eye(shares.shape[1])[[0, -1]]
    place = (shares @ np.linspace(0, 1, len(top)))[:, None]
    return {
        "Polarised: only 1 and 5, at the title's mean": place * top + (1 - place) * bottom,
        "Polarised: half 1 and half 5": 0 * shares + (top + bottom) / 2,
        "Bombed: 20% replaced by 1": 0.8 * shares + 0.2 * bottom,
        "Bombed: 50% replaced by 1": 0.5 * shares + 0.5 * bottom,
    }


def planted_coverage():
    """The same, for 100 odd items of each kind that are planted in the thinned catalogue before it
    is fitted, over 10 such catalogues. A handful of ratings often looks like any other title's, and
    no interval that suits those can then reach a true mean so far from theirs.
    """
    tables = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        shares, thin, scale = thinned_goodbooks(rng)
        odd = odd_shares(rng.choice(shares, PLANTED_EACH))
        planted = np.vstack(list(odd.values()))
        counts = rng.multinomial(thin[: len(planted)].sum(axis=1), planted)
        table = data.scores_in_order(rp.rank(rp.Catalogue.bare(np.vstack([counts, thin]), scale)))
        kinds = np.repeat(list(odd), PLANTED_EACH)
        tables.append(table[: len(planted)].assign(kind=kinds, truth=planted @ scale.values))
    return [
        {"Planted": kind, **_held(own, own.truth)}
        for kind, own in pd.concat(tables, ignore_index=True).groupby("kind", sort=False)
    ]


def from_means():
    """The split of the first table, ranked from means and counts alone. Under one prior the scores
    are those of the histograms, so these differences come from fitting the prior to less.
    """
    rows = []
    for name in CATALOGUES[1:]:
        split = Split.at_random(name)
        table = rp.rank(data.as_means(split.seen, split.scale), scale=split.scale)
        scores, full = data.scores_in_order(table).score, pd.Series(split.fitted())
        rows.append(
            {
                "Catalogue": name,
                "Error over the histograms'": f"{split.error(scores) / split.error(full) - 1:+.1%}",
                "Spearman with their scores": scores[split.both].corr(full, method="spearman"),
            }
        )
    return rows


TABLES = [held_out_error, top_of_the_list, coverage, planted_coverage, from_means]
