import arviz as az
import numpy as np
import pytest
import xarray as xr

import rankprior as rp
from rankprior.inference import nuts
from rankprior.inference.diagnostics import Diagnostics, judge_chains
from rankprior.inference.importance import smooth_weights
from tests.helpers import frame


@pytest.mark.parametrize("tail", [0.2, 0.9])
def test_pareto_k_measures_the_tail_of_the_large_weights(tail):
    log_ratios = tail * np.random.default_rng(0).exponential(size=100_000)
    weights, pareto_k = smooth_weights(log_ratios)
    assert pareto_k == pytest.approx(tail, abs=0.15)
    assert weights[log_ratios.argmax()] == weights.max()


@pytest.mark.parametrize(
    "fault",
    [
        {"ess": 399},
        {"ess": np.nan},
        {"r_hat": 1.02},
        {"r_hat": np.nan},
        {"pareto_k": 0.71},
        {"divergences": 40},
    ],
)
def test_any_one_fault_fails_a_fit(fault):
    sound = {"method": "nuts", "draws": 4000, "ess": 900, "r_hat": 1.0, "divergences": 0}
    assert Diagnostics(**sound).converged
    assert not Diagnostics(**sound | fault).converged


@pytest.mark.parametrize("draws", [512, 1500, 6000])
def test_the_limit_for_pareto_k_is_arvizs(draws):
    values = np.random.default_rng(0).normal(0, 0.1, (1, draws, 3))
    idata = az.from_dict({"posterior": {"x": values}, "log_likelihood": {"y": values}})
    limit = az.loo(idata).good_k
    assert Diagnostics("importance", draws, 500, limit - 0.001).converged
    assert not Diagnostics("importance", draws, 500, limit + 0.001).converged


def test_chains_that_disagree_are_noticed():
    draws = np.random.default_rng(0).normal(size=(4, 500)) + np.c_[[0, 0, 0, 1]]
    assert judge_chains(xr.Dataset({"x": (("chain", "draw"), draws)}))[1] > 1.05


@pytest.mark.slow
def test_nuts_that_has_not_converged_raises_and_keeps_the_draws(monkeypatch):
    monkeypatch.setattr(nuts, "ATTEMPTS", [(20, 0.8)])
    with pytest.raises(rp.ConvergenceError, match="Did not converge") as caught:
        rp.fit_prior(frame([[1, 4], [3, 3]]), method="nuts")
    assert caught.value.idata["posterior"].sizes["draw"] == 20
