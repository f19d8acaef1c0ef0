import arviz as az
import numpy as np
import pymc as pm
import pytest

import rankprior as rp
from rankprior.inference import importance
from tests.helpers import THERMOSES, by_item, frame

pytestmark = pytest.mark.slow


def assert_same_posterior(fit, reference):
    for name in ("concentration", "shares"):
        ours, theirs = (np.log(idata["posterior"][name]) for idata in (fit.idata, reference))
        ess = min(fit.diagnostics.ess, ours.sizes["chain"] * ours.sizes["draw"])
        error = np.sqrt(1 / ess + 1 / az.ess(reference["posterior"])[name].to_numpy())
        (mean, sd), (their_mean, their_sd) = (
            (x.mean(("chain", "draw")).to_numpy(), x.std(("chain", "draw")).to_numpy())
            for x in (ours, theirs)
        )
        assert np.all(np.abs(mean - their_mean) < 4 * error * their_sd)
        assert np.all(np.abs(sd / their_sd - 1) < 4 * error)


@pytest.mark.parametrize("items", [20, 2000])
@pytest.mark.parametrize("pseudo_counts", [[2, 5], [1, 1, 2, 4, 3]], ids=["votes", "stars"])
def test_the_fast_path_agrees_with_nuts_on_the_textbook_model(items, pseudo_counts):
    rng = np.random.default_rng(items)
    n = rng.integers(1, 60, items)
    counts = rng.multinomial(n, rng.dirichlet(pseudo_counts, items))
    with pm.Model():
        shares = pm.Dirichlet("shares", np.ones(len(pseudo_counts)))
        a = pm.LogNormal("concentration", 2.3, 2.5) * shares
        if len(pseudo_counts) == 2:
            pm.BetaBinomial("up", n=n, alpha=a[1], beta=a[0], observed=counts[:, 1])
        else:
            pm.DirichletMultinomial("counts", n=n, a=a, observed=counts)
        reference = pm.sample(chains=4, nuts_sampler="nutpie", random_seed=0, progressbar=False)
    fit = rp.fit_prior(frame(counts), family="dirichlet")
    assert fit.diagnostics.method == "importance"
    assert_same_posterior(fit, reference)

    draws = reference["posterior"]
    alphas = (draws["concentration"] * draws["shares"]).to_numpy().reshape(4000, 1, -1) + counts[
        :20
    ]
    means = alphas @ fit.prior.scale.values / alphas.sum(axis=-1)
    scores = by_item(rp.rank(frame(counts), fit)).score[:20]
    assert np.all(np.abs(scores - means.mean(axis=0)) < 4 * means.std(axis=0) / np.sqrt(400))


def test_auto_falls_through_to_nuts_which_agrees_on_the_mixture(thermos_fit, monkeypatch):
    smooth = importance.smooth_weights
    monkeypatch.setattr(importance, "smooth_weights", lambda ratios: (smooth(ratios)[0], 0.9))
    monkeypatch.setattr(importance, "ROUNDS", 1)
    with pytest.raises(rp.ConvergenceError, match=r"Pareto k 0\.90"):
        rp.fit_prior(THERMOSES, method="importance")
    fit = rp.fit_prior(THERMOSES)
    assert (fit.diagnostics.method, fit.diagnostics.converged) == ("nuts", True)
    assert_same_posterior(thermos_fit, fit.idata)
    fast, slow = (
        by_item(rp.rank(THERMOSES, each))[["score", "lower", "upper"]]
        for each in (thermos_fit, fit)
    )
    assert np.abs(fast - slow).max(axis=None) < 0.015
