import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytest
from scipy import special, stats

import rankprior as rp
from benchmarks.data import tilted
from rankprior.catalogue import sample
from rankprior.catalogue.collapsed import plain_model
from tests.helpers import THERMOSES, by_item, frame, simulate_mixture


@pytest.mark.slow
@pytest.mark.parametrize(
    "hyperprior", ["Pareto(alpha=0.5, m=0.01)", pm.Pareto.dist(0.5, 0.01)], ids=["text", "dist"]
)
def test_rat_tumours(data, hyperprior):
    # A flat mean with this Pareto is Gelman's (alpha + beta) ** (-5 / 2).
    fit = rp.fit_prior(data / "rat_tumours.csv", hyperpriors={"concentration": hyperprior})
    draws = fit.idata["posterior"]
    pseudo = (draws["concentration"] * draws["shares"]).to_numpy().reshape(-1, 2)
    assert np.all(
        np.abs(pseudo.mean(0) - [14.3, 2.40])
        < 3 * pseudo.std(0) / np.sqrt(len(pseudo)) + [0.05, 0.005]
    )
    scores = by_item(rp.rank(data / "rat_tumours.csv", fit)).score
    assert [scores["1"], scores["71"]] == pytest.approx([0.0636, 0.2109], abs=5e-4)


def test_uncertainty_about_the_prior_reaches_the_intervals():
    up, n = np.array([1, 4, 7, 9, 0]), np.array([10, 10, 10, 12, 0])
    share, log_size = (
        axis.reshape(-1, 1)
        for axis in np.meshgrid(np.linspace(0.0025, 0.9975, 200), np.linspace(-8, 13, 200))
    )
    a, b = share * np.exp(log_size), (1 - share) * np.exp(log_size)
    weights = special.softmax(
        stats.betabinom.logpmf(up, n, a, b).sum(1) + stats.norm.logpdf(log_size[:, 0], 2.3, 2.5)
    )
    table = by_item(rp.rank(frame(np.c_[n - up, up])))
    assert list(table.score) == pytest.approx(weights @ ((a + up) / (a + b + n)), abs=0.005)
    for bound, tail in (("lower", 0.05), ("upper", 0.95)):
        assert weights @ stats.beta.cdf(table[bound], a + up, b + n - up) == pytest.approx(
            [tail] * 5, abs=0.012
        )


@pytest.mark.slow
def test_the_mixture_density_matches_numerical_integration(thermos_fit):
    counts = rp.read_ratings(THERMOSES).counts.astype(int)
    shares, concentration, spread = np.array([0.03, 0.03, 0.04, 0.15, 0.75]), 80.0, 0.3
    quality, weights = np.polynomial.hermite_e.hermegauss(90)
    alphas = concentration * tilted(shares, spread * quality)
    by_node = stats.dirichlet_multinomial.logpmf(counts[:, None], alphas, counts.sum(1)[:, None])
    expected = special.logsumexp(by_node, b=weights / weights.sum(), axis=1).sum()
    catalogue = rp.read_ratings(THERMOSES)
    whole = sample.Sample.of(catalogue)
    model = plain_model(whole, whole, catalogue.scale, 41, thermos_fit.hyperpriors)
    point = {
        model["shares"]: shares,
        model["concentration"]: concentration,
        model["spread"]: spread,
    }
    assert model["ratings"].eval(point, mode="FAST_COMPILE") == pytest.approx(expected, abs=1e-4)


@pytest.mark.slow
def test_the_mixture_is_recovered_with_honest_intervals():
    shares = [0.05, 0.1, 0.2, 0.35, 0.3]
    counts, truth = simulate_mixture(1500, shares, 40, 0.8, n=40)
    fit = rp.fit_prior(frame(counts))
    for name, value in {"shares": shares, "concentration": 40, "spread": 0.8}.items():
        draws = fit.idata["posterior"][name]
        assert (
            abs(draws.mean(["chain", "draw"]) - value) < 3.5 * draws.std(["chain", "draw"])
        ).all()
    table = by_item(rp.rank(frame(counts), fit))
    assert ((table.lower < truth + 1) & (truth + 1 < table.upper)).mean() == pytest.approx(
        0.9, abs=0.025
    )


@pytest.mark.slow
def test_a_scale_of_101_levels_converges_with_honest_intervals():
    rng = np.random.default_rng(0)
    quality = rng.normal(60, 10, 600)
    item = np.repeat(np.arange(600), rng.integers(1, 15, 600))
    log = pd.DataFrame({"item": item, "rating": rng.normal(quality[item], 12).round().clip(0, 100)})
    fit = rp.fit_prior(log)
    assert (fit.diagnostics.method, len(fit.prior.scale)) == ("importance", 101)
    table = by_item(rp.rank(log, fit))
    assert ((table.lower < quality) & (quality < table.upper)).mean() == pytest.approx(
        0.9, abs=0.04
    )


@pytest.mark.slow
@pytest.mark.parametrize("noise", [0.5, 2])
def test_raters_who_agree_closely_on_a_long_scale_need_no_nuts(noise):
    rng = np.random.default_rng(0)
    quality, item = rng.normal(55, 15, 120), np.repeat(np.arange(120), 6)
    ratings = rng.normal(quality[item], noise).round().clip(0, 100)
    log = pd.DataFrame({"item": item, "rating": ratings})
    table = by_item(rp.rank(log, rp.fit_prior(log, "importance", scale="0:100")))
    assert (table.score - table.raw_mean).abs().max() < 1


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(20))
def test_the_thermoses_need_no_nuts(seed):
    assert rp.fit_prior(THERMOSES, seed=seed).diagnostics.method == "importance"


@pytest.mark.slow
def test_doubling_the_grid_moves_no_score(thermos_fit):
    finer = rp.fit_prior(THERMOSES, nodes=81)
    scores = [by_item(rp.rank(THERMOSES, fit)).score for fit in (thermos_fit, finer)]
    assert (scores[0] - scores[1]).abs().max() < 0.005


@pytest.mark.slow
def test_the_grid_grows_when_items_could_fall_between_nodes():
    counts, _ = simulate_mixture(60, [0.2, 0.5, 0.3], 2000, 1.2, n=3000)
    fit = rp.fit_prior(frame(counts), scale="1:3")
    nodes = len(fit.prior.node_weights)
    finer = rp.fit_prior(frame(counts), scale="1:3", nodes=2 * nodes - 1)
    assert nodes > 41
    assert fit.prior.mean == pytest.approx(finer.prior.mean, abs=0.005)
    assert fit.idata["posterior"]["concentration"].median() > 800


@pytest.mark.slow
def test_a_sample_of_items_is_reported_and_moves_no_score(monkeypatch):
    table = frame(simulate_mixture(4000, [0.1, 0.1, 0.2, 0.3, 0.3], 30, 0.7, n=60)[0])
    whole = rp.fit_prior(table)
    monkeypatch.setattr(sample, "MOST_WORK", 1_000_000)
    part = rp.fit_prior(table)
    assert part.items_used < part.items == whole.items_used == 4000
    assert f"sample of {part.items_used:,} of 4,000" in str(part)
    assert (
        by_item(rp.rank(table, part)).score - by_item(rp.rank(table, whole)).score
    ).abs().max() < 0.005


@pytest.mark.slow
@pytest.mark.parametrize("row", [[50, 50], [10, 20, 30, 20, 20], [5e11, 5e11]])
def test_identical_items_cannot_be_told_apart(row, caplog):
    fit = rp.fit_prior(frame([row] * 200))
    table = rp.rank(frame([row] * 200), fit)
    assert "cannot be told apart" in str(fit)
    assert "cannot be told apart" in caplog.text
    assert ((table.lower < table.raw_mean) & (table.raw_mean < table.upper)).all()


def test_items_that_differ_are_not_said_to_be_alike(thermos_fit):
    assert thermos_fit.distinguishable


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rows", "least_width"),
    [
        ([[0, 1]], 0.3),
        ([[0, 0, 0, 0, 1]], 1),
        ([[0, 3], [2, 1]], 0.3),
        ([[1, 0, 0, 0, 1], [0, 0, 1, 2, 0]], 1),
        ([[0, 1]] * 70 + [[1, 0]] * 30, 0.3),
        (np.eye(5)[np.arange(100) % 5], 1),
        ([[0, 5]] * 10, 0.005),
        ([[0, 0, 0, 0, 4]] * 10, 0.05),
    ],
)
def test_thin_evidence_gives_finite_scores_and_wide_intervals(rows, least_width):
    fit = rp.fit_prior(frame(rows))
    table = rp.rank(frame(rows), fit)
    assert np.isfinite(table.score).all()
    assert (table.upper - table.lower).min() > least_width
    assert (fit.prior.shares > 0).all()


def test_no_ratings_is_an_error_unless_there_is_a_prior(thermos_fit):
    with pytest.raises(rp.InputError, match="no ratings"):
        rp.rank(frame([[0] * 5] * 3))
    assert list(rp.rank(frame([[0] * 5] * 3), thermos_fit).score) == pytest.approx(
        [thermos_fit.prior.mean] * 3
    )


def test_a_fit_ignores_row_order_and_repeats_exactly(thermos_fit):
    assert rp.fit_prior(pd.read_csv(THERMOSES)[::-1]).prior == thermos_fit.prior


def test_fixed_hyperpriors():
    fit = rp.fit_prior(THERMOSES, hyperpriors={"spread": 0, "concentration": "25"})
    assert fit.prior.strength == pytest.approx(25)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("hyperpriors", "message"),
    [
        ({"strength": 1}, "Unknown hyperprior 'strength'.*'concentration'"),
        ({"spread": "print('x')"}, "continuous PyMC distribution"),
        ({"spread": "HalfNormal(sigma=-1)"}, "invalid"),
        ({"spread": "Normal(0, 1)"}, "only positive"),
        ({"concentration": -1}, "positive"),
        ({"shares": "Dirichlet([1, 1])"}, "shape"),
        ({"shares": "Beta(1, 1)"}, "Dirichlet"),
    ],
)
def test_bad_hyperpriors_are_named(hyperpriors, message):
    with pytest.raises(rp.InputError, match=message):
        rp.fit_prior(THERMOSES, hyperpriors=hyperpriors)


def test_arviz_takes_the_draws(thermos_fit):
    assert "shares[5.0]" in az.summary(thermos_fit.idata).index


def test_the_users_own_pymc_work_is_left_alone():
    before = pytensor.config.cxx, pytensor.config.mode
    with pm.Model() as own:
        rp.fit_prior(frame([[1, 4], [3, 3]]))
    assert (pytensor.config.cxx, pytensor.config.mode) == before
    assert not own.named_vars
