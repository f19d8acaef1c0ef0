"""What a PyMC user does with a fit's model and draws. The raters have theirs in tests/raters."""

import pickle
import warnings
from functools import cache

import arviz as az
import matplotlib
import numpy as np
import pandas as pd
import pymc as pm
import pytest
from matplotlib import pyplot
from scipy import special, stats

import rankprior as rp
from benchmarks.data import tilted
from rankprior.inference import lazy
from tests.helpers import THERMOSES, frame, simulate_mixture

STARS = frame(simulate_mixture(60, [0.2, 0.3, 0.5], 20, 0.8, n=30)[0])
RATED = STARS[["n1", "n2", "n3"]].to_numpy()
VOTES = frame(np.r_[RATED[:, ::2], [[0, 0]]])
KINDS = {"kind": np.arange(60) % 3, "price": np.arange(60) % 7}
MEANS = pd.DataFrame({"item": STARS.item, "mean": RATED @ [1, 2, 3] / RATED.sum(1)})
MEANS["count"] = RATED.sum(1)
CHOICES = rp.simulate.crowd(rp.study.design(), people=60, pairs_each=12)
TOTALS = rp.study.design()[::5].assign(n_people=20, n_chose_a=np.arange(56) % 21)
FITS = {
    "votes, one item unrated": lambda: rp.fit_prior(VOTES),
    "stars": lambda: rp.fit_prior(STARS, scale="1:3"),
    "textbook": lambda: rp.fit_prior(STARS, scale="1:3", family="dirichlet"),
    "groups": lambda: rp.fit_prior(
        STARS.assign(**KINDS), scale="1:3", group="kind", covariates="price"
    ),
    "sellers, some blank": lambda: rp.fit_prior(
        frame(np.tile(RATED[:, ::2], (3, 1))).assign(
            seller=np.r_[np.arange(170) % 80, [np.nan] * 10]
        ),
        group="seller",
    ),
    "means by group": lambda: rp.fit_prior(MEANS.assign(**KINDS), scale="1:3", group="kind"),
    "means": lambda: rp.fit_prior(MEANS, scale="1:3"),
    "weighted": lambda: rp.fit_prior(frame(0.7 * RATED), scale="1:3"),
    "people": lambda: rp.fit_choice(CHOICES),
    "totals": lambda: rp.fit_choice(TOTALS),
    "fractions": lambda: rp.fit_choice(TOTALS.assign(n_people=20.5), rule="wilson"),
}
# Compiling each of these would take minutes. The last test and the tutorial do compile.
UNCOMPILED = {"compile_kwargs": {"mode": "FAST_COMPILE"}}


@cache
def fitted(name):
    return FITS[name]()


@pytest.fixture(autouse=True)
def _without_notes_on_few_draws():
    matplotlib.use("agg")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Estimated shape parameter")
        yield
    pyplot.close("all")


@pytest.mark.slow
@pytest.mark.parametrize("name", FITS)
def test_pymc_and_arviz_take_a_fits_model_and_draws(name):
    fit = fitted(name)
    model, idata = fit.model, fit.idata.isel(draw=slice(None, None, 10), missing_dims="ignore")
    (observed,) = (rv.name for rv in model.observed_RVs)
    seen = idata["observed_data"][observed]
    assert not model.potentials
    assert {rv.name for rv in model.free_RVs} <= set(az.extract(idata, keep_dataset=True))
    assert seen.dims == model.named_vars_to_dims[observed]

    prior = pm.sample_prior_predictive(5, model=model, random_seed=0, **UNCOMPILED)
    assert prior["prior_predictive"][observed].shape == (1, 5, *seen.shape)
    idata.update(
        pm.sample_posterior_predictive(idata, model, random_seed=0, progressbar=False, **UNCOMPILED)
    )
    simulated = idata["posterior_predictive"][observed]
    inside = (simulated.min(["chain", "draw"]) <= seen) & (seen <= simulated.max(["chain", "draw"]))
    assert inside.mean() > (0.9 if observed != "choices" or name == "people" else 0.4)

    pm.compute_log_likelihood(idata, model=model, progressbar=False, **UNCOMPILED)
    assert idata["log_likelihood"][observed].dims == ("chain", "draw", seen.dims[0])
    assert np.isfinite(az.loo(idata).elpd)
    assert np.isfinite(az.summary(idata, kind="stats")["mean"].astype(float)).all()


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Variables .* look discrete", "ignore:Numba will use object")
@pytest.mark.parametrize(
    ("name", "plots"),
    [
        ("stars", "ppc_dist ppc_tstat"),
        ("votes, one item unrated", "ppc_rootogram ppc_interval loo_pit"),
        ("people", "ppc_pava"),
    ],
)
def test_the_same_calls_work_compiled_and_plot(name, plots):
    fit = fitted(name)
    idata = fit.idata.isel(draw=slice(None, None, 10), missing_dims="ignore")
    idata.update(pm.sample_prior_predictive(20, model=fit.model, random_seed=0))
    pm.sample_posterior_predictive(idata, fit.model, extend_inferencedata=True, progressbar=False)
    for plot in plots.split():
        assert getattr(az, f"plot_{plot}")(idata).viz["figure"].item().axes[0].has_data()
    if name == "stars":
        assert az.plot_ppc_rootogram(idata, coords={"level": 3}).viz["figure"].item().axes


@pytest.mark.parametrize("name", ["stars", "totals"])
def test_importance_draws_are_one_chain_whose_repeats_arviz_counts(name):
    fit = fitted(name)
    draws = fit.idata["posterior"][fit.summary().parameter.iloc[-1]]
    assert (fit.diagnostics.method, draws.sizes["chain"]) == ("importance", 1)
    assert az.ess(draws) < 1.15 * len(np.unique(draws))


@pytest.mark.slow
def test_leaving_out_whole_items_prefers_the_model_that_made_them():
    table = frame(simulate_mixture(150, [0.1, 0.2, 0.3, 0.2, 0.2], 50, 1.0, n=40)[0])
    fits = {family: rp.fit_prior(table, family=family) for family in ("dirichlet", "mixture")}
    compared = az.compare({family: fit.idata for family, fit in fits.items()})
    assert list(compared.index) == ["mixture", "dirichlet"]
    assert az.loo(fits["mixture"].idata, pointwise=True).pareto_k.max() < 0.7


@pytest.mark.slow
@pytest.mark.parametrize("name", ["stars", "groups"])
def test_an_items_quality_and_likelihood_match_numerical_integration(name):
    idata, nodes = fitted(name).idata, np.linspace(-6, 6, 241)
    draws, ranks = az.extract(idata, keep_dataset=True).isel(sample=slice(None, None, 20)), []
    for at in range(draws.sizes["sample"]):
        one, shift, width = draws.isel(sample=at), np.zeros(60), np.ones(60)
        if name == "groups":
            shift = one.kind_effect.data[KINDS["kind"]] - one.kind_effect.data.mean()
            price, walk = KINDS["price"], np.r_[0, one.price_curve.data.cumsum()][KINDS["price"]]
            shift += one.price_slope.item() * stats.zscore(price)
            shift += walk - np.polyval(np.polyfit(price, walk, 1), price)
            width = np.exp(one.kind_width.data[KINDS["kind"]] - one.kind_width.data.mean())
        shifts = (shift[:, None] + one.spread.item() * np.outer(width, nodes)).ravel()
        alphas = one.concentration.item() * tilted(one.shares.data, shifts).reshape(60, -1, 3)
        logs = stats.dirichlet_multinomial.logpmf(RATED[:, None], alphas, RATED.sum(1)[:, None])
        logs += special.log_softmax(-(nodes**2) / 2)
        assert idata["log_likelihood"]["counts"][0, 20 * at].data == pytest.approx(
            special.logsumexp(logs, axis=1), abs=0.01
        )
        weights = special.softmax(logs, axis=1)
        below = weights.cumsum(axis=1) - weights / 2
        ranks += [np.interp(own, nodes, row) for own, row in zip(one.quality, below, strict=True)]
    assert stats.kstest(ranks, "uniform").pvalue > 0.001


def test_choices_without_people_have_pymcs_own_log_likelihood():
    fit = fitted("totals")
    idata = fit.idata.isel(draw=slice(5), missing_dims="ignore")
    theirs = pm.compute_log_likelihood(
        idata, model=fit.model, extend_inferencedata=False, progressbar=False, **UNCOMPILED
    )
    assert idata["log_likelihood"]["choices"].data == pytest.approx(theirs["choices"].data)


def test_draws_by_item_cost_nothing_until_they_are_read(monkeypatch):
    monkeypatch.setattr(lazy, "MOST_VALUES", 1000)
    idata = rp.fit_prior(THERMOSES).idata
    assert len(az.summary(idata, var_names="shares")) == 5
    with pytest.raises(rp.InputError, match="the limit is 1,000"):
        az.summary(idata)


def test_arviz_takes_an_items_draws():
    posterior = rp.posterior(THERMOSES, "reference_stars")
    summary = az.summary(posterior.sample(4000), round_to="none")
    scores = posterior.table().set_index("item").score[posterior.catalogue.items]
    assert np.all(np.abs(summary["mean"].to_numpy() - scores) < 4 * summary["mcse_mean"].to_numpy())


@pytest.mark.slow
@pytest.mark.parametrize("name", ["groups", "weighted", "people"])
def test_a_fit_pickles_with_its_model_and_draws(name):
    fit = fitted(name)
    latent = fit.model.free_RVs[-1].name
    again = pickle.loads(pickle.dumps(fit))
    assert (str(again), list(again.model.named_vars)) == (str(fit), list(fit.model.named_vars))
    for idata in (again.idata, pickle.loads(pickle.dumps(fit.idata))):
        assert idata["posterior"][latent].equals(fit.idata["posterior"][latent])
