"""One bad rater must not move a panel, and a sound one must not be set aside."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rankprior as rp
from benchmarks.data import LAZY_RATERS, lazy_rater, panel
from rankprior.raters.options import Settings
from rankprior.raters.reading import read_panels
from rankprior.raters.screening import screen_workers

REASONS = {"random": "careless", "reversed": "contrary"}


def reasons(ratings, rounded=True, **options):
    whole = read_panels(ratings, Settings(), None, None, options)[0][None]
    return dict(zip(whole.workers, screen_workers(whole, rounded).reasons, strict=True))


def with_lazy(ratings, kind, levels, seed=0):
    """Replace the last worker's ratings."""
    last = ratings.worker == ratings.worker.max()
    given = lazy_rater(kind, ratings.rating[last], levels, np.random.default_rng(seed))
    return pd.concat([ratings[~last], ratings[last].assign(rating=given)])


@given(st.integers(0, 999), st.sampled_from(LAZY_RATERS), st.integers(4, 8), st.booleans())
def test_a_lazy_rater_is_set_aside_and_nobody_else(seed, kind, workers, rounded):
    ratings = rp.simulate.panel(workers, 150, design="none", seed=seed).ratings
    *sound, lazy = reasons(with_lazy(ratings, kind, np.arange(1, 6), seed), rounded).values()
    assert (set(sound), lazy) == ({""}, REASONS.get(kind, "constant"))


@given(st.integers(0, 999), st.sampled_from([5, 10, 40]), st.floats(0.3, 3))
def test_sound_crowds_lose_hardly_anyone_however_noisy(seed, each, noise):
    options = {"tasks_each": each, "noise": noise, "slope_sd": 0.2, "design": "none"}
    ratings = rp.simulate.panel(100, 60, seed=seed, **options).ratings
    assert sum(map(bool, reasons(ratings).values())) <= 1


def test_a_rater_who_uses_little_of_the_scale_but_uses_it_well_stays():
    ratings = rp.simulate.panel(5, 100, design="none", scale="0:100", noise=8, bias_sd=3).ratings
    narrow = (45 + ratings.rating / 10).round()
    ratings["rating"] = ratings.rating.mask(ratings.worker == "w5", narrow)
    assert set(reasons(ratings).values()) == {""}


def test_a_lenient_rater_stays_and_a_nearly_constant_one_goes_when_agreement_is_weak():
    ratings = rp.simulate.panel(5, 70, design="none", noise=2).ratings
    worst = ratings.rating[:70].nsmallest(10).index
    ratings.loc[:69, "rating"] = 5 - ratings.index[:70].isin(worst)
    for seed in range(20):
        found = reasons(with_lazy(ratings, "nearly constant", np.arange(1, 6), seed))
        assert (found["w1"], found["w5"]) == ("", "constant")


def test_of_two_raters_who_disagree_neither_is_called_wrong():
    ratings = rp.simulate.panel(2, 100, design="none", contrary=1).ratings
    assert set(reasons(ratings).values()) == {""}


@pytest.mark.slow
@pytest.mark.parametrize("likelihood", ["auto", "normal"])
def test_no_lazy_rater_moves_three_real_ones(data, likelihood):
    real = panel("wordsim_set2").query("worker <= 4")
    alone = rp.fit_raters(real.query("worker <= 3"), likelihood=likelihood).tasks.score
    for kind in LAZY_RATERS:
        fit = rp.fit_raters(with_lazy(real, kind, np.arange(11)), likelihood=likelihood)
        lazy = fit.workers.iloc[-1]
        assert (lazy.flag, lazy.reliability) == (REASONS.get(kind, "constant"), 0)
        assert (fit.tasks.score - alone).abs().max() < 0.05 * alone.std()
        assert list(fit.tasks.n.unique()) == [4]


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["constant", "random"])
def test_slopes_alone_keep_a_lazy_rater_from_flattening_the_tasks(data, kind):
    real = panel("wordsim_set2").query("worker <= 5")
    alone = rp.fit_raters(real.query("worker <= 4")).tasks.score
    fit = rp.fit_raters(with_lazy(real, kind, np.arange(11)), screen=False)
    assert not fit.workers.set_aside.any()
    assert fit.workers.reliability.iloc[-1] < 0.05 * fit.workers.reliability.median()
    assert fit.tasks.score.corr(alone) > 0.98


@pytest.mark.slow
def test_a_worker_who_is_set_aside_stays_in_the_tables_and_the_file(tmp_path):
    ratings = rp.simulate.panel(6, 60, design="random", contrary=1, shift=0).ratings
    fit = rp.fit_raters(ratings)
    aside = fit.workers.iloc[-1]
    assert (aside.set_aside, aside.n, aside.slope < -0.5) == (True, 60, True)
    assert aside.bias_lower < aside.bias < aside.bias_upper
    assert "Set aside as contrary, and given no weight: 'w6'." in fit.notes
    assert list(fit.shift.worker).count("w6") == 2
    assert list(fit.model.coords["worker"]) == list(fit.workers.worker[:5])
    assert fit.agreement().estimate[2] < 0.5 < fit.agreement(everyone=False).estimate[2]
    fit.save(tmp_path / "fit.nc")
    loaded = rp.load(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(loaded.workers, fit.workers)
    pd.testing.assert_frame_equal(loaded.contrasts(), fit.contrasts())
    for screen in (True, False):
        given_model = rp.fit_raters(ratings, model=rp.rater_model(ratings, screen=screen))
        assert given_model.workers.set_aside.any() == screen


def test_half_a_panel_may_be_careless_but_not_all_of_it_constant():
    ratings = rp.simulate.panel(6, 200, design="none", careless=3).ratings
    assert list(reasons(ratings).values()) == [""] * 3 + ["careless"] * 3
    with pytest.raises(rp.InputError, match="no task can be told"):
        reasons(ratings.assign(rating=ratings.worker.str[1].astype(int)))


@pytest.mark.parametrize(
    ("options", "has_slopes"),
    [({}, True), ({"scale": "0:1"}, False), ({"workers": 1}, False), ({"tasks_each": 2}, False)],
)
def test_slopes_are_fitted_wherever_they_can_be_seen(options, has_slopes):
    ratings = rp.simulate.panel(design="none", **options).ratings
    assert ("slope" in rp.rater_model(ratings).named_vars) == has_slopes
