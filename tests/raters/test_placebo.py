"""Shuffled order shows no shift, and a real one survives the shuffles."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rankprior as rp
from benchmarks.data import in_random_order, panel
from rankprior.raters.placebo import Placebo, verdict

TAILS = (0.05, 0.95)
NORMAL = np.random.default_rng(0).normal(size=20_000)
NORMAL = (NORMAL - NORMAL.mean()) / NORMAL.std()


def clear(fit):
    crowd = fit.shift.head(2).dropna()
    return list(crowd.lower * crowd.upper > 0)


@given(st.floats(-6, 6), st.floats(-4, 4), st.floats(0.3, 3))
def test_an_interval_only_widens_and_agrees_with_the_p_value(estimate, misfit, spread):
    placebo, draws = Placebo(misfit + spread * NORMAL[:50], np.ones(50)), estimate + NORMAL
    (lower, upper), p = placebo.interval(draws, TAILS), placebo.p_value(draws)
    assert lower <= np.quantile(draws, 0.05) < np.quantile(draws, 0.95) <= upper
    assert abs(p - 0.1) < 0.01 or (lower * upper > 0) == (p < 0.1)


@pytest.mark.parametrize(("misfit", "spread"), [(0, 1), (3, 1), (0, 2.5), (-1, 2)])
def test_whatever_the_misfit_one_more_shuffle_is_rarely_significant(misfit, spread):
    estimates = np.random.default_rng(1).normal(misfit, spread, (600, 51))
    p = [Placebo(row[1:], np.ones(50)).p_value(row[0] + NORMAL[:2000]) for row in estimates]
    assert np.mean(np.array(p) < 0.1) < 0.1 + 3 * np.sqrt(0.09 / 600)


@pytest.mark.parametrize(
    ("p", "words"),
    [
        ([0.001, 0.5], "Workers shift after using the top of the scale (p = 0.002,"),
        ([0.04, 0.5], "only weak evidence"),
        ([0.2, 0.5], "No shift is clear"),
    ],
)
def test_the_verdict_allows_for_having_two_ends(p, words):
    crowd = pd.DataFrame({"end": ["top", "bottom"], "shift": 1, "lower": 0, "upper": 2})
    assert words in verdict(crowd.assign(p_value=p), 0.9)


@pytest.mark.slow
def test_the_panel_that_the_model_fits_worst_shows_no_shift_when_shuffled(data):
    ratings = panel("wang2022_sequential", experiment="conflict")
    fits = [rp.fit_raters(in_random_order(ratings, seed)) for seed in range(3)]
    unchecked = [fit.summary().set_index("parameter").lower["top_shift_mean"] > 0 for fit in fits]
    assert sum(unchecked) >= 2
    assert sum(sum(clear(fit)) for fit in fits) <= 1


@pytest.mark.slow
def test_a_shift_planted_in_a_real_panel_is_found_whatever_the_seed(data):
    ratings = in_random_order(panel("wang2022_sequential", experiment="relativity"), 0, shift=-1)
    fits = [rp.fit_raters(ratings, seed) for seed in (1, 2)]
    assert all(fit.verdict.startswith("Workers shift after using the top") for fit in fits)
    assert all(fit.shift.lower[0] < -1 < fit.shift.upper[0] < 0 for fit in fits)
    placebo = fits[0].placebo()
    assert (placebo.p_value[0], placebo.shuffles[0]) == (fits[0].shift.p_value[0], 50)
    assert fits[0].placebo(seed=5).p_value[0] < 0.025


@pytest.mark.slow
def test_carry_over_is_no_shift():
    ratings = rp.simulate.panel(
        150, 15, design="random", shift=0, terms={"carry": (0.3, 0)}
    ).ratings
    without = rp.fit_raters(ratings, carry=False).summary().set_index("parameter")
    assert without.lower["top_shift_mean"] > 0
    fit = rp.fit_raters(ratings)
    carry = fit.summary(0.99).set_index("parameter").loc["carry_mean"]
    assert carry.lower < 0.3 < carry.upper
    assert not fit.verdict.startswith("Workers shift")
