"""Truth and data come from the generative model, and a fit must rank the truth evenly."""

import numpy as np
import pymc as pm
import pytest

import rankprior as rp
from benchmarks.data import tilted
from rankprior.inference import importance
from tests.helpers import assert_calibrated, by_item, frame

pytestmark = pytest.mark.slow

SIMULATIONS, ITEMS = 36, 40


@pytest.fixture(autouse=True)
def _fewer_draws(monkeypatch):
    monkeypatch.setattr(importance, "MOST_DRAWS", 1500)


def simulations(model):
    drawn = pm.sample_prior_predictive(
        SIMULATIONS, model=model, random_seed=0, compile_kwargs={"mode": "FAST_COMPILE"}
    )
    (observed,) = drawn["prior_predictive"].data_vars.values()
    return [
        (drawn["prior"].isel(chain=0, draw=at), observed[0, at].data) for at in range(SIMULATIONS)
    ]


def first_entries(truth, fit, names):
    posterior = fit.idata["posterior"]
    size = posterior.sizes["chain"] * posterior.sizes["draw"]
    draws = [posterior[name].to_numpy().reshape(size, -1)[:, 0] for name in names]
    return [np.ravel(truth[name])[0] for name in names], np.column_stack(draws)


@pytest.mark.parametrize(("levels", "groups"), [(2, False), (3, False), (3, True)])
def test_a_catalogues_posterior_is_calibrated(levels, groups):
    n = np.random.default_rng(0).integers(1, 40, ITEMS)
    hyperpriors = {"shares": f"Dirichlet(a={[4] * levels})", "concentration": "LogNormal(3, 0.7)"}
    options = {"hyperpriors": hyperpriors}
    if levels > 2:
        hyperpriors["spread"], options["scale"] = "Gamma(alpha=6, beta=10)", "1:3"
    if groups:
        hyperpriors["kind_sd"], options["group"] = "Gamma(alpha=4, beta=8)", "kind"

    def table(counts):
        counts = np.c_[n - counts, counts] if counts.ndim == 1 else counts
        return frame(counts).assign(kind=np.arange(ITEMS) % 4)

    model = rp.prior_model(table(np.outer(n, np.eye(levels)[0])), **options)
    names, results, held = [*hyperpriors, *["kind_effect"] * groups], [], []
    for seed, (truth, counts) in enumerate(simulations(model)):
        fit = rp.fit_prior(table(counts), seed=seed, **options)
        results.append(first_entries(truth, fit, names))
        # An item's true shares given its ratings, which the model leaves inside its likelihood.
        shift = truth["spread"].data * truth["quality"].data if levels > 2 else np.zeros(ITEMS)
        if groups:
            effects = truth["kind_effect"].data
            shift = shift + np.resize(effects - effects.mean(), ITEMS)
        ratings = table(counts).iloc[:, :levels].to_numpy()
        alphas = truth["concentration"].item() * tilted(truth["shares"].data, shift) + ratings
        gammas = np.random.default_rng(seed).standard_gamma(alphas)
        means = gammas @ fit.prior.scale.values / gammas.sum(axis=1)
        ranked = by_item(rp.rank(table(counts), fit))
        held.append(((ranked.lower < means) & (means < ranked.upper)).mean())
    assert_calibrated(*zip(*results, strict=True))
    assert np.mean(held) == pytest.approx(0.9, abs=0.03)


def test_a_crowds_posterior_is_calibrated():
    shown = rp.simulate.crowd(rp.study.design()[::7], people=40, pairs_each=10)
    fixed = {"prior_mean": 0.5, "prior_strength": 1, "votes_cue": 0.5, "lapse_when_bad": 0.1}
    hyperpriors = fixed | {"belief_weight": "LogNormal(1, 0.4)", "popularity": "Normal(0, 0.4)"}
    hyperpriors |= {"share_cue": 0.3, "popularity_when_bad": 0}
    names, results = ["belief_weight", "popularity", "people_sd", "side_bias"], []
    model = rp.choice_model(shown, hyperpriors=hyperpriors)
    for seed, (truth, chose_a) in enumerate(simulations(model)):
        choices = shown.assign(chosen=np.where(chose_a, "a", "b"))
        fit = rp.fit_choice(choices, seed, hyperpriors=hyperpriors)
        results.append(first_entries(truth, fit, names))
    assert_calibrated(*zip(*results, strict=True))
