import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import rankprior as rp
from tests.helpers import STAR_PRIOR, THERMOSES, VOTE_PRIOR, by_item, frame

UP, DOWN = np.array([0, 1, 0, 100, 600, 5500]), np.array([0, 0, 5, 1, 400, 4500])
PUBLISHED = {
    "wilson": [0, 0.206543, 0, 0.946032, 0.569309, 0.540232],
    "reddit": [0, 0.378448, 0, 0.967480, 0.579998, 0.543617],
    "miller": [0.166667, 0.408248, 0.029930, 0.968628, 0.584831, 0.545178],
    "jacobs": [0.285714, 0.333333, 0.210526, 0.904348, 0.595661, 0.549631],
    "steamdb": [0.5, 0.594164, 0.291557, 0.868302, 0.587504, 0.546875],
}
THERMOS_ORDERS = {
    "raw_mean": "17 15 1 2 4 3 18 7 6 13 5 9 10 19 8 12 11 20 16 14",
    "bayesian_average:19": "17 1 2 15 4 3 18 7 6 13 5 9 19 10 8 11 12 20 16 14",
    "bayesian_average:235": "1 3 2 4 17 15 7 18 19 6 9 20 5 13 10 8 11 12 16 14",
    "bayesian_average:1064": "1 3 4 2 17 15 7 18 19 9 6 20 5 11 8 10 13 16 12 14",
    "bayesian_average:4704": "3 1 4 2 17 15 7 18 19 9 20 6 5 11 8 10 16 12 13 14",
}


@pytest.mark.parametrize("name", PUBLISHED)
def test_published_values_as_functions_and_as_rankings(name):
    counts = np.column_stack([DOWN, UP])
    arguments = (counts, [10, 4], [0, 1]) if name == "jacobs" else (UP, DOWN)
    assert getattr(rp.scores, name)(*arguments) == pytest.approx(PUBLISHED[name], abs=5e-7)
    ranked = by_item(rp.rank(frame(counts), VOTE_PRIOR, by=name))
    assert list(ranked.score) == pytest.approx(PUBLISHED[name], abs=5e-7)


def test_simple_rules():
    assert rp.scores.difference(np.uint8(3), np.uint8(5)) == -2
    assert rp.scores.proportion(3, 1) == 0.75
    assert np.isnan(rp.scores.proportion(0, 0))
    assert rp.scores.laplace(3, 1) == 4 / 6
    assert rp.scores.mean([1, 0, 0, 1, 2]) == 15 / 4
    assert rp.scores.cumulative([1, 0, 0, 1, 2]) == 15
    assert rp.scores.wilson_stars([0, 0, 10, 0, 0]) == rp.scores.wilson(5, 5)
    assert rp.scores.jacobs([0, 0, 0, 0, 0, 3], [2] * 6, range(6)) == 45 / 15


def test_millers_star_score():
    counts = [[1, 0, 0, 0, 0], [0, 0, 0, 0, 1], [2, 0, 4, 13, 15]]
    assert rp.scores.miller_stars(counts, z=1.645) == pytest.approx([1.740, 2.406, 3.7], abs=5e-4)


@pytest.mark.parametrize("by", THERMOS_ORDERS)
def test_thermos_orders(by):
    assert " ".join(rp.rank(THERMOSES, STAR_PRIOR, by=by).item) == THERMOS_ORDERS[by]


@pytest.mark.parametrize(
    ("rule", "m"), {"min": 19, "mean": 235.2, "max": 1064, "total": 4704}.items()
)
def test_rules_for_m(rule, m):
    counts = rp.read_ratings(THERMOSES).counts
    expected = rp.scores.bayesian_average(counts, m=m, centre=4.58631)
    assert rp.scores.bayesian_average(counts, m=rule) == pytest.approx(expected, abs=5e-6)


def test_the_rounded_pooled_mean_changes_one_thermos_order():
    scores = rp.scores.bayesian_average(rp.read_ratings(THERMOSES).counts, m=1064, centre=4.59)
    assert " ".join(map(str, np.argsort(-scores) + 1)) != THERMOS_ORDERS["bayesian_average:1064"]


@given(st.integers(0, 10**6), st.integers(1, 10**6))
def test_wilson_matches_scipy(up, down):
    expected = stats.binomtest(up, up + down).proportion_ci(0.9, "wilson").low
    assert rp.scores.wilson(up, down, stats.norm.ppf(0.95)) == pytest.approx(expected, abs=1e-12)


def test_a_down_vote_need_not_lower_wilson():
    assert rp.scores.wilson(0, 6) == rp.scores.wilson(0, 5)


@pytest.mark.parametrize("bad", [-1, np.nan, np.inf])
def test_impossible_counts_are_refused(bad):
    with pytest.raises(rp.InputError, match="finite and not negative"):
        rp.scores.wilson([1, bad], [1, 1])
