"""Numerical error of the fit."""

import numpy as np

import rankprior as rp
from benchmarks import data
from rankprior.ranking.draws import draw_utilities
from rankprior.ranking.summary import Summary
from rankprior.scale import Scale


def approximations():
    """The largest change in any item's score when the mixture's grid is doubled, and when a fit to
    a balanced sample is replaced by a fit to all items. The last column is the largest distance
    of a 90% bound from that of 400,000 exact draws, over 100 items from the least to the most
    rated.
    """
    catalogues = {
        name: data.catalogue(name)
        for name in ["thermoses", "WordPress", "MovieTweetings", "InstEval", "goodbooks"]
    }
    catalogues["200,000 made-up items"] = rp.Catalogue.bare(
        data.long_tailed(200_000, 5), Scale.spanning(1, 5, 1)
    )
    return [{"Catalogue": name, **_changes(catalogue)} for name, catalogue in catalogues.items()]


def _changes(catalogue):
    fit = rp.fit_prior(catalogue)
    rows, levels = catalogue.distinct[0], catalogue.scale.values
    scores = Summary.of(fit.prior, rows, levels).mean

    def moved(**options):
        other = rp.fit_prior(catalogue, **options).prior
        return round(float(np.abs(Summary.of(other, rows, levels).mean - scores).max()), 4)

    nodes = len(fit.prior.node_weights)
    by_size = np.argsort(rows.sum(axis=1), kind="stable")
    probes = rows[by_size[np.unique(np.geomspace(1, len(rows), 100).astype(int)) - 1]]
    draws = draw_utilities(fit.prior, probes, levels, 400_000, np.random.default_rng(0))
    bounds = Summary.of(fit.prior, probes, levels, (0.05, 0.95)).quantiles
    return {
        "Nodes": nodes,
        "Grid doubled": moved(nodes=2 * nodes - 1),
        "Items used": f"{fit.items_used / fit.items:.0%}",
        "All items": moved(subsample=False) if fit.items_used < fit.items else "",
        "Bounds": round(float(np.abs(np.quantile(draws, (0.05, 0.95), axis=0) - bounds).max()), 4),
    }


TABLES = [approximations]
