"""Plain sense of star scores."""

import numpy as np

import rankprior as rp
from benchmarks import data
from benchmarks.harness import in_release

CATALOGUES = ["thermoses", "WordPress", "MovieTweetings", "InstEval", "MovieLens", "goodbooks"]
TRIALS = 2000


def odd_rows(size, levels, rng):
    """Return histograms of 1 to 1,000 ratings, most of them heaped on one or two levels."""
    n = np.exp(rng.uniform(0, np.log(1001), size)).astype(int)
    return rng.multinomial(n, rng.dirichlet(np.full(levels, 1.5 / levels), size)) * 1.0


def with_one_raised(rows, rng):
    """Move one rating of each row up a level, where one is below the top."""
    level = np.argmax((rows[:, :-1] > 0) * rng.random(rows[:, :-1].shape), axis=1)
    step = np.diff(np.eye(rows.shape[1]), axis=0)[level]
    return rows + step * rows[:, :-1].any(axis=1, keepdims=True)


def _scored(rows, prior):
    return data.scores_in_order(rp.rank(rp.Catalogue.bare(rows, prior.scale), prior))


def measure():
    rows = []
    for name in CATALOGUES:
        prior, rng = rp.fit_prior(data.catalogue(name)).prior, np.random.default_rng(0)
        counts, span = odd_rows(TRIALS, len(prior.scale), rng), np.ptp(prior.scale.values)
        before, after = _scored(counts, prior), _scored(with_one_raised(counts, rng), prior)
        ends = np.sort([before.raw_mean, np.full(len(before), prior.mean)], axis=0)
        outside = (before.score - before.score.clip(*ends)).abs().max() / span
        many = _scored(counts * (1e5 / counts.sum(axis=1, keepdims=True)), prior)
        rows.append(
            {
                "Catalogue": name,
                "Score falls": f"{np.mean(after.score < before.score - 1e-9):.1%}",
                "Lower bound falls": f"{np.mean(after.lower < before.lower - 1e-3 * span):.1%}",
                "Outside the means": f"{outside:.2%}",
                "From the raw mean": f"{(many.score - many.raw_mean).abs().max() / span:.2%}",
                "SQL": f"{rp.export_sql(prior, 'duckdb').typical_error / span:.2%}",
            }
        )
    return rows


def odd_histograms():
    """Each catalogue's prior scores 2,000 odd histograms of 1 to 1,000 ratings. The first two
    figures are how often raising one rating lowers the score, and the lower bound by over 0.1% of
    the scale. The others are shares of the scale: the furthest that a score lies outside the raw
    mean and the prior mean; the furthest from the raw mean at 100,000 ratings; and the root mean
    square distance of the exported SQL. The last release's figures are in brackets.
    """
    return [
        {name: own if name == "Catalogue" else f"{own} ({old[name]})" for name, own in row.items()}
        for row, old in zip(measure(), in_release(measure), strict=True)
    ]


def planted():
    """Odd items added to a real catalogue before it is fitted, and well-rated WordPress plugins
    under `reference_stars`.
    """
    rows = []
    for name, items in {
        "MovieTweetings": {"five 0s": {0: 5}, "five 1s": {1: 5}},
        "goodbooks": {"30 1s and 30 5s": {0: 30, 4: 30}, "sixty 3s": {2: 60}},
    }.items():
        whole = data.catalogue(name)
        added = [[own.get(at, 0) for at in range(len(whole.scale))] for own in items.values()]
        table = rp.rank(rp.Catalogue.bare(np.vstack([added, whole.counts]), whole.scale))
        rows += [
            {"Case": f"{name}: {label}", "Result": "{:.2f} ({:.2f} to {:.2f})".format(*row)}
            for label, row in zip(
                items, data.scores_in_order(table)[["score", "lower", "upper"]].values, strict=False
            )
        ]
    table = rp.rank(data.catalogue("WordPress"), "reference_stars").query("n >= 100")
    missed = table[~table.raw_mean.between(table.lower, table.upper)]
    result = (
        f"{len(missed)} of {len(table):,} intervals leave out the raw mean; "
        f"the lowest of those means is {missed.raw_mean.min():.2f}"
    )
    return [*rows, {"Case": "WordPress: 100 or more ratings", "Result": result}]


TABLES = [odd_histograms, planted]
