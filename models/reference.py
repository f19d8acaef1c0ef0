"""Build a reference prior: one fit to equal numbers of items from several real catalogues."""

from pathlib import Path

import numpy as np

import rankprior as rp
from benchmarks import data
from models.cards import write_results
from rankprior.scale import VOTES, Scale

STARS = Scale.spanning(1, 5, 1)
ITEMS_EACH, RATINGS_SEEN = 1000, 5


def on_scale(name, scale):
    """Return a catalogue on five stars, rounding up, or with the top two stars as up votes."""
    catalogue = data.catalogue(name)
    levels = catalogue.scale.values
    if catalogue.scale == scale:
        return catalogue
    stars = np.ceil(5 * levels / levels[-1]).clip(1, 5)
    place = (stars >= 4) * 1 if scale == VOTES else stars.astype(int) - 1
    return rp.Catalogue.bare(catalogue.counts @ np.eye(len(scale))[place], scale)


def pooled(catalogues, scale):
    rng = np.random.default_rng(0)
    rated = (each.counts[each.counts.any(axis=1)] for each in catalogues)
    counts = np.concatenate([rng.choice(own, ITEMS_EACH, replace=False) for own in rated])
    return rp.fit_prior(rp.Catalogue.bare(counts, scale)).prior


def errors(catalogue, others):
    """Score items on 5 random ratings, and predict the mean of the rest."""
    counts = catalogue.counts[catalogue.counts.sum(axis=1) >= 4 * RATINGS_SEEN].astype(np.int64)
    rng, levels = np.random.default_rng(0), catalogue.scale.values
    seen = np.array([rng.multivariate_hypergeometric(row, RATINGS_SEEN) for row in counts])
    scores = {
        "Reference, from the others": others.predictive(seen * 1.0) @ levels,
        "Laplace": rp.scores.mean(seen + 1, levels),
        "Raw mean": rp.scores.mean(seen, levels),
    }
    return {
        name: float(np.mean((own - rp.scores.mean(counts - seen, levels)) ** 2))
        for name, own in scores.items()
    }


def build(script, names, scale):
    catalogues = {name: on_scale(name, scale) for name in names}
    prior = pooled(catalogues.values(), scale)
    prior.save(Path(script).with_name("model.json"))
    rows = [
        {
            "Catalogue": name,
            **errors(own, pooled((each for each in catalogues.values() if each is not own), scale)),
        }
        for name, own in catalogues.items()
    ]
    text = (
        f"{prior}.\n\n"
        "## Test on a catalogue left out\n\nEach item with 20 or more ratings shows 5 of them. The "
        "figures are squared errors in predicting the mean of the rest."
    )
    write_results(script, {text: rows})
