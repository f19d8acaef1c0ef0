"""Conditions, blocks, covariates, contrasts and criteria."""

import inspect

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import rankprior as rp
from rankprior.raters import contrasts
from tests.raters.conftest import SYSTEMS, experiment

OPTIONS = {"task": "doc", "condition": "system", "covariates": "friend"}


@pytest.fixture(scope="module")
def compared():
    return rp.fit_raters(experiment(), **OPTIONS)


@pytest.mark.slow
def test_a_contrast_is_the_paired_t_interval(compared):
    ratings = experiment()
    ratings["rating"] -= compared.effects.effect[0] * ratings.friend
    by_doc = ratings.pivot_table("rating", "doc", "system")
    (row,) = compared.contrasts(["b", "c"]).itertuples()
    lower, upper = stats.ttest_rel(by_doc.c, by_doc.b).confidence_interval(0.9)
    assert (row.a, row.b) == ("c", "b")
    # The model pools the variance over all systems, and the test has only these two.
    assert [row.lower, row.upper] == pytest.approx([lower, upper], abs=0.15 * (upper - lower))
    z = row.difference / (row.upper - row.lower) * 2 * 1.645
    assert row.prob_better == pytest.approx(stats.norm.cdf(z), abs=0.03)


@pytest.mark.slow
def test_the_tables_of_an_experiment(compared, tmp_path):
    conditions, (effect,) = compared.conditions, compared.effects.itertuples()
    assert list(conditions.condition) == list(SYSTEMS)
    assert list(conditions.score) == pytest.approx(list(conditions.raw_mean), abs=0.08)
    assert list(conditions.loc[0, "rank":"rank_upper"]) == [3, 3, 3]
    assert (effect.covariate, effect.lower < 0.7 < effect.upper) == ("friend", True)
    assert list(compared.tasks.loc[0, ["task", "condition", "block"]]) == ["0 | a", "a", 0]
    against = compared.contrasts(against="a")
    assert (list(against.b), list(against.prob_better)) == (["a", "a"], [1, 1])
    scores = compared.tasks.set_index("task").score
    pairs = compared.contrasts(of="tasks")
    assert len(pairs) == 60 * 59 / 2
    expected = scores[pairs.a].to_numpy() - scores[pairs.b].to_numpy()
    assert pairs.difference.to_numpy() == pytest.approx(expected, abs=1e-4)

    compared.save(tmp_path / "fit.nc")
    loaded = rp.load(tmp_path / "fit.nc")
    assert (str(loaded), loaded.idata.equals(compared.idata)) == (str(compared), True)
    pd.testing.assert_frame_equal(loaded.contrasts(), compared.contrasts())
    rp.report(loaded, tmp_path / "report.html")
    assert "Worst rank" in (tmp_path / "report.html").read_text()
    again = rp.fit_raters(experiment(), model=loaded.model, **OPTIONS)
    assert again.diagnostics.method == "gibbs"


@pytest.mark.slow
def test_contrasts_hold_the_truth_over_simulated_experiments():
    held = []
    for seed in range(20):
        pairs = rp.fit_raters(experiment(seed, docs=10), **OPTIONS).contrasts()
        truth = pairs.a.map(SYSTEMS) - pairs.b.map(SYSTEMS)
        held.append(truth.between(pairs.lower, pairs.upper).mean())
    assert np.mean(held) == pytest.approx(0.9, abs=3 * np.sqrt(0.09 / 40))


@pytest.mark.slow
def test_a_system_that_met_only_easy_documents_gets_no_credit_for_them():
    ratings = experiment(docs=60)
    ease = ratings.groupby("doc").rating.transform("mean")
    ratings = ratings[(ratings.system != "a") | (ease > ease.quantile(0.7))]
    found = rp.fit_raters(ratings, **OPTIONS).conditions.set_index("condition").diff().loc["b"]
    assert found.raw_mean < 0.5
    assert found.score == pytest.approx(SYSTEMS["b"] - SYSTEMS["a"], abs=0.3)


@pytest.mark.slow
def test_the_worst_summariser_is_not_pulled_towards_the_others(data):
    ratings = pd.read_csv(data / "dialsumm_experts.csv").query("criterion == 'consistency'")
    conditions = rp.fit_raters(ratings, condition="system", block="doc").conditions
    assert (conditions.score - conditions.raw_mean).abs().max() < 0.1
    assert list(conditions.set_index("condition").loc["E", "rank":"rank_upper"]) == [14] * 3


@pytest.mark.slow
def test_contrasts_that_cannot_be_made(compared, fit, monkeypatch):
    monkeypatch.setattr(contrasts, "MOST_PAIRS", 100)
    for call, message in [
        (lambda: compared.contrasts(["a", "z"]), "no 'z' among 'a', 'b', 'c'"),
        (lambda: compared.contrasts("a"), "two different"),
        (lambda: compared.contrasts(of="tasks"), "1,770 pairs; the limit is 100"),
        (lambda: fit.contrasts(of="conditions"), "`condition=`"),
    ]:
        with pytest.raises(rp.InputError, match=message):
            call()


@pytest.mark.parametrize(
    "spell",
    [
        lambda friend: friend.astype(int),
        lambda friend: friend.map({True: "Yes", False: " no"}),
        lambda friend: friend.map({True: "TRUE", False: "FALSE"}),
        lambda friend: friend.map({True: "pal", False: "other"}),
    ],
)
def test_a_covariate_however_it_is_spelt(spell):
    ratings = experiment(docs=4)
    model = rp.rater_model(ratings.assign(friend=spell(ratings.friend)), **OPTIONS)
    (column,) = (data for data in model.data_vars if data.name.endswith("_value"))
    assert column.get_value() == pytest.approx(ratings.friend - ratings.friend.mean())


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {"condition": None}, r"(?s)'system' holds 'a', 'b', 'c'.*condition=\"system\""),
        ({"criterion": lambda r: r.index % 2}, {}, "'criterion' holds several criteria"),
        ({"system": "a", "doc": lambda r: r.index // 4}, {}, "holds one condition"),
        ({"kind": lambda r: r.index % 2}, {"block": "kind"}, "row 2.*second block"),
        ({"aspect": lambda r: r.index == 1}, {}, "differ where 'aspect' is 'True'"),
        ({"friend": True}, {}, "never varies"),
        ({"friend": lambda r: (r.friend * 1).mask(r.index == 2)}, {}, "row 3.*no value"),
        ({"friend": lambda r: r.doc.astype(str).mask(r.index == 2, "x")}, {}, "row 3.*not a num"),
        ({"friend": lambda r: "x" + r.index.astype(str)}, {}, "47 effects; the limit is 20"),
        ({}, {"covariates": "rating"}, "holds the ratings"),
    ],
)
def test_errors_name_the_cause(change, options, message):
    with pytest.raises(rp.InputError, match=message):
        rp.rater_model(experiment(docs=4).assign(**change), **OPTIONS | options)


def test_repeats_on_other_occasions_are_pooled_and_nested_criteria_get_a_note(caplog):
    ratings = experiment(docs=4).rename(columns={"system": "session", "doc": "task"})
    ratings["seconds"] = ratings.index % 13
    assert (len(rp.rater_model(ratings).coords["task"]), caplog.text) == (4, "")
    rp.rater_model(ratings.assign(dimension=ratings.task % 2))
    assert "'dimension' holds '0', '1', whose tasks are fitted together" in caplog.text


@pytest.mark.slow
def test_criteria_are_fitted_apart_and_the_split_fit_does_all_that_one_does(cli, tmp_path):
    parts = {name: experiment(seed, docs=6) for seed, name in enumerate(["fluency", "truth"])}
    both = pd.concat(part.assign(Criterion=name) for name, part in parts.items())
    both.to_csv(tmp_path / "in.csv", index=False)
    flags = [f"--{name}={value}" for name, value in OPTIONS.items()]
    assert (
        "so each is fitted apart" in cli("raters", tmp_path / "in.csv", "-o", tmp_path, *flags).err
    )
    fit = rp.load(tmp_path / "fit.nc")
    for name in ("conditions", "effects", "contrasts", "agreement"):
        assert list(pd.read_csv(tmp_path / f"{name}.csv").Criterion.unique()) == list(parts)
    one = fit.parts["truth"]
    public = {name for name, _ in inspect.getmembers(one) if not name.startswith("_")}
    assert public - set(dir(fit)) == {"design", "sampling", "screened"}
    stacked = fit.summary(0.5).query("Criterion == 'truth'").drop(columns="Criterion")
    pd.testing.assert_frame_equal(stacked.reset_index(drop=True), one.summary(0.5))
    with pytest.raises(rp.InputError, match="no shift to check"):
        fit.placebo()
