import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
import pytest
from scipy import special, stats

import rankprior as rp
from rankprior.inference.graphs import evaluate
from rankprior.inference.specification import CHANGED
from rankprior.raters.model import RoundedNormal, started
from tests.helpers import SAMPLES
from tests.raters.conftest import INTERPRETED, LOUD, loud_ratings

STUDY = rp.simulate.panel(8, 8, seed=1)
RATINGS = STUDY.ratings
GOLD = {"t1": 1.5, "t5": 4.5}
LEVELS = np.array([0, 1, 2, 5, 6.0])
EDGES = np.array([-np.inf, 0.5, 1.5, 3.5, 5.5, np.inf])


def test_the_model_is_generative_and_labelled():
    model = rp.rater_model(RATINGS, gold=GOLD)
    assert (model.potentials, model.deterministics) == ([], [])
    assert [rv.name for rv in model.observed_RVs] == ["rating"]
    dims = model.named_vars_to_dims
    assert [dims[name] for name in ("latent", "precision", "rating", "offset")] == [
        ("task",),
        ("worker",),
        ("row",),
        ("row",),
    ]
    prior = pm.sample_prior_predictive(50, model, random_seed=0, compile_kwargs=INTERPRETED)
    assert set(prior["prior_predictive"]["rating"].to_numpy().flat) == {1, 2, 3, 4, 5}


@pytest.mark.parametrize("likelihood", ["rounded", "normal"])
def test_the_likelihood_is_the_equation_in_the_manual(likelihood):
    ratings = RATINGS.sample(frac=1, random_state=0)
    model = rp.rater_model(ratings, likelihood=likelihood)
    values = dict(zip(model.free_RVs, pm.draw(model.free_RVs, 1, 3, **INTERPRETED), strict=True))
    task, worker = (ratings[name].str[1:].astype(int) - 1 for name in ("task", "worker"))
    at = {rv.name: values[rv][worker] for rv in values if values[rv].ndim and rv.name != "latent"}
    centre = ratings.rating.mean()
    mean = centre + at["bias"] + at["slope"] * (values[model["latent"]][task] - centre)
    mean += at["drift"] * (ratings.position - 4.5) / 7
    previous = ratings.sort_values("position").groupby("worker").rating.shift()
    mean += at["carry"] * (previous - centre).fillna(0)[ratings.index]
    for end, level in (("top", 5), ("bottom", 1)):
        first = ratings.position.where(ratings.rating == level).groupby(worker).transform("min")
        mean += at[f"{end}_shift"] * (ratings.position > first)
    normal, given = stats.norm(mean, at["precision"] ** -0.5), ratings.rating.to_numpy()
    expected = normal.pdf(given)
    if likelihood == "rounded":
        upper, lower = normal.cdf(given + 0.5), normal.cdf(given - 0.5)
        expected = np.where(given == 5, 1, upper) - np.where(given == 1, 0, lower)
    found = pm.logp(model["rating"], given).eval(values, on_unused_input="ignore", **INTERPRETED)
    assert np.exp(found) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize(("mu", "sigma"), [(2.5, 1), (1, 0.01), (-60, 0.5), (300, 2), (3, 500)])
def test_the_rounded_normal_keeps_its_digits_and_its_gradient_in_the_tails(mu, sigma):
    mean, sd = pt.as_tensor(np.full(5, float(mu))).copy(), pt.as_tensor(np.float64(sigma)).copy()
    log_p = pm.logp(RoundedNormal.dist(mean, sd, LEVELS), LEVELS)
    found, slopes = evaluate([log_p, pt.grad(log_p.sum(), mean)])

    def expected(mu):
        z = (EDGES - mu) / sigma
        below, above = special.log_ndtr(z), special.log_ndtr(-z)
        near, far = np.where(z[:-1] > 0, [above[:-1], above[1:]], [below[1:], below[:-1]])
        return near + np.log1p(-np.exp(far - near))

    assert found == pytest.approx(expected(mu), rel=1e-9)
    step = 1e-4 * sigma
    numeric = (expected(mu + step) - expected(mu - step)) / (2 * step)
    assert slopes == pytest.approx(numeric, rel=1e-4, abs=1e-8)


def test_the_rounded_normal_draws_what_its_density_says():
    draws = pm.draw(RoundedNormal.dist(2.5, 2, LEVELS, size=5000), random_seed=0, **INTERPRETED)
    expected = 5000 * np.diff(stats.norm.cdf(EDGES, 2.5, 2))
    assert stats.chisquare((draws[:, None] == LEVELS).sum(axis=0), expected).pvalue > 0.001


def rows_of(model):
    rated = model.rvs_to_values[model["rating"]].data
    workers = np.array(model.coords["worker"])[model["worker_index"].get_value()]
    return list(zip(model.coords["row"], workers, rated, strict=True))


def test_rows_count_the_sources_rows_and_skip_blanks(tmp_path):
    ratings = RATINGS.sample(frac=1, random_state=0)
    ratings.iloc[3, 2] = np.nan
    ratings.iloc[7] = np.nan
    ratings["remark"] = "not read"
    ratings.to_csv(tmp_path / "ratings.csv", index=False)
    expected = list(ratings.reset_index()[["worker", "rating"]].dropna().itertuples(name=None))
    for source in (ratings, tmp_path / "ratings.csv"):
        assert rows_of(rp.rater_model(source)) == expected


def test_a_row_that_holds_several_ratings_repeats():
    wide = pd.DataFrame({"task": ["z", "y", "x"], "a": [1, None, 3], "b": [2, 5, None]})
    expected = [(0, "a", 1), (0, "b", 2), (1, "b", 5), (2, "a", 3)]
    assert rows_of(rp.rater_model(wide, wide=["a", "b"], scale="1:5")) == expected
    counted = pd.DataFrame(
        {"task": "t", "worker": list("cba"), "rating": [1, 2, 5], "k": [2, 0, 1]}
    )
    expected = [(0, "c", 1), (0, "c", 1), (2, "a", 5)]
    assert rows_of(rp.rater_model(counted, frequency="k", scale="1:5")) == expected


@pytest.fixture
def any_fit(request):
    name, *index = request.param
    if name.endswith(".nc"):
        return rp.load(SAMPLES / name)
    found = request.getfixturevalue(name)
    return found[index[0]] if index else found


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Estimated shape parameter of Pareto")
@pytest.mark.parametrize(
    "any_fit",
    [
        ("rounded_fits", 0),
        ("rounded_fits", 1),
        ("gold_fits", 0),
        ("gold_fits", 1),
        ("changed_fit",),
        ("raters-v1.nc",),
        ("raters-nuts-gold-v1.nc",),
    ],
    indirect=True,
    ids=str,
)
def test_pymc_and_arviz_take_any_fit(any_fit):
    model, step = any_fit.model, any_fit.idata["posterior"].sizes["draw"] // 40
    idata = any_fit.idata.isel(draw=slice(None, None, step), missing_dims="ignore")
    options = {"model": model, "progressbar": False, "compile_kwargs": INTERPRETED}
    pm.sample_posterior_predictive(idata, random_seed=0, extend_inferencedata=True, **options)
    pm.compute_log_likelihood(idata, **options)
    observed = idata["observed_data"]["rating"]
    # Were the parameters drawn afresh from the prior, these would not follow the ratings.
    predicted = idata["posterior_predictive"]["rating"].mean(["chain", "draw"])
    assert np.corrcoef(predicted, observed)[0, 1] > 0.8
    loo = az.loo(idata)
    assert loo.n_data_points == len(observed)
    assert -2 < loo.elpd / len(observed) < -0.3
    worse = idata.copy()
    worse["log_likelihood"] = idata["log_likelihood"].dataset - 1
    assert list(az.compare({"worse": worse, "fit": idata}).index) == ["fit", "worse"]
    with np.errstate(invalid="ignore", divide="ignore"):  # gold and fixed values have no R-hat
        assert "noise" in az.summary(idata, var_names=["noise", "latent"]).index


@pytest.mark.slow
def test_pymc_samples_a_fits_model_and_arviz_plots_its_predictions(rounded_fits):
    fit = rounded_fits[0]
    with fit.model:
        start = {"latent": fit.tasks.raw_mean.to_numpy()}
        idata = pm.sample(200, tune=200, chains=2, initvals=start, random_seed=0, quiet=True)
        pm.sample_posterior_predictive(idata, extend_inferencedata=True, progressbar=False)
    latent = idata["posterior"]["latent"]
    miss = latent.mean(["chain", "draw"]) - fit.tasks.latent.to_numpy()
    assert np.all(np.abs(miss) < 5 * az.mcse(latent).to_numpy() + 0.02)
    for group in ("observed_data", "constant_data"):
        for name, values in fit.idata[group].data_vars.items():
            assert np.array_equal(values, idata[group][name].squeeze())
    for plot in (az.plot_ppc_rootogram, az.plot_ppc_interval):
        figure = plot(idata, backend="matplotlib").viz["figure"].item()
        assert figure.axes[0].has_data()
        plt.close(figure)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("built", "read"),
    [
        ({}, {}),
        ({"slope": False, "drift": False, "likelihood": "normal"}, {}),
        ({"saturation": "none", "hyperpriors": {"bias_sd": 0.3, "noise": "Gamma(3, 5)"}}, {}),
        ({}, {"gold": GOLD}),
    ],
)
def test_a_standard_model_runs_on_gibbs_and_brings_its_options(built, read, tmp_path):
    model = rp.rater_model(RATINGS, **built, **read)
    fit, direct = (rp.fit_raters(RATINGS, **how, **read) for how in ({"model": model}, built))
    assert (str(fit), fit.model) == (str(direct), model)
    assert fit.idata.equals(direct.idata)
    fit.save(tmp_path / "fit.nc")
    assert list(rp.load(tmp_path / "fit.nc").model.named_vars) == list(model.named_vars)


def with_offset(source=RATINGS, **options):
    with rp.rater_model(source, **options) as model:
        return pm.do(model, {"offset": pm.Normal("b") * np.arange(len(source))})


def without(name):
    return pm.do(rp.rater_model(RATINGS), {name: np.zeros(8)}, prune_vars=True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("make", "options", "message"),
    [
        (with_offset, {"method": "gibbs"}, "Only NUTS"),
        (with_offset, {"split": "order"}, "`split=` cannot apply"),
        (with_offset, {"hyperpriors": {"noise": 1}}, "brings its"),
        (with_offset, {"slope": False}, "`slope=` contradicts"),
        (with_offset, {"likelihood": "normal"}, "`likelihood=` contradicts"),
        (with_offset, {"saturation": "none"}, "`saturation=` contradicts"),
        (with_offset, {"saturation": "variance"}, "'after_top' is not what the fit reads"),
        (with_offset, {"scale": "1:5:0.5"}, "'scale' is not what the fit reads"),
        (with_offset, {"gold": GOLD}, "differ in `gold=`"),
        (lambda: with_offset(gold=GOLD), {}, "differ in `gold=`"),
        (lambda: with_offset(RATINGS[::-1]), {}, "same order"),
        (lambda: with_offset(RATINGS[:-1]), {}, "'offset' has the shape"),
        (lambda: with_offset(RATINGS.replace("w1", "w9")), {}, "workers are not those"),
        (lambda: without("top_shift"), {}, "no variable 'top_shift_mean'"),
        (pm.Model, {}, "no observed 'rating'"),
        (lambda: "model", {}, "takes a PyMC model"),
    ],
)
def test_a_model_that_does_not_match_is_refused_before_sampling(make, options, message):
    with pytest.raises(rp.InputError, match=message):
        rp.fit_raters(RATINGS, model=make(), **options)


def test_nuts_starts_from_the_plain_means_in_a_copy():
    fit = rp.load(SAMPLES / "raters-v1.nc")
    copy = started(fit.model, fit.design)
    assert list(copy.rvs_to_initial_values[copy["latent"]]) == list(fit.tasks.raw_mean)
    assert fit.model.rvs_to_initial_values[fit.model["latent"]] is None


def test_a_model_is_for_one_part():
    with pytest.raises(rp.InputError, match="`split=` cannot apply"):
        rp.rater_model(RATINGS, split="order")


@pytest.mark.slow
def test_an_added_term_is_sampled_summarised_and_simulated(changed_fit):
    assert (changed_fit.diagnostics.method, changed_fit.notes[-1]) == ("nuts", CHANGED)
    ratings = loud_ratings().dropna()
    columns = pd.get_dummies(ratings[["loud", "late", "task", "worker"]], dtype=float)
    least_squares = np.linalg.lstsq(columns.to_numpy(float), ratings.rating)[0][0]
    added = changed_fit.summary().iloc[-1]
    assert (added.parameter, added.lower < LOUD < added.upper) == ("loudness", True)
    assert added["mean"] == pytest.approx(least_squares, abs=(added.upper - added.lower) / 3)
    # Without the offsets, or with them on the wrong rows, some means would be off by 0.5 or more.
    means = changed_fit.predictive_check().query("statistic == 'mean'")
    assert list(means.predicted) == pytest.approx(list(means.observed), abs=0.3)


@pytest.mark.slow
def test_a_changed_fit_is_reported_but_not_refitted(changed_fit, tmp_path):
    rp.report(changed_fit, tmp_path / "report.html")
    assert "shuffled orders" in (tmp_path / "report.html").read_text()
    changed_fit.save(tmp_path / "fit.nc")
    loaded = rp.load(tmp_path / "fit.nc")
    for check in (changed_fit.compare, loaded.compare):
        with pytest.raises(rp.InputError, match="refits on other data"):
            check()
    with pytest.raises(rp.InputError, match="a file holds no code"):
        _ = loaded.model


@pytest.mark.slow
def test_a_model_from_scratch_may_order_everything_its_way():
    study = rp.simulate.panel(8, 12, shift=0, bias_sd=0.6, design="random", seed=3)
    rows = study.ratings.sample(frac=1, random_state=0)
    (task, tasks), (worker, workers) = pd.factorize(rows.task), pd.factorize(rows.worker)
    with pm.Model(coords={"task": tasks, "worker": workers}) as model:
        latent = pm.Normal("latent", 3, 1, dims="task")
        bias = pm.Normal("bias", 0, 0.5, dims="worker", dtype="float32")  # as under that floatX
        precision = pm.Deterministic("precision", pt.full(8, 3.0), dims="worker")
        pm.Normal(
            "rating", latent[task] + bias[worker], tau=precision[worker], observed=rows.rating
        )
    fit = rp.fit_raters(study.ratings, model=model)
    # This posterior is normal, with a mean that ridge regression gives.
    x = pd.get_dummies(rows[["task", "worker"]], dtype=float).to_numpy()
    covariance = np.linalg.inv(3 * x.T @ x + np.diag([1] * 12 + [4] * 8))
    exact = covariance @ (3 * x.T @ (rows.rating - 3))
    miss = np.append(fit.tasks.latent - 3, fit.workers.bias) - exact
    assert np.all(np.abs(miss) < 4.5 * np.sqrt(np.diag(covariance) / fit.diagnostics.ess))
    assert (fit.shift, len(fit.summary()), len(fit.predictive_check(5))) == (None, 0, 48)
