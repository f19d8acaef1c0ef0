import numpy as np
import pandas as pd
import pytest
from scipy import stats

import rankprior as rp
from benchmarks.data import as_means
from benchmarks.marketplaces import nested
from rankprior.ranking.criteria import CLASSIC
from tests.helpers import STAR_PRIOR, THERMOSES, VOTE_PRIOR, frame


def timed_log(seed=0):
    rng = np.random.default_rng(seed)
    item = rng.zipf(1.3, 4000) % 300
    up = rng.random(4000) < rng.beta(3, 2, 300)[item]
    return pd.DataFrame(
        {"item": item, "vote": up * 1, "time": 1e9 + 3600 * np.arange(4000), "trust": 1.0}
    )


LOG = timed_log()


@pytest.fixture(scope="module")
def table():
    return rp.evaluate(
        LOG, {"own": VOTE_PRIOR, "function": rp.scores.mean, "tuned": "bayesian_average:5"}, top=20
    )


def test_the_measures_match_a_plain_calculation(table):
    seen, held = LOG[:2800].groupby("item").vote, LOG[2800:].groupby("item").vote.mean()
    up, n = (each.reindex(held.index, fill_value=0) for each in (seen.sum(), seen.size()))
    laplace, own = (up + 1) / (n + 2), (up + 3) / (n + 5)
    rows = table.set_index("method")
    assert rows.mse["own"] == pytest.approx(((own - held) ** 2).mean())
    assert rows.log_loss["laplace"] == pytest.approx(
        -(held * np.log(laplace) + (1 - held) * np.log(1 - laplace)).mean()
    )
    assert rows.spearman["own"] == pytest.approx(stats.spearmanr(own.round(12), held).statistic)
    best = pd.DataFrame({"own": own.round(12), "n": n}).sort_values(
        ["own", "n"], ascending=False, kind="stable"
    )
    assert rows.top_k["own"] == pytest.approx(held[best.index[:20]].mean())
    assert rows.top_k_promised["own"] == pytest.approx(best.own[:20].mean())
    ours = rows.loc[rows.mse[["fitted", "own"]].idxmin()]
    assert (
        f"top 20 promised {ours.top_k_promised:.3g} and got {ours.top_k:.3g}."
        in table.attrs["verdict"]
    )
    assert rows.mse_n_0["laplace"] == pytest.approx(((0.5 - held[n == 0]) ** 2).mean())
    fitted = rp.fit_prior(LOG[:2800]).prior
    gaps = (laplace - held) ** 2 - (
        (up + fitted.strength * fitted.mean) / (n + fitted.strength) - held
    ) ** 2
    assert rows.mse_se["laplace"] == pytest.approx(gaps.sem(), rel=0.05)


def test_every_score_is_there_and_only_predictions_get_an_error(table):
    rows = table.set_index("method")
    assert set(CLASSIC) - set(rows.index) == {"wilson_stars"}
    assert rows.spearman.notna().all()
    assert (
        rows.loc[["wilson", "difference"], ["mse", "log_loss", "top_k_promised"]]
        .isna()
        .all(axis=None)
    )
    assert rows.mse["function"] == pytest.approx(rows.mse["raw_mean"])
    assert rows.mse["fitted"] < rows.mse["raw_mean"]
    assert table.attrs["verdict"].startswith("On the latest 30% of ratings")


@pytest.mark.slow
def test_nothing_leaks_from_the_held_out_ratings():
    shown = []

    def spy(counts, levels):
        shown.append(counts)
        return counts[:, 1]

    flipped = LOG.assign(vote=np.where(LOG.index >= 2800, 0, LOG.vote))
    losses = [
        rp.evaluate(each, {"spy": spy}).set_index("method").log_loss["fitted"]
        for each in (LOG, flipped)
    ]
    assert np.array_equal(*shown)
    assert losses[1] > losses[0] + 0.2


def test_decay_wins_when_items_change():
    changed = LOG.assign(vote=np.where(LOG.index < 1800, 1 - LOG.vote, LOG.vote))
    rows = rp.evaluate(changed, half_life="10d").set_index("method")
    assert rows.mse["fitted"] < rows.mse["fitted_plain"] - 2 * rows.mse_se["fitted_plain"]


def test_unit_weights_change_nothing_in_a_random_split():
    rows = rp.evaluate(LOG.drop(columns="time"), weight="trust").set_index("method")
    assert rows.mse["fitted"] == pytest.approx(rows.mse["fitted_plain"])


@pytest.mark.slow
def test_the_command_on_a_table_of_counts(cli):
    outcome = cli(
        "evaluate", THERMOSES, "--prior", "reference_stars", "--methods", "bayesian_average:25"
    )
    assert {"fitted", "fitted_dirichlet", "reference_stars", "bayesian_average:25"} <= set(
        outcome.table.method
    )
    assert "On a random" in outcome.err


def test_means_and_counts_cannot_be_split():
    with pytest.raises(rp.InputError, match="cannot be split"):
        rp.evaluate(pd.DataFrame({"mean": [4.0, 3.5], "count": 10}), scale="1:5")


def test_comparison_with_amazons_order(cli, tmp_path):
    ranking = rp.rank(THERMOSES, STAR_PRIOR, by="bayesian_average:235")
    found = rp.compare_order(ranking, range(1, 21), top=4)
    assert found.spearman == pytest.approx(
        stats.spearmanr(ranking.item.astype(int), range(20)).statistic
    )
    assert found.top_overlap == 1
    ranking.to_csv(tmp_path / "ranking.csv", index=False)
    assert cli("compare-order", tmp_path / "ranking.csv", THERMOSES).table.kendall[
        0
    ] == pytest.approx(found.kendall)


def test_predictive_checks_pass_the_true_prior_and_fail_a_wrong_one():
    catalogue = rp.simulate.catalogue(STAR_PRIOR, 600)
    right, wrong = (
        rp.predictive_check(catalogue, prior)
        for prior in (STAR_PRIOR, STAR_PRIOR.with_strength(200))
    )
    assert right.p_value.between(0.004, 0.996).all()
    assert wrong.set_index("statistic").p_value["sd of item means, over 10 ratings"] == 0
    vague = rp.predictive_check(catalogue, draw_from="prior", draws=50)
    assert (vague.upper - vague.lower)[0] > 10 * (right.upper - right.lower)[0]


def test_sensitivity_matches_ranking_under_a_stronger_prior():
    row = rp.sensitivity(THERMOSES, STAR_PRIOR, strengths=[30], top=5).iloc[0]
    before, after = (
        list(rp.rank(THERMOSES, STAR_PRIOR.with_strength(n)).item[:5]) for n in (8, 240)
    )
    assert row.enter == ", ".join(item for item in after if item not in before) != ""


def test_a_simulated_catalogue_gives_its_prior_back():
    prior = rp.fit_prior(rp.simulate.catalogue(VOTE_PRIOR, 5000)).prior
    assert (prior.mean, prior.strength) == (
        pytest.approx(0.6, abs=0.015),
        pytest.approx(5, rel=0.1),
    )


def test_thompson_finds_a_newcomer_that_wilson_buries():
    table = (
        rp.simulate.marketplace(VOTE_PRIOR, ["wilson", "thompson"], n_items=60, runs=6)
        .groupby("policy")
        .mean()
    )
    assert table.found["thompson"] > table.found["wilson"] == 0
    assert 0 < table.regret["thompson"] < table.regret["wilson"]


def test_rank_history_ends_at_todays_percentile():
    history = rp.simulate.rank_history(LOG, [3], {"own": VOTE_PRIOR}, points=4)
    today = rp.rank(LOG, VOTE_PRIOR).set_index("item")
    assert history.n.tolist() == [(LOG.item[:size] == 3).sum() for size in (1000, 2000, 3000, 4000)]
    assert history.percentile.iloc[-1] == pytest.approx(
        100 * today.score.round(12).rank(pct=True)[3]
    )
    assert rp.simulate.rank_history(
        frame([[50, 50], [9, 1]]), [0], ["wilson"]
    ).n.is_monotonic_increasing


def test_the_error_of_a_crowd_follows_theory():
    table = rp.simulate.crowd_error(trials=4000)
    assert list(table.error) == pytest.approx(list(table.theory), rel=4 * np.sqrt(2 / 4000))


@pytest.mark.parametrize(
    "command",
    [
        "catalogue --n-items 5",
        "marketplace --runs 2 --steps 8",
        "crowd-error",
        "panel --careless 2",
        "crowd --people 2",
    ],
)
def test_simulation_commands_repeat_exactly(cli, command):
    first, again = (cli("simulate", *command.split()) for _ in range(2))
    assert first.out == again.out
    assert len(first.table) >= 4


def test_an_outside_order_may_be_a_column_of_ranks(write):
    outside = write("Best sellers\nRank;Code\n3;a\n2;b\n1;c")
    assert rp.compare_order(["c", "b", "a"], outside, item="code").spearman == pytest.approx(1)
    with pytest.raises(rp.InputError, match=r"share 0 ids.*`item=`"):
        rp.compare_order(["x", "y"], outside)
    with pytest.raises(rp.InputError, match="give different orders"):
        rp.compare_order(["a", "b"], pd.DataFrame({"item": ["b", "a"], "rank": [2, 1]}))


def test_a_check_draws_from_the_hyperpriors_of_a_saved_fit(tmp_path):
    votes, path = rp.simulate.catalogue(VOTE_PRIOR, 100), tmp_path / "prior.json"
    rp.fit_prior(votes, hyperpriors={"shares": [0.9, 0.1]}).save(path)
    check = rp.predictive_check(votes, path, draw_from="prior", draws=30)
    assert check.predicted[0] == pytest.approx(0.1, abs=0.03)
    with pytest.raises(rp.InputError, match="no hyperpriors"):
        rp.predictive_check(votes, VOTE_PRIOR, draw_from="prior")


def test_no_damped_mean_beats_the_tuned_one(table):
    seen, held = LOG[:2800].groupby("item").vote, LOG[2800:].groupby("item").vote.mean()
    up, n = (each.reindex(held.index, fill_value=0) for each in (seen.sum(), seen.size()))
    least = min(
        (((up + weight * centre) / (n + weight) - held) ** 2).mean()
        for weight in np.geomspace(0.5, 50, 30)
        for centre in np.linspace(0.4, 0.8, 21)
    )
    assert 0.999 * least < table.set_index("method").mse["damped_mean_tuned"] <= least


@pytest.fixture(scope="module")
def shop():
    return nested(1500, np.random.default_rng(0), categories=6, stars=True)[0].drop(columns="truth")


@pytest.mark.slow
def test_the_verdict_sets_our_best_against_their_formulas(shop):
    methods = {"by brand": {"group": "category/brand"}, "mine": rp.scores.mean, "bound": "wilson"}
    table = rp.evaluate(shop, methods)
    verdict, mse = table.attrs["verdict"], table.set_index("method").mse
    assert f"best row is by brand, with a squared error of {mse['by brand']:.4g}." in verdict
    assert f"beats the best tuned damped mean, at {mse['damped_mean_tuned']:.4g}" in verdict
    assert f"beats your mine, at {mse['mine']:.4g}" in verdict
    assert "beats your bound in rank correlation" in verdict
    assert "loses" not in verdict


@pytest.mark.slow
@pytest.mark.parametrize("means_only", [False, True])
def test_whole_items_can_be_held_out(shop, means_only):
    whole, shown = rp.read_ratings(shop), []
    if means_only:
        shop = as_means(whole.counts, whole.scale).join(whole.attributes)

    def watch(counts, levels):
        shown.append(counts.sum(axis=1))
        return np.zeros(len(counts))

    options = {"group": "category/brand", "scale": "1:5", "holdout_by": "item"}
    table = rp.evaluate(shop, {"watch": watch}, **options)
    rows, n = table.set_index("method"), whole.counts.sum(axis=1)
    hidden = ~np.isclose(shown[0], n)
    assert (hidden.sum(), shown[0][hidden].max()) == (round(0.3 * np.sum(n > 0)), 0)
    truth = rp.scores.mean(whole.counts, whole.scale.values)[hidden]
    assert rows.mse["damped_mean_tuned"] == pytest.approx(truth.var())
    assert rows.mse["fitted"] < 0.8 * truth.var() < rows.mse["fitted_plain"]
    assert rows.log_loss.isna().all() == means_only
    assert table.attrs["verdict"].startswith(f"On {hidden.sum()} items held out whole")


@pytest.mark.parametrize("change", [0, 1])
def test_intervals_hold_on_later_ratings_only_if_items_stay_still(change):
    rng, prior = np.random.default_rng(0), rp.Prior.from_counts({"up": 6, "down": 3})
    before, sizes = rng.beta(6, 3, 1200), np.repeat([[10, 25], [140, 35]], 600, axis=0)
    after = np.where(rng.random(1200) < 0.5 * change, rng.beta(6, 3, 1200), before)
    items = [np.arange(1200).repeat(each) for each in sizes.T]
    log = pd.DataFrame({"item": np.concatenate(items)})
    log["vote"] = 1 * (rng.random(len(log)) < np.r_[before[items[0]], after[items[1]]])
    table = rp.evaluate(log.assign(time=1e9 + log.index), {"true": prior}, holdout=60 / 210)
    rows = table.set_index("method")
    few, many = rows.loc["true", ["coverage_n_5_19", "coverage_n_100_up"]]
    if change:
        assert many + 0.05 < few < 0.85
    else:
        assert (few, many) == pytest.approx((0.9, 0.9), abs=3 * np.sqrt(0.09 / 600))
    assert rows.coverage["true"] == pytest.approx((few + many) / 2)
    assert rows.coverage[["raw_mean", "damped_mean_tuned"]].isna().all()
    best = rows.mse[["true", "fitted"]].idxmin()
    assert f"of 1,200, or {rows.coverage[best]:.0%}." in table.attrs["verdict"]
