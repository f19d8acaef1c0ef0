import warnings

import arviz as az
import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats

import rankprior as rp
from benchmarks.choice_model import TRUTH, histogram_pairs
from models.talton2019.fit import experiment
from tests.helpers import STAR_PRIOR, frame

CHOICES = rp.simulate.crowd(experiment(0), people=1500, pairs_each=12, parameters=TRUTH)


@pytest.fixture(scope="module")
def fit():
    return rp.fit_choice(CHOICES)


def assert_recovered(fit, truth):
    for name, value in truth.items():
        draws = fit.draws[name]
        assert np.all(np.abs(draws.mean(axis=(0, 1)) - value) < 3.5 * draws.std(axis=(0, 1))), name


@pytest.mark.slow
def test_parameters_are_recovered(fit):
    assert_recovered(fit, TRUTH)
    assert fit.draws["people_sd"].std() < 0.1 * TRUTH["people_sd"]


def test_totals_and_anonymous_choices_give_the_same_fit():
    single = CHOICES.drop(columns="person")
    keys = [name for name in single if name != "chosen"]
    totals = (
        (single.chosen == "a")
        .groupby([single[key] for key in keys])
        .agg(n_chose_a="sum", n_people="size")
    )
    fits = [rp.fit_choice(each, rule="laplace") for each in (single, totals.reset_index())]
    pd.testing.assert_frame_equal(fits[0].summary(), fits[1].summary())


def test_a_persons_likelihood_matches_numerical_integration(fit):
    own = CHOICES[CHOICES.person == 1].assign(display="complete")
    p = {name: float(value) for name, value in TRUTH.items() if np.ndim(value) == 0}
    up, n = (
        own[["up_a", "up_b"]].to_numpy().T,
        (own[["up_a", "up_b"]].to_numpy() + own[["down_a", "down_b"]].to_numpy()).T,
    )
    belief = (up + p["prior_strength"] * p["prior_mean"]) / (n + p["prior_strength"])
    gap = np.log((1 + n[0]) / (1 + n[1]))
    crowding = p["votes_cue"] * np.tanh(gap / 0.05) + (1 - p["votes_cue"]) * gap
    bad = stats.logistic.sf((up / n).max(0), 0.5, 0.1)
    taste = p["popularity"] + p["popularity_when_bad"] * bad
    quality = p["belief_weight"] * (belief[0] - belief[1]) + p["share_cue"] * np.tanh(
        (up[0] / n[0] - up[1] / n[1]) / 0.01
    )

    def density(z):
        a = stats.norm.cdf(quality + (taste + p["people_sd"] * z) * crowding + p["side_bias"])
        a = 0.5 + (a - 0.5) * (1 - p["lapse"]) * (1 - p["lapse_when_bad"] * bad)
        return np.where(own.chosen == "a", a, 1 - a).prod() * stats.norm.pdf(z)

    fixed = {name: np.asarray(value)[None, None] for name, value in TRUTH.items()}
    known = rp.ChoiceFit(fit.structure, fixed, fit.diagnostics, {}, fit.coverage, "")
    assert known.log_predictive(own).item() == pytest.approx(
        np.log(integrate.quad(density, -8, 8)[0]), abs=0.01
    )


@pytest.mark.slow
def test_importance_sampling_agrees_with_nuts():
    few = CHOICES[CHOICES.person <= 250].query("display == 'complete'")
    fixed = {name: TRUTH[name] for name in ("prior_mean", "prior_strength", "votes_cue")}
    fast, slow = (
        rp.fit_choice(few, method=method, hyperpriors=fixed) for method in ("importance", "nuts")
    )
    error = np.sqrt(1 / min(fast.diagnostics.ess, 1000) + 1 / slow.diagnostics.ess)
    for name in set(fast.draws) - set(fixed):
        assert abs(fast.typical[name] - slow.typical[name]) < 4 * error * slow.draws[name].std(), (
            name
        )


@pytest.mark.slow
def test_utilities_are_recovered_increase_and_can_rank():
    steps = [0.45, 0.1, 0.15, 0.3]
    choices = rp.simulate.crowd(
        histogram_pairs(300, 0),
        "talton2019",
        600,
        pairs_each=20,
        parameters={"utility_steps": steps},
    )
    fit = rp.fit_choice(choices)
    assert_recovered(fit, {"utility_steps": steps})
    assert list(fit.utilities.values()) == pytest.approx([1, 2.8, 3.2, 3.8, 5], abs=0.2)
    steady, divisive = [0, 0, 1000, 0, 0], [490, 0, 0, 0, 510]
    assert list(rp.rank(frame([divisive, steady]), STAR_PRIOR, utilities=fit.utilities).item) == [
        1,
        0,
    ]


@pytest.mark.slow
def test_arviz_prefers_the_model_that_made_the_choices():
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Estimated shape parameter")
        table = rp.compare_rules(CHOICES[CHOICES.person <= 500])
    assert table.index[0] == "full model"
    assert set(table.index[1:]) == {"proportion", "difference", "laplace", "wilson"}


def test_a_saved_fit_predicts_alike(fit, tmp_path):
    fit.save(tmp_path / "model.json")
    pd.testing.assert_frame_equal(
        rp.load(tmp_path / "model.json").predict(experiment(1)), fit.predict(experiment(1))
    )
    assert "display_share[counts]" in az.summary(rp.load(tmp_path / "model.json").idata).index


def test_the_command_fits_and_a_display_never_seen_is_marked(cli, write, tmp_path):
    path = write(CHOICES.query("display == 'counts'").to_csv(index=False))
    assert "lapse" in cli("fit-choice", path, "-o", tmp_path / "m.json", "--rule", "wilson").out
    shown = write(
        "up_a,down_a,up_b,down_b,display\n9,1,50,50,counts\n9,1,50,50,complete", "pairs.csv"
    )
    assert list(cli("choose", shown, "--model", tmp_path / "m.json").table.extrapolated) == [
        False,
        True,
    ]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"chosen": 1}, "neither a nor b"),
        ({"n_chose_a": 5, "n_people": 4}, "more than"),
        ({}, "No choices"),
    ],
)
def test_impossible_choices_are_named(columns, message):
    with pytest.raises(rp.InputError, match=message):
        rp.fit_choice(experiment(0).assign(**columns))
