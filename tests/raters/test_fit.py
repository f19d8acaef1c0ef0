import arviz as az
import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy import stats

import rankprior as rp
from rankprior.raters.design import Design
from rankprior.raters.options import Settings
from rankprior.raters.reading import read_panels

STUDY = rp.simulate.panel(seed=0)


def crowd(fit):
    return fit.shift.iloc[0]


def design_of(source, saturation="sequence", **options):
    settings = Settings(saturation=saturation)
    return Design(read_panels(source, settings, None, None, options)[0][None], settings)


@pytest.mark.slow
def test_intervals_hold_the_truth_over_simulated_studies():
    cases = [
        {"shift": 0.6},
        {"shift": -0.6},
        {"shift": 0, "slope_sd": 0.2},
        {"shift": 0, "drift": 0.6},
    ]
    held = {"shift": [], "score": [], "bias": []}
    for seed, case in enumerate(cases * 4):
        study = rp.simulate.panel(seed=seed, **case)
        fit = rp.fit_raters(study.ratings)
        held["shift"].append(crowd(fit).lower < case["shift"] < crowd(fit).upper)
        held["score"].append(study.tasks.score.between(fit.tasks.lower, fit.tasks.upper).mean())
        held["bias"].append(
            study.workers.bias.between(fit.workers.bias_lower, fit.workers.bias_upper).mean()
        )
    assert sum(held["shift"]) >= 11  # a 90% interval does worse in 0.3% of runs
    for name in ("score", "bias"):
        assert np.mean(held[name]) == pytest.approx(0.9, abs=3 * np.std(held[name]) / 4)


@pytest.mark.slow
def test_the_bare_equation_finds_a_shift_in_mere_drift_and_the_default_does_not():
    ratings = rp.simulate.panel(120, shift=0, drift=1.0, seed=0).ratings
    assert crowd(rp.fit_raters(ratings, slope=False, drift=False, likelihood="normal")).lower > 0.1
    default = crowd(rp.fit_raters(ratings))
    assert default.lower < 0 < default.upper


@pytest.mark.slow
def test_the_two_ends_shift_separately():
    ratings = rp.simulate.panel(200, design="random", shift=-0.6, bottom_shift=0.6).ratings
    shifts = rp.fit_raters(ratings).shift.head(2)
    assert list(shifts.end) == ["top", "bottom"]
    assert list(shifts["shift"]) == pytest.approx([-0.6, 0.6], abs=0.15)


@pytest.mark.slow
def test_arviz_agrees_that_the_fit_converged(fit):
    assert max(float(values.max()) for values in az.rhat(fit.idata).data_vars.values()) < 1.01
    assert min(float(values.min()) for values in az.ess(fit.idata).data_vars.values()) > 400


@pytest.mark.slow
def test_row_order_changes_nothing(fit):
    again = rp.fit_raters(STUDY.ratings.sample(frac=1, random_state=0))
    for name in ("tasks", "workers", "shift"):
        pd.testing.assert_frame_equal(getattr(again, name), getattr(fit, name), check_exact=True)


def test_saturation_starts_strictly_after_an_end_is_used():
    ratings = pd.DataFrame(
        {"worker": "w", "task": range(6), "rating": [3, 5, 4, 1, 5, 2], "position": range(6)}
    )
    flags = design_of(ratings).flags
    assert (flags["top"].tolist(), flags["bottom"].tolist()) == (
        [0, 0, 1, 1, 1, 1],
        [0, 0, 0, 0, 1, 1],
    )


@given(st.lists(st.floats(0, 6), min_size=8, max_size=8), st.floats(-4, 4), st.floats(-4, 4))
@example([2, 5, 0, 0, 0, 0, 0, 0], 2, -1)
def test_simulated_sequences_match_rating_one_at_a_time(values, top, bottom):
    ratings = pd.DataFrame(
        {"worker": "w", "task": range(8), "rating": [1, 5] * 4, "position": range(8)}
    )
    given_so_far = []
    for value in values:
        moved = value + (top * (5 in given_so_far) + bottom * (1 in given_so_far))
        given_so_far.append(1 + sum(moved > cut for cut in (1.5, 2.5, 3.5, 4.5)))
    effects = {"bias": -3, "drift": 0, "carry": 0, "top_shift": top, "bottom_shift": bottom}
    simulated = design_of(ratings).simulate(np.full(8, 3.0), effects, np.array(values))
    assert list(simulated) == given_so_far


@pytest.mark.slow
def test_saturation_from_a_column_or_from_collapsing_variance(fit):
    top, bottom = fit.design.flags.values()
    done = np.select([top & bottom, top, bottom], ["both", "true", "Bottom"], "")
    given_flags = rp.fit_raters(STUDY.ratings.assign(done=done), saturation="done")
    pd.testing.assert_frame_equal(given_flags.summary(), fit.summary())
    forward = fit.saturation_region().query("order == 'forward' and end == 'top'").iloc[0]
    assert 13 <= forward["first"] <= 16
    flags = design_of(STUDY.ratings, "variance").flags["top"]
    assert STUDY.ratings[flags].query("order == 'forward'").position.min() == forward["first"] + 1


@pytest.mark.parametrize(
    "spell",
    [
        lambda times: times,
        lambda times: times.astype("int64") // 1000,
        lambda times: times.dt.strftime("%d/%m/%Y %H:%M"),
        lambda times: times.dt.strftime("%d %b %Y"),
        lambda times: times.dt.strftime("%Y-%m-%dT%H:%M+05:30"),
    ],
)
def test_times_stand_in_for_positions(spell):
    times = pd.Timestamp("2024-01-20") + pd.to_timedelta(STUDY.ratings.position, unit="D")
    timed = STUDY.ratings.drop(columns="position").assign(time=spell(times))
    assert list(design_of(timed).panel.position) == list(STUDY.ratings.position)


@pytest.mark.slow
def test_the_papers_tables(fit):
    at = STUDY.ratings.query("order == 'reverse' and position == 3").rating
    row = fit.by_position().query("order == 'reverse' and position == 3").iloc[0]
    assert (row["n"], row["mean"], row["variance"]) == pytest.approx((22, at.mean(), at.var()))
    counts = pd.crosstab(
        STUDY.ratings.order, STUDY.ratings.rating.where(STUDY.ratings.task == "t03")
    )
    p, q = ((counts.reindex(columns=range(1, 6), fill_value=0) + 0.5) / 24.5).to_numpy()
    divergence = fit.divergence().query("task == 't03' and order == 'forward'")
    assert divergence.kl.item() == pytest.approx(p @ np.log(p / q))


@pytest.mark.slow
def test_held_out_workers_and_the_placebo_tell_a_shift_from_none():
    real, none = (
        rp.fit_raters(rp.simulate.panel(60, design="random", shift=shift).ratings)
        for shift in (-0.8, 0)
    )
    gains = [each.compare(folds=2).iloc[0] for each in (real, none)]
    assert gains[0].gain > 3 * gains[0].gain_se
    assert abs(gains[1].gain) < gains[0].gain / 3
    assert gains[1].gain < 2 * gains[1].gain_se
    assert abs(real.placebo()["shift"][0]) < 0.2 < -crowd(real).upper


@pytest.mark.slow
def test_the_predictive_check_singles_out_a_worker_the_model_does_not_describe():
    ratings = STUDY.ratings.copy()
    odd = ratings.worker == "w01"
    ratings.loc[odd, "rating"] = ratings.rating[odd].clip(2, 4).replace(3, 4)
    ratings.loc[odd & (ratings.position % 5 == 0), "rating"] = 2
    check = rp.fit_raters(ratings, slope=False).predictive_check()
    extreme = ~check.p_value.between(0.02, 0.98)
    assert extreme[check.worker == "w01"].any()
    assert extreme[check.worker != "w01"].mean() < 0.04


@pytest.mark.parametrize("order", ["none", "random"])
@pytest.mark.slow
def test_careless_and_contrary_workers_are_flagged_and_given_little_weight(order):
    study = rp.simulate.panel(20, 60, design=order, careless=2, contrary=2, shift=0, seed=4)
    fit = rp.fit_raters(study.ratings)
    assert list(fit.workers.flag) == list(study.workers.kind.replace("sound", ""))
    assert fit.workers.reliability[16:].max() < fit.workers.reliability[:16].median() / 3
    errors = [
        (fit.tasks[column] - study.tasks.score).abs().mean() for column in ("score", "raw_mean")
    ]
    assert errors[0] < errors[1]


@pytest.mark.parametrize("options", [{}, {"likelihood": "normal"}, {"slope": True}])
@pytest.mark.slow
def test_no_task_follows_a_worker_who_never_varies_or_rated_once(options):
    study = rp.simulate.panel(12, 30, design="none", seed=5)
    flat = pd.DataFrame({"worker": "flat", "task": study.tasks.task, "rating": 3})
    once = pd.DataFrame({"worker": ["once"], "task": "t01", "rating": 1})
    before, after = (
        rp.fit_raters(pd.concat(rows), **options)
        for rows in ([study.ratings], [study.ratings, flat, once])
    )
    workers = after.workers.set_index("worker")
    assert workers.flag["flat"] == "constant"
    assert workers.reliability[["flat", "once"]].max() < 1.5 * workers.reliability.median()
    assert (after.tasks.score - before.tasks.score).abs().max() < 0.3


@pytest.mark.slow
@pytest.mark.parametrize("exact", [2, 5])
def test_workers_who_agree_exactly_keep_a_finite_reliability(exact):
    rng = np.random.default_rng(0)
    truth, (worker, task) = rng.normal(size=20), np.divmod(np.arange(100), 20)
    rating = truth[task] + (worker >= exact) * rng.normal(0, 0.5, 100)
    fit = rp.fit_raters(pd.DataFrame({"worker": worker, "task": task, "rating": rating}))
    assert np.abs(stats.zscore(fit.tasks.score) - stats.zscore(truth)).max() < 0.005
    # With no residual, a precision's mean is (k + n / 2) / (k * floor) at most, and k exceeds 1.
    assert 1000 < fit.workers.reliability.max() < 11 / (0.003 * rating.std()) ** 2


@pytest.mark.slow
def test_groups_that_share_no_task_are_reported():
    ratings = rp.simulate.panel(8, 12, design="none").ratings
    fit = rp.fit_raters(ratings[(ratings.worker < "w5") == (ratings.task < "t07")])
    assert "2 groups that share no task" in str(fit)
    assert list(fit.tasks.group) == [1] * 6 + [2] * 6
    assert fit.shift is None


@pytest.mark.slow
def test_one_order_and_one_saturation_point_give_no_shift_without_gold():
    study = rp.simulate.panel(20, design="forward", shift=0)
    late = study.ratings.position > 15
    ratings = study.ratings.assign(late=late, rating=study.ratings.rating + 0.6 * late)
    options = {"saturation": "late", "likelihood": "normal", "drift": False}
    fit = rp.fit_raters(ratings, **options)
    assert "cannot be told from the tasks" in str(fit)
    assert fit.shift[["shift", "lower", "upper"]].isna().all(axis=None)
    gold = dict(study.tasks[["task", "score"]][1::3].to_numpy())
    assert crowd(rp.fit_raters(ratings, gold=gold, **options))["shift"] == pytest.approx(
        0.6, abs=0.2
    )


@pytest.mark.slow
def test_no_shift_is_claimed_for_a_worker_who_never_saturates(fit):
    each = fit.shift[2:]
    assert (each.n_after == 0).any()
    assert list(each["shift"].isna()) == list(each.n_after == 0)


@pytest.mark.slow
def test_a_task_rated_twice_counts_twice():
    ratings = rp.simulate.panel(5, 8, design="none").ratings
    assert rp.fit_raters(pd.concat([ratings, ratings.query("task == 't1'")[:1]])).tasks.n[0] == 6


@pytest.mark.slow
def test_gold_anchors_a_crowd_that_rates_high_but_only_when_named():
    study = rp.simulate.panel(10, 30, design="none", scale="-10:10:0.02", noise=1)
    truth = study.tasks.set_index("task").score
    ratings = study.ratings.assign(
        rating=study.ratings.rating + 2, gold=study.ratings.task.map(truth[:6])
    )
    plain, anchored = (rp.fit_raters(ratings, gold=gold).tasks for gold in (None, "gold"))
    assert (plain.score - truth.to_numpy()).mean() == pytest.approx(2, abs=0.4)
    assert (anchored.score - truth.to_numpy())[6:].mean() == pytest.approx(0, abs=0.4)
    assert list(anchored.score[:6]) == list(truth[:6])


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda r: r.drop(columns="worker"), {}, "no worker column.*`worker=`"),
        (lambda r: r.assign(rating=3), {}, "ratings that differ"),
        (lambda r: r, {"scale": "1:4"}, "row .*not on the scale"),
        (lambda r: r, {"gold": {"t99": 3}}, "'t99' are not among"),
        (lambda r: r, {"gold": {"t01": 30}}, "outside the scale"),
        (lambda r: r, {"gold": "rating"}, "second gold score"),
        (lambda r: r, {"saturation": "seqence"}, "no column 'seqence'"),
        (lambda r: r, {"hyperpriors": {"shift": 1}}, "Unknown hyperprior.*top_shift_mean"),
        (lambda r: r.assign(order=r.order.mask(r.index == 3, "x")), {}, "row 4.*second order"),
        (lambda r: r, {"hyperpriors": {"noise": "<Gamma(4, <constant>)>"}}, "file cannot hold"),
        (lambda r: r, {"wroker": "w"}, "Unknown option"),
        (lambda r: r.drop(columns="position"), {"drift": True}, "order of presentation"),
        (lambda r: r.assign(position=r.position.where(r.index != 4)), {}, "row 5.*is no position"),
        (
            lambda r: r.assign(date=["01/02/2024", "02/01/2024"] * 550),
            {"time": "date"},
            "`time_format=`",
        ),
    ],
)
def test_errors_name_the_cause(change, options, message):
    with pytest.raises(rp.InputError, match=message):
        rp.fit_raters(change(STUDY.ratings), **options)


@pytest.mark.slow
def test_the_command_writes_every_table_for_each_part(cli, tmp_path):
    parts = {
        "stars": rp.simulate.panel(12, 10),
        "points": rp.simulate.panel(12, 10, scale="0:10", noise=1.2),
    }
    pd.concat(study.ratings.assign(kind=name) for name, study in parts.items()).to_csv(
        tmp_path / "in.csv", index=False
    )
    outcome = cli(
        "raters",
        tmp_path / "in.csv",
        "-o",
        tmp_path / "out",
        "--split",
        "kind",
        "--no-drift",
        "--checks",
    )
    assert "scale 0 to 10" in outcome.err
    assert "scale 1 to 5" in outcome.err
    assert outcome.status == 0
    assert len(list((tmp_path / "out").glob("*.csv"))) == 10
    written = pd.read_csv(tmp_path / "out" / "tasks.csv")
    pd.testing.assert_frame_equal(written, rp.load(tmp_path / "out" / "fit.nc").tasks)


@pytest.mark.slow
def test_power_grows_with_the_number_of_workers():
    table = rp.simulate.shift_power(0.4, [8, 64], studies=4)
    assert table.smooth_power[0] < 0.7 < 0.9 < table.smooth_power[1]
    assert 8 < table.workers_needed[1] < 64


@pytest.mark.slow
def test_the_scrambled_netflix_raters_are_the_least_reliable(data):
    workers = rp.fit_raters(data / "nflx_public_4outliers.csv").workers
    assert set(workers.nsmallest(4, "reliability").worker) == {"w27", "w28", "w29", "w30"}


@pytest.mark.slow
def test_the_p910_example(data):
    fit = rp.fit_raters(data / "p910_sample.csv", likelihood="normal")
    published = pd.read_csv(data / "p910_sample_expected.csv").set_index(["quantity", "id"]).value
    assert fit.tasks.set_index("task").score.corr(published["mos"]) > 0.99
    assert fit.workers.set_index("worker").bias.corr(published["bias"]) > 0.99


@pytest.mark.slow
def test_workers_who_share_a_single_task_form_no_order():
    ratings = rp.simulate.panel(6, 8).ratings
    brief = pd.DataFrame({"worker": list("xyz"), "task": "t1", "rating": 2, "position": 1})
    fit = rp.fit_raters(pd.concat([ratings.drop(columns="order"), brief]))
    assert set(fit.by_position().order) == {"order 1", "order 2", "mixed"}
