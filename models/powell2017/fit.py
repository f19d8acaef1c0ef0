"""Fit the choice model to the experiments of Powell et al. (2017).

Run from the repository's root, with RANKPRIOR_DATA set: python -m models.powell2017.fit
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import expit, log_expit

import rankprior as rp
from benchmarks import data
from models.cards import parameters, write_results


def fit(choices):
    # The table always lists the more reviewed product as A, so a side bias would mimic popularity.
    return rp.fit_choice(choices, method="nuts", hyperpriors={"side_bias": 0})


def logistic(train, test):
    """Predict from the difference in rating and the rating's level, as a plain regression would."""

    def columns(table):
        return np.c_[np.ones(len(table)), table.rating_a - table.rating_b, table.rating_a]

    def loss(weights):
        leaning, others = columns(train) @ weights, train.n_people - train.n_chose_a
        return -(train.n_chose_a @ log_expit(leaning) + others @ log_expit(-leaning))

    return expit(columns(test) @ minimize(loss, np.zeros(3)).x)


def main():
    choices = pd.read_csv(data.path("powell2017_counts.csv"))
    share = choices.n_chose_a / choices.n_people
    across = []
    for name, train in choices.groupby("condition"):
        test = choices.drop(train.index)
        predicted = {
            "This model": fit(train).predict(test).p_a.to_numpy(),
            "Logistic": logistic(train, test),
        }
        errors = {
            model: round(100 * float(np.abs(p - share[test.index]).mean()), 2)
            for model, p in predicted.items()
        }
        across.append({"Fitted on": name, **errors})
    across.append({"Fitted on": "Mean", **pd.DataFrame(across).mean(numeric_only=True).round(2)})

    model = fit(choices)
    draws = {name: own[:, :: own.shape[1] // 250] for name, own in model.draws.items()}
    model = replace(model, draws=draws, source="the two experiments of Powell et al. (2017)")
    model.save(Path(__file__).with_name("model.json"))
    misses = model.predict(choices).p_a - share
    both = {
        "r²": round(1 - (misses**2).mean() / share.var(ddof=0), 3),
        "Mean absolute error": round(100 * misses.abs().mean(), 2),
    }
    sections = {
        "## Predicting the other experiment\n\nMean absolute error, in points.": across,
        "## Fit to both experiments\n\nOver the 50 pairs' shares; the error is in points.": [both],
    }
    write_results(__file__, sections | parameters(model))


if __name__ == "__main__":
    main()
