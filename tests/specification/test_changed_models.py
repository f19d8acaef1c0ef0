"""A user's changed model is the one that is fitted. The raters have theirs in tests/raters."""

import pickle

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytest
import xarray as xr
from scipy import special

import rankprior as rp
from benchmarks.data import tilted
from tests.helpers import (
    THERMOSES,
    assert_near_posterior,
    assert_same_posterior,
    by_item,
    frame,
    simulate_mixture,
)

RNG = np.random.default_rng(0)
PRICE, N = RNG.uniform(0, 3, 150), np.r_[0, RNG.integers(1, 25, 149)]
TRUTH = RNG.beta(*(15 * special.expit([1.5 - 0.8 * PRICE, 0.8 * PRICE - 1.5])))
UP = RNG.binomial(N, TRUTH)
SHOP = frame(np.c_[N - UP, UP]).assign(price=PRICE, kind=np.arange(150) % 4)
PAIRS = rp.study.design()
CHOICES = rp.simulate.crowd(PAIRS, people=30, pairs_each=20)
SOURCES = {
    "stars": (rp.prior_model, rp.fit_prior, THERMOSES, {}),
    "textbook": (
        rp.prior_model,
        rp.fit_prior,
        frame(RNG.integers(9, size=(50, 5))),
        {"family": "dirichlet"},
    ),
    "weighted": (rp.prior_model, rp.fit_prior, SHOP.assign(up=0.7 * UP), {}),
    "groups": (rp.prior_model, rp.fit_prior, SHOP, {"group": "kind", "covariates": "price"}),
    "nested": (
        rp.prior_model,
        rp.fit_prior,
        SHOP.assign(maker=SHOP.item % 40),
        {"group": "kind/maker"},
    ),
    "own hyperpriors": (
        rp.prior_model,
        rp.fit_prior,
        THERMOSES,
        {"hyperpriors": {"spread": pm.Gamma.dist(2, 4), "concentration": 50}},
    ),
    "rule": (rp.choice_model, rp.fit_choice, CHOICES, {"rule": "laplace"}),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", SOURCES)
def test_an_unchanged_model_gets_the_fast_back_end_and_the_same_draws(name, caplog):
    build, fit, source, options = SOURCES[name]
    given, plain = fit(source, model=build(source, **options)), fit(source, **options)
    method = "propagation" if "group" in options else "importance"
    assert (given.diagnostics.method, caplog.text) == (method, "")
    pd.testing.assert_frame_equal(given.summary(), plain.summary())


def with_potential(model):
    with model:
        pm.Potential("doubt", -(model["spread"] ** 2))
    return model


def with_offset(model):
    pm.set_data({"offset": np.linspace(0, 1, 20)}, model=model)
    return model


def with_heavy_tails(model):
    with model:
        heavy = pm.StudentT("heavy", nu=4, dims="item")
    return pm.do(model, {"quality": heavy})


@pytest.mark.parametrize(
    "change", [with_potential, with_offset, with_heavy_tails, lambda m: pm.do(m, {"spread": 0.3})]
)
def test_the_fast_back_end_refuses_any_other_change(change):
    with pytest.raises(rp.InputError, match="Only NUTS"):
        rp.fit_prior(THERMOSES, "importance", model=change(rp.prior_model(THERMOSES)))


@pytest.fixture(scope="module")
def priced():
    model = rp.prior_model(SHOP)
    with model:
        slope = pm.Normal("slope")
    return rp.fit_prior(SHOP, model=pm.do(model, {"offset": slope * PRICE}))


@pytest.mark.slow
def test_an_added_term_is_recovered_and_reaches_the_scores(priced):
    slope = priced.idata["posterior"]["slope"]
    assert priced.diagnostics.method == "nuts"
    assert abs(slope.mean() + 0.8) < 3.5 * slope.std()
    assert "slope" in list(priced.summary().parameter)

    draws = az.extract(priced.idata, keep_dataset=True)
    usual = special.expit(special.logit(draws.shares.data[1]) + draws.offset.data)
    size = draws.concentration.data
    exact = ((size * usual + UP[:, None]) / (size + N[:, None])).mean(axis=1)
    assert by_item(rp.rank(SHOP, priced)).score.to_numpy() == pytest.approx(exact, abs=0.012)


@pytest.mark.slow
def test_a_changed_prior_saves_pickles_and_knows_no_stranger(priced, tmp_path):
    priced.save(tmp_path / "prior.json")
    loaded, again = rp.load(tmp_path / "prior.json"), pickle.loads(pickle.dumps(priced))
    for other in (loaded, again, rp.Prior.from_idata(priced.idata)):
        pd.testing.assert_frame_equal(rp.rank(SHOP, other), rp.rank(SHOP, priced), atol=2e-3)
    assert (str(loaded), "slope" in again.model.named_vars) == (str(priced), True)
    known, stranger = rp.posterior(SHOP, loaded).sample(4000, [0, "new"])[0].T
    assert float(stranger.mean()) == pytest.approx(TRUTH.mean(), abs=0.03)
    assert stranger.std() > 1.2 * known.std()


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"group": "kind", "covariates": "price"}])
def test_pm_sample_on_the_model_agrees_with_the_fast_back_end(options):
    counts = simulate_mixture(150, [0.1, 0.2, 0.4, 0.3], 12, 0.7, n=30)[0]
    source = frame(counts).assign(price=PRICE, kind=SHOP.kind)
    options = {"scale": "1:4", "hyperpriors": {"concentration": "LogNormal(2.5, 0.5)"}, **options}
    fit = rp.fit_prior(source, **options)
    idata = pm.sample(model=fit.model, chains=4, random_seed=0, progressbar=False)
    names = [rv.name for rv in fit.model.free_RVs]
    assert_same_posterior(fit.idata, idata, [name for name in names if "_width" not in name])
    assert_near_posterior(fit.idata, idata, [name for name in names if "_width" in name])
    own = rp.Prior.from_idata(idata, source, scale="1:4")
    ours, theirs = (by_item(rp.rank(source, each)).loc[:, "score":"upper"] for each in (fit, own))
    assert (ours - theirs).abs().max(axis=None) < 0.02
    if "group" in options:
        with pytest.raises(rp.InputError, match="has groups or covariates"):
            rp.Prior.from_idata(idata)


@pytest.mark.slow
def test_a_term_added_to_the_choices_is_recovered_saved_and_left_out_of_predictions(
    tmp_path, caplog
):
    rng = np.random.default_rng(1)
    table = PAIRS.assign(discount=rng.uniform(0, 1, len(PAIRS)), n_people=40)
    gap = rp.scores.laplace(table.up_a, table.down_a) - rp.scores.laplace(table.up_b, table.down_b)
    table["n_chose_a"] = rng.binomial(40, special.ndtr(4 * gap + 0.9 * table.discount))
    model = rp.choice_model(table, rule="laplace")
    with model:
        effect = pm.Normal("discount")
    fit = rp.fit_choice(table, model=pm.do(model, {"offset": effect * table.discount.to_numpy()}))
    assert "NUTS samples it" in caplog.text
    assert abs(fit.typical["discount"] - 0.9) < 3.5 * fit.draws["discount"].std()
    fit.save(tmp_path / "model.json")
    for other in (rp.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(fit))):
        assert str(other) == str(fit)
        assert other.predict(PAIRS).p_a.to_numpy() == pytest.approx(special.ndtr(4 * gap), abs=0.04)


@pytest.mark.slow
def test_pm_sample_on_the_choice_model_agrees_with_the_fast_back_end():
    choices = rp.simulate.crowd(PAIRS, people=60, pairs_each=15, parameters={"people_sd": 0.6})
    fixed = {"prior_mean": 0.5, "prior_strength": 1, "votes_cue": 0.5, "lapse_when_bad": 0.1}
    fit = rp.fit_choice(choices, hyperpriors=fixed)
    idata = pm.sample(model=fit.model, chains=4, random_seed=0, progressbar=False)
    assert_same_posterior(fit.idata, idata, [rv.name for rv in fit.model.free_RVs])


def draws(**variables):
    named = {
        name: (("chain", "draw", "k")[: np.ndim(value) + 2], np.array([[value]], float))
        for name, value in variables.items()
    }
    return xr.DataTree.from_dict({"posterior": xr.Dataset(named)})


def test_draws_from_a_model_written_by_hand_make_a_prior():
    votes = rp.Prior.from_idata(draws(shares=[0.25, 0.75], concentration=8))
    assert votes.pseudo_counts.ravel() == pytest.approx([2, 6])
    shares = [0.2, 0.3, 0.5]
    stars = rp.Prior.from_idata(draws(shares=shares, concentration=8, spread=0.7), scale="1:3")
    nodes, weights = np.polynomial.hermite_e.hermegauss(30)
    expected = weights @ tilted(shares, 0.7 * nodes) / weights.sum()
    assert stars.shares == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("idata", "message"),
    [
        ({"shares": [0.5, 0.5]}, "result of pm.sample"),
        (draws(shares=[0.5, 0.5]), "no variable 'concentration'"),
        (draws(shares=[0.2, 0.3, 0.5], concentration=2), "do not name the levels"),
        (draws(shares=[2, 6], concentration=2), "add up to 1"),
        (draws(shares=[0.5, 0.5], concentration=np.nan), "must be finite"),
        (draws(shares=[0.5, 0.5], concentration=2, offset=[1, 2]), "one value for each item"),
    ],
)
def test_draws_that_make_no_prior_are_named(idata, message):
    with pytest.raises(rp.InputError, match=message):
        rp.Prior.from_idata(idata)


def test_a_model_that_cannot_serve_is_refused_before_sampling():
    model, empty = rp.prior_model(SHOP), pm.Model()
    with pytest.warns(UserWarning, match="do_offset"):
        renamed = pm.do(model, {"offset": model["offset"] + PRICE})
    for fit, source, options, message in [
        (rp.fit_prior, SHOP, {"model": "reference_votes"}, "takes a PyMC model"),
        (rp.fit_prior, SHOP, {"model": empty}, "no variable 'shares', 'concentration'"),
        (rp.fit_prior, SHOP, {"model": model, "hyperpriors": {"concentration": 2}}, "brings its"),
        (rp.fit_prior, SHOP.assign(up=UP + 1), {"model": model}, "not those of the source"),
        (rp.fit_prior, THERMOSES, {"model": model}, r"'shares' has the shape \(2,\), not \(5,\)"),
        (rp.fit_prior, SHOP, {"model": model, "group": "kind"}, "no variable 'kind_effect'"),
        (rp.fit_prior, SHOP, {"model": renamed}, "do_offset"),
        (rp.fit_choice, CHOICES, {"model": model}, "no variable 'prior_mean'"),
    ]:
        with pytest.raises(rp.InputError, match=message):
            fit(source, **options)
