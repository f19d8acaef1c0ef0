"""One declaration adds a term to every part of the rater model."""

import numpy as np
import pytest

import rankprior as rp
from rankprior.raters.terms import TERMS, Term
from tests.helpers import SAMPLES


def last_but_one(history):
    panel = history.panel
    return np.where(panel.position > 2, np.roll(history.ratings, 2) - panel.rating.mean(), 0)


ECHO = Term("echo", last_but_one, "earlier", follows_ratings=True, in_rating_units=False)


@pytest.fixture
def declared(monkeypatch):
    monkeypatch.setitem(TERMS, ECHO.name, ECHO)


def study(echo):
    return rp.simulate.panel(24, 20, design="random", shift=0, terms={"echo": (echo, 0.1)})


def follows_previous(ratings):
    """Return the slope of a rating on the last but one, with tasks and workers taken out."""
    table = ratings.assign(previous=ratings.groupby("worker").rating.shift(2)).dropna()
    values = table[["rating", "previous"]]
    for name in ("task", "worker"):
        values = values - values.groupby(table[name]).transform("mean")
    return np.polyfit(values.previous, values.rating, 1)[0]


def test_the_simulator_and_the_model_have_the_term(declared):
    assert abs(follows_previous(study(0).ratings)) < 0.1
    ratings = study(-0.5).ratings
    assert follows_previous(ratings) == pytest.approx(-0.5, abs=0.1)
    model = rp.rater_model(ratings, hyperpriors={"echo_sd": 0.1})
    assert (model["echo"] in model.free_RVs, model["echo_mean"] in model.free_RVs) == (True, True)
    expected = (ratings.groupby("worker").rating.shift(2) - ratings.rating.mean()).fillna(0)
    assert model["earlier"].get_value() == pytest.approx(expected.to_numpy())


@pytest.mark.slow
def test_the_sampler_the_tables_and_the_checks_have_the_term(declared, monkeypatch):
    truth = study(-0.5)
    fit = rp.fit_raters(truth.ratings, slope=False, drift=False)
    draws = fit.idata["posterior"]["echo_mean"]
    assert fit.diagnostics.method == "gibbs"
    assert float(draws.mean()) == pytest.approx(-0.5, abs=3 * float(draws.std()))
    assert float(draws.std()) < 0.06
    assert list(fit.workers.echo) == pytest.approx(list(truth.workers.echo), abs=0.3)

    # The echo adds variance, which simulated ratings would lack without the term.
    spreads = fit.predictive_check(50).query("statistic == 'sd'")
    assert spreads.predicted.mean() == pytest.approx(spreads.observed.mean(), rel=0.04)

    with_term = fit.compare(folds=2).elpd[0]
    monkeypatch.delitem(TERMS, ECHO.name)
    without = rp.fit_raters(truth.ratings, slope=False, drift=False).compare(folds=2).elpd[0]
    assert with_term > without + 50


def test_a_saved_fit_does_not_gain_a_later_term(declared):
    for name in ("raters-v1.nc", "raters-v2.nc"):
        assert "echo" not in rp.load(SAMPLES / name).model.named_vars


@pytest.mark.parametrize(
    ("terms", "message"), [({"echo": (0, 1)}, "Unknown term"), ({"drift": 1}, "finite mean and")]
)
def test_the_simulator_refuses_bad_terms(terms, message):
    with pytest.raises(rp.InputError, match=message):
        rp.simulate.panel(terms=terms)
