"""A score is what the workers would give a task on average."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rankprior as rp
from benchmarks.data import panel
from rankprior.raters.design import Design
from rankprior.raters.options import Settings
from rankprior.raters.reading import read_panels
from rankprior.raters.scores import Scorer


@given(st.integers(0, 999), st.sampled_from([3, 60]), st.sampled_from([(5, 1), (100, 25)]))
def test_scores_match_simulated_ratings_and_rise_with_the_latent_value(seed, workers, scale):
    rng, (top, unit) = np.random.default_rng(seed), scale
    rows = pd.DataFrame({"worker": np.repeat(range(workers), rng.integers(2, 9, workers))})
    rows = rows.assign(task=rows.index % 7, rating=rows.index % 2 * top)
    options = {"scale": f"0:{top}"}
    design = Design(read_panels(rows, Settings(), None, None, options)[0][None], Settings())
    latent = np.linspace(-0.5, 1.2, 7) * top
    bias, slope = rng.normal(0, 0.6 * unit, workers), rng.lognormal(0, 0.2, workers)
    noise = unit * rng.lognormal(-0.3, 0.4, workers)
    truth = {"latent": latent, "bias": bias, "slope": slope, "precision": noise**-2}
    (scores,) = Scorer(design, {name: each[None] for name, each in truth.items()})(latent[None])

    worker = rng.choice(rows.worker, 20_000)[:, None]
    mean = design.centre + bias[worker] + slope[worker] * (latent - design.centre)
    ratings = rng.normal(mean, noise[worker]).round().clip(0, top)
    assert scores == pytest.approx(ratings.mean(axis=0), abs=0.01 * top)
    assert np.all(np.diff(scores) > -1e-4 * top)


@pytest.mark.slow
@pytest.mark.parametrize("emotion", ["joy", "anger", "surprise"])
def test_on_a_skewed_scale_scores_average_to_the_ratings(data, emotion):
    ratings = panel("snow2008_affect", dimension=emotion)
    fit = rp.fit_raters(ratings)
    sound = ratings[ratings.worker.isin(fit.workers.worker[~fit.workers.set_aside])]
    assert fit.tasks.score.mean() == pytest.approx(sound.rating.mean(), rel=0.08)


@pytest.mark.slow
def test_a_panel_heaped_at_the_top_keeps_its_intervals_and_its_good_workers(data):
    fit = rp.fit_raters(panel("rankme_likert", criterion="informativeness"), saturation="none")
    tasks = fit.tasks.round(3)
    assert (tasks.lower <= tasks.score).all() and (tasks.score <= tasks.upper).all()  # noqa: PT018
    assert (tasks.upper - tasks.lower).min() > 0.02
    assert set(fit.workers.flag[fit.workers.agreement > 0.8]) == {""}


@pytest.mark.slow
def test_better_tasks_that_come_later_are_not_taken_for_drift():
    rng = np.random.default_rng(0)
    truth = np.linspace(-2, 2, 60) + rng.normal(0, 0.2, 60)
    rows = pd.DataFrame({"worker": np.repeat(range(5), 60), "task": np.tile(range(60), 5)})
    rows["position"] = rows.task + rng.normal(0, 3, 300) + 20
    rows["rating"] = truth[rows.task] + rng.normal(0, 0.5, 300)
    fit = rp.fit_raters(rows, saturation="none", drift=True)
    drift = fit.summary(0.99).set_index("parameter").loc["drift_mean"]
    assert drift.lower < 0 < drift.upper
    assert np.polyfit(truth, fit.tasks.score, 1)[0] == pytest.approx(1, abs=0.4)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["yes or no", "anonymous"])
def test_panels_that_leave_a_quantity_open_converge(data, kind):
    ratings = panel("wordsim_set2")
    truth, few = (
        ratings.query("worker > 5").groupby("task").rating.mean(),
        ratings.query("worker <= 5"),
    )
    few = few.assign(**{"worker": few.index} if kind == "anonymous" else {"rating": few.rating > 5})
    scores = rp.fit_raters(few).tasks.set_index("task").score
    assert scores.corr(truth) > few.groupby("task").rating.mean().corr(truth) - 0.02
