import arviz as az
import numpy as np
import pymc as pm
import pytest
from scipy import stats

import rankprior as rp
from rankprior.inference.chains import run_chains
from rankprior.inference.diagnostics import Diagnostics
from rankprior.inference.idata import as_tree
from rankprior.raters.gibbs.scalars import truncated_normal
from rankprior.raters.sampling import Run
from tests.helpers import assert_calibrated
from tests.raters.conftest import INTERPRETED, experiment

pytestmark = pytest.mark.slow


@pytest.fixture
def groups_fits():
    ratings = rp.simulate.panel(14, 20, design="none", seed=3).ratings
    ratings = ratings[(ratings.worker < "w08") == (ratings.task < "t11")]
    ratings["system"] = ratings.task.str[-1].astype(int) % 2
    options = {"likelihood": "normal", "condition": "system"}
    return [rp.fit_raters(ratings, method=name, **options) for name in ("gibbs", "nuts")]


@pytest.fixture
def experiment_fits():
    ratings = experiment(docs=12)
    ratings["position"] = ratings.doc + np.random.default_rng(0).uniform(0, 6, len(ratings))
    options = {"task": "doc", "condition": "system", "covariates": "friend"}
    options |= {"saturation": "none", "drift": True}
    return [rp.fit_raters(ratings, method=name, **options) for name in ("gibbs", "nuts")]


@pytest.mark.parametrize("case", ["rounded_fits", "gold_fits", "groups_fits", "experiment_fits"])
def test_gibbs_agrees_with_nuts_on_the_pymc_model(case, request):
    fits = request.getfixturevalue(case)
    assert [fit.diagnostics.method for fit in fits] == ["gibbs", "nuts"]
    for name, ours in fits[0].idata["posterior"].data_vars.items():
        both = [
            each.to_numpy().reshape(*each.shape[:2], -1)
            for each in (ours, fits[1].idata["posterior"][name])
        ]
        varies = both[1].std(axis=(0, 1)) > 1e-6
        assert both[0][0, 0, ~varies] == pytest.approx(both[1][0, 0, ~varies], abs=1e-4)
        # The shares of draws below NUTS's quantiles test location and spread alike.
        for share in (0.1, 0.5, 0.9) if varies.any() else ():
            below = [
                each[..., varies] < np.quantile(both[1][..., varies], share, axis=(0, 1))
                for each in both
            ]
            ess = [
                az.ess(each.astype(float), method="mean", chain_axis=0, draw_axis=1)
                for each in below
            ]
            error = np.sqrt(share * (1 - share) * (1 / ess[0] + 1 / ess[1]))
            assert np.all(np.abs(below[0].mean(axis=(0, 1)) - share) < 4.5 * error), name


HYPERPRIORS = {
    "task_mean": "Normal(3, 0.3)",
    "task_sd": "LogNormal(0.1, 0.2)",
    "bias_sd": "HalfNormal(0.5)",
    "slope_sd": "HalfNormal(0.2)",
    "drift_mean": "Normal(0, 0.5)",
    "drift_sd": 0.2,
    "task_trend": "Normal(0, 1)",
    "carry_mean": "Normal(0, 0.15)",
    "top_shift_mean": "Normal(0, 0.5)",
    "top_shift_sd": "HalfNormal(0.5)",
    "bottom_shift_mean": "Normal(0, 0.5)",
    "bottom_shift_sd": 0.2,
    "noise": "LogNormal(-0.4, 0.2)",
    "precision_spread": "HalfNormal(0.5)",
}


def test_the_default_sampler_is_calibrated_on_the_models_prior_predictive(monkeypatch):
    monkeypatch.setattr(Run, "placebos", lambda *_: {})  # they leave the draws alone
    layout = rp.simulate.panel(10, 10, design="random").ratings
    model = rp.rater_model(layout, screen=False, hyperpriors=HYPERPRIORS)
    names = [rv.name for rv in model.free_RVs]
    prior = pm.sample_prior_predictive(200, model, random_seed=0, compile_kwargs=INTERPRETED)
    rate = pm.compile(
        model.free_RVs, model["rating"], random_seed=1, on_unused_input="ignore", **INTERPRETED
    )
    watched = ["task_sd", "bias_sd", "noise", "drift_mean", "top_shift_mean", "bottom_shift_mean"]
    watched += ["latent", "slope", "precision", "top_shift", "carry_mean", "task_trend"]
    truths, draws = [], []
    for at in range(200):
        truth = {name: prior["prior"][name].to_numpy()[0, at] for name in names}
        # The flags follow from the ratings, so these are drawn one position at a time.
        ratings = np.zeros((10, 10))
        for position in range(10):
            flags = {
                f"after_{end}": np.repeat((ratings == level).any(axis=1), 10) * 1.0
                for end, level in (("top", 5), ("bottom", 1))
            }
            previous = np.c_[np.zeros(10), ratings[:, :-1] - layout.rating.mean()].ravel()
            pm.set_data(flags | {"previous": previous}, model)
            ratings[:, position] = rate(*truth.values()).reshape(10, 10)[:, position]
        # The fit's `centre` is the new mean, which alters only `bias`, and by very little.
        # Choosing panels by their data alone leaves ranks uniform. These have both shifts.
        if {1, 5} <= set(ratings[:, :-1].flat):
            study = layout.assign(rating=ratings.ravel())
            posterior = rp.fit_raters(
                study, at, scale="1:5", screen=False, hyperpriors=HYPERPRIORS
            ).idata.posterior
            truths.append([truth[name].flat[0] for name in watched])
            draws.append(
                np.transpose([posterior[name].data.reshape(4000, -1)[::10, 0] for name in watched])
            )
        if len(truths) == 60:
            break
    assert_calibrated(truths, draws)


@pytest.mark.parametrize(
    "bounds",
    [
        (-np.inf, -3),
        (-1, np.inf),
        (0.2, np.inf),
        (-0.5, 0.6),
        (2, 2.4),
        (-9, -8),
        (-2, 3),
        (-0.2, 2.5),
    ],
)
def test_truncated_normals(bounds):
    rng = np.random.default_rng(0)
    draws = [truncated_normal(rng, *map(float, bounds)) for _ in range(5000)]
    assert stats.kstest(draws, stats.truncnorm(*bounds).cdf).pvalue > 0.001


def autoregressive(memory, offsets):
    def chain(offset, rng):
        state = np.zeros(3)

        def fill(thin, out):
            for row in out:
                kept = memory**thin
                state[:] = kept * state + np.sqrt(1 - kept**2) * rng.normal(size=3)
                row[:] = state + np.array([0, offset, 0])

        return fill

    return [chain(offset, np.random.default_rng(seed)) for seed, offset in enumerate(offsets)]


def test_slow_chains_run_longer_and_their_ess_is_right():
    draws, diagnostics = run_chains(autoregressive(0.98, [0] * 4), 3, [], 128_000)
    assert diagnostics.converged
    assert diagnostics.draws > 20_000
    assert diagnostics.ess == pytest.approx(diagnostics.draws * 0.02 / 1.98, rel=0.4)
    assert draws.std() == pytest.approx(1, abs=0.1)


def test_one_stuck_quantity_fails_the_run():
    assert not run_chains(autoregressive(0, [0, 0, 0, 0.6]), 3, [0], 4000)[1].converged


def test_a_fit_cut_short_raises():
    ratings = rp.simulate.panel(noise=0.1, seed=0).ratings
    with pytest.raises(
        rp.ConvergenceError, match=r"slowest parameter is '\w.*`most_sweeps=`"
    ) as error:
        rp.fit_raters(ratings, most_sweeps=1000, slope=False)
    assert ("`drift=False`" in str(error.value), "`slope=" in str(error.value)) == (True, False)


def test_the_error_names_the_quantity_that_mixed_worst():
    draws = np.random.default_rng(0).normal(size=(4, 100, 3))
    tree = as_tree(
        {
            "noise": draws[..., 0],
            "fixed": 0 * draws[..., 0],
            "bias": draws + np.eye(4, 3, 1)[:, None] * [0, 1, 0],
        },
        {"bias": ["worker"]},
        {"worker": list("xyz")},
    )
    assert "'bias[y]'" in str(rp.ConvergenceError(Diagnostics("gibbs", 400, 9), tree, ""))
