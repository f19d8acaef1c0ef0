"""Fits that several tests read. None may change them."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest

import rankprior as rp

INTERPRETED = {"mode": "FAST_COMPILE"}
LOUD = 1.2
SYSTEMS = {"a": -1.0, "b": 0.0, "c": 0.2}


@pytest.fixture(scope="session")
def fit():
    return rp.fit_raters(rp.simulate.panel(seed=0).ratings)


@pytest.fixture(scope="session")
def rounded_fits():
    study = rp.simulate.panel(16, 12, shift=0.8, slope_sd=0.2, drift=0.3, seed=1)
    return [rp.fit_raters(study.ratings, method=method) for method in ("gibbs", "nuts")]


@pytest.fixture(scope="session")
def gold_fits():
    study = rp.simulate.panel(12, 14, design="random", slope_sd=0.2, seed=2)
    options = {
        "gold": dict(study.tasks[["task", "score"]][:4].to_numpy()),
        "likelihood": "normal",
        "hyperpriors": {
            "bias_sd": pm.Gamma.dist(4, 8),
            "drift_sd": 0.1,
            "top_shift_mean": "Laplace(0.5, 0.2)",
        },
    }
    return [rp.fit_raters(study.ratings, method=name, **options) for name in ("gibbs", "nuts")]


def experiment(seed=0, docs=20):
    """Four workers rate each system on each document, and give a friend's work 0.7 more."""
    rng, shape = np.random.default_rng(seed), (docs, len(SYSTEMS), 4)
    keys = {"doc": range(docs), "system": list(SYSTEMS), "worker": range(4)}
    rows = pd.MultiIndex.from_product(keys.values(), names=list(keys)).to_frame(index=False)
    by_task = rng.normal(0, 0.8, (docs, 1, 1)) + rng.normal(0, 0.4, (*shape[:2], 1))
    rest = by_task + rng.normal(0, 0.3, 4) + rng.normal(0, 0.5, shape)
    rows["friend"] = rng.random(len(rows)) < 0.3
    return rows.assign(rating=rows.system.map(SYSTEMS) + 0.7 * rows.friend + rest.ravel())


def loud_ratings():
    """Shuffled ratings with a blank. Those marked loud are raised, and some workers have more."""
    rng = np.random.default_rng(0)
    ratings = rp.simulate.panel(10, 16, design="random", scale="-1:7:0.01", shift=0).ratings
    ratings["loud"] = rng.random(160) < np.repeat(np.linspace(0, 0.9, 10), 16)
    ratings["late"] = ratings.position > 8
    ratings["rating"] = (ratings.rating + LOUD * ratings.loud).mask(ratings.index == 5)
    return ratings.sample(frac=1, random_state=0)


@pytest.fixture(scope="session")
def changed_fit():
    ratings = loud_ratings()
    with rp.rater_model(ratings, saturation="late", slope=False, drift=False) as model:
        loud = ratings.loud.to_numpy()[list(model.coords["row"])]
        model = pm.do(model, {"offset": pm.Normal("loudness") * loud})
    return rp.fit_raters(ratings, model=model, saturation="late")
