"""The choice model.

The shipped models' own tests are on their cards, under `models/`.
"""

import numpy as np
import pandas as pd

import rankprior as rp
from benchmarks import data

TRUTH = {
    "prior_mean": 0.45,
    "prior_strength": 1.5,
    "belief_weight": 4.0,
    "share_cue": 0.7,
    "popularity": 0.6,
    "popularity_when_bad": -0.3,
    "votes_cue": 0.6,
    "people_sd": 0.45,
    "lapse": 0.04,
    "lapse_when_bad": 0.1,
    "side_bias": 0.08,
    "display_share": [0.8, 1.3],
    "display_popularity": [0.1, -0.25],
}
CROWDS = 20


def histogram_pairs(size, seed):
    rng = np.random.default_rng(seed)
    counts = rng.multinomial(rng.integers(5, 300, (size, 2)), rng.dirichlet([0.7] * 5, (size, 2)))
    return pd.DataFrame(
        counts.reshape(size, -1), columns=[f"n{k}_{side}" for side in "ab" for k in range(1, 6)]
    )


def paper_sized(people=4000, seed=0):
    from models.talton2019.fit import experiment

    return rp.simulate.crowd(
        experiment(seed), people=people, pairs_each=12, parameters=TRUTH, seed=seed
    )


def recovery():
    """The share of 90% intervals that hold the truth, over 20 simulated crowds: 2,000 people who
    make 12 choices each among votes, and 600 who make 20 among histograms.
    """
    steps = [0.45, 0.1, 0.15, 0.3]
    held = {"15 parameters": [], "4 utility steps": []}
    for seed in range(CROWDS):
        histograms = rp.simulate.crowd(
            histogram_pairs(300, seed),
            "talton2019",
            600,
            pairs_each=20,
            parameters=TRUTH | {"utility_steps": steps},
            seed=seed,
        )
        cases = [(paper_sized(2000, seed), TRUTH), (histograms, {"utility_steps": steps})]
        for found, (choices, truth) in zip(held.values(), cases, strict=True):
            draws = rp.fit_choice(choices).draws
            for name, value in truth.items():
                lower, upper = np.quantile(draws[name], [0.05, 0.95], axis=(0, 1))
                found.extend(np.ravel((lower < value) & (value < upper)))
    return [{name: f"{np.mean(found):.1%}" for name, found in held.items()}]


def held_out_people():
    """Gershman's bandit data: fitted on 150 random people, and scored on the other 56 by log loss
    per choice. The standard error is of the paired difference from the full model.
    """
    choices = pd.read_csv(data.path("gershman2016_bandit.csv"))
    people = np.random.default_rng(0).permutation(choices.person.unique())
    train, test = (choices[choices.person.isin(some)] for some in np.split(people, [150]))
    scores = {
        rule or "full model": rp.fit_choice(train, rule=rule).log_predictive(test)
        for rule in (None, "laplace")
    }
    return [
        {
            "Model": name,
            "Log loss": float(-each.sum() / len(test)),
            "Standard error": float(
                (each - scores["full model"]).std() * np.sqrt(len(each)) / len(test)
            ),
        }
        for name, each in scores.items()
    ]


TABLES = [recovery, held_out_people]
