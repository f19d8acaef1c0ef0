"""Fit the choice model to the summary figures of Talton et al. (2019).

Run from the repository's root: python -m models.talton2019.fit
"""

from pathlib import Path

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt

import rankprior as rp
from models.cards import parameters, write_results
from rankprior.choice.figures import figure_weights
from rankprior.choice.model import SECOND_MODE, add_parameters
from rankprior.choice.options import DISPLAYS
from rankprior.choice.prediction import Coverage
from rankprior.choice.preference import Structure
from rankprior.choice.reading import read_pairs
from rankprior.choice.result import ChoiceFit
from rankprior.inference.fitting import Fitter, fit_model
from rankprior.inference.hyperpriors import describe
from rankprior.inference.specification import new_model
from rankprior.scale import VOTES

# In the order of rp.study.figures: categories 1 to 3, then category 4 in each display.
PUBLISHED = np.ravel(
    [
        [98.05, 96.2, 7.1],
        [85.2, 70.5, 32],
        [96.2, 92.5, 13.9],
        [55.1, 75.2, 75.0],
        [49.0, 72.3, 73.0],
        [68.2, 82.9, 76.3],
    ]
)
DIFFERING = {
    ("complete", "proportion"): 11,
    ("complete", "counts"): 44,
    ("proportion", "counts"): 51,
}
ANSWERS = 100
DESIGNS, REPLICATIONS = 30, 200
# For rounding, and for details of the design that the paper leaves open.
SLACK = 0.5
STRUCTURE = Structure(VOTES, DISPLAYS)
HYPERPRIORS = STRUCTURE.default_hyperpriors() | {"side_bias": 0}


def experiment(seed):
    """Return a fresh design, with category 4 repeated in the other two displays."""
    pairs = rp.study.design(seed)
    shown = [pairs, *[pairs.query("category == 4")] * 2]
    return pd.concat(
        [each.assign(display=name) for each, name in zip(shown, DISPLAYS, strict=True)],
        ignore_index=True,
    )


def build(pairs, covariance, used):
    """Return a model of the published figures, given those expected over many designs."""
    on_lead, on_reliability = np.moveaxis(np.array(list(figure_weights(pairs).values())), 1, 0)
    with new_model(STRUCTURE.coords | {"figure": range(len(PUBLISHED))}) as model:
        share = STRUCTURE.share(add_parameters(HYPERPRIORS), pairs, pt.erf)
        # The mean of |n_A - n_B| / n, as that of a folded normal.
        lead, sd = 2 * share - 1, 2 * pt.sqrt(share * (1 - share) / ANSWERS)
        folded = sd * np.sqrt(2 / np.pi) * pt.exp(-((lead / sd) ** 2) / 2)
        reliability = folded + lead * pt.erf(lead / sd / np.sqrt(2))
        expected = (
            0.5 * on_lead.any(axis=1) + (lead / 2) @ on_lead.T + reliability @ on_reliability.T
        )
        figures = 100 * expected
        if len(used) < len(PUBLISHED):
            pm.Deterministic("figures", figures, dims="figure")
        whiten = np.linalg.inv(np.linalg.cholesky(covariance[np.ix_(used, used)]))
        pm.Normal("published", figures[used] @ whiten.T, 1, observed=whiten @ PUBLISHED[used])
    return model


def fit(pairs, covariance):
    fitter = Fitter(build(pairs, covariance, np.arange(len(PUBLISHED))), SECOND_MODE)
    sampled = fit_model(fitter, "auto", np.random.default_rng(0), work=40_000)
    source = "the 18 summary figures of Talton et al. (2019), not to their raw answers"
    posterior = sampled.idata["posterior"]
    step = posterior.sizes["draw"] // 1000
    draws = {name: posterior[name].to_numpy()[:, ::step] for name in HYPERPRIORS}
    described = {name: describe(given) for name, given in HYPERPRIORS.items()}
    coverage = Coverage((2, 10_000), (0, 1))
    return ChoiceFit(STRUCTURE, draws, sampled.diagnostics, described, coverage, source)


def replicate(model, seeds):
    """Return each simulated study's figures, and its percentages of pairs that differ."""
    figures, differing = [], []
    for seed in seeds:
        pairs, rng = experiment(seed), np.random.default_rng(seed)
        # The paper's people each saw a few pairs, so a pair's answers are close to independent.
        answers = pairs.assign(
            n_people=ANSWERS, n_chose_a=rng.binomial(ANSWERS, model.predict(pairs).p_a)
        )
        figures.append(rp.study.figures(answers))
        differing.append(
            100
            * rp.study.display_differences(answers).groupby(["display", "against"]).differs.mean()
        )
    return pd.DataFrame(figures), pd.DataFrame(differing)


def left_out(pairs, covariance):
    """Predict each figure at the mode of a fit to the other 17."""
    every = np.arange(len(PUBLISHED))
    return np.array(
        [Fitter(build(pairs, covariance, np.delete(every, at))).mode["figures"][at] for at in every]
    )


def main():
    pairs = read_pairs(pd.concat(map(experiment, range(DESIGNS))), {})[1]
    # A first fit tells how much each figure varies from one design and crowd to the next.
    rough = fit(pairs.take(slice(len(pairs) // 6)), 4 * np.eye(len(PUBLISHED)))
    variation = replicate(rough, range(1000, 1000 + REPLICATIONS))[0].cov().to_numpy()
    covariance = np.diag(np.diag(variation) + SLACK**2)
    model = fit(pairs, covariance)
    model.save(Path(__file__).with_name("model.json"))

    figures, differing = replicate(model, range(2000, 2000 + REPLICATIONS))
    predicted = left_out(pairs, covariance)
    table = pd.DataFrame(
        {
            "Published": PUBLISHED,
            "Replicated": figures.mean(),
            "sd": figures.std(),
            "Left out": predicted,
        }
    )
    errors = {
        "Calibration: the mean of the replications": np.abs(figures.mean() - PUBLISHED).mean(),
        "Calibration: a single replication": np.abs(figures - PUBLISHED).mean(axis=None),
        "For scale: a single replication against the mean of all": np.abs(
            figures - figures.mean()
        ).mean(axis=None),
        "Test: each figure left out of the fit": np.abs(predicted - PUBLISHED).mean(),
    }
    unseen = [
        {
            "Displays": " against ".join(names),
            "Published": published,
            "Predicted": round(differing[names].mean()),
            "90% of replications": "{:.0f} to {:.0f}".format(
                *differing[names].quantile([0.05, 0.95])
            ),
        }
        for names, published in DIFFERING.items()
    ]
    sections = {
        f"## Errors\n\nMean absolute error in points, over the 18 figures. Each of {REPLICATIONS} "
        "simulated replications draws a fresh design.": [
            {"Measure": name, "Error": round(float(error), 2)} for name, error in errors.items()
        ],
        "## Test: pairs that differ between displays\n\n"
        "Percentages, which the fit never saw.": unseen,
        "## The 18 figures\n\nPercentages. The replicated ones are simulated.": (
            table.round(1).rename_axis("Figure").reset_index().to_dict("records")
        ),
    }
    write_results(__file__, sections | parameters(model))


if __name__ == "__main__":
    main()
