import arviz as az
import numpy as np
import pymc as pm
import pytest
from scipy import stats

import rankprior as rp
from rankprior.inference.chains import run_chains
from rankprior.raters.gibbs.scalars import truncated_normal


def full_model():
    study = rp.simulate.panel(16, 12, shift=0.8, slope_sd=0.2, drift=0.3, seed=1)
    return study.ratings, {}


def gold_and_own_hyperpriors():
    study = rp.simulate.panel(12, 14, design="random", slope_sd=0.2, seed=2)
    hyperpriors = {
        "bias_sd": pm.Gamma.dist(4, 8),
        "drift_sd": 0.1,
        "top_shift_mean": "Laplace(0.5, 0.2)",
    }
    gold = dict(study.tasks[["task", "score"]][:4].to_numpy())
    return study.ratings, {"gold": gold, "likelihood": "normal", "hyperpriors": hyperpriors}


def separate_groups():
    ratings = rp.simulate.panel(14, 20, design="none", seed=3).ratings
    return ratings[(ratings.worker < "w08") == (ratings.task < "t11")], {"likelihood": "normal"}


@pytest.mark.parametrize("case", [full_model, gold_and_own_hyperpriors, separate_groups])
def test_gibbs_agrees_with_nuts_on_the_pymc_model(case):
    ratings, options = case()
    fits = [rp.fit_raters(ratings, method=method, **options) for method in ("gibbs", "nuts")]
    assert [fit.diagnostics.method for fit in fits] == ["gibbs", "nuts"]
    for name, ours in fits[0].idata["posterior"].data_vars.items():
        both = [
            each.to_numpy().reshape(*each.shape[:2], -1)
            for each in (ours, fits[1].idata["posterior"][name])
        ]
        varies = both[1].std(axis=(0, 1)) > 1e-6
        assert both[0][0, 0, ~varies] == pytest.approx(both[1][0, 0, ~varies], abs=1e-4)
        # The shares of draws below NUTS's own quantiles test location and spread alike.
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
    with pytest.raises(rp.ConvergenceError, match="`most_sweeps=`"):
        rp.fit_raters(ratings, most_sweeps=1000)
