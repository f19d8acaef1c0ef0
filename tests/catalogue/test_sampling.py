from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

import rankprior as rp
from benchmarks.data import long_tailed
from rankprior.ranking import slates
from rankprior.ranking.draws import draw_utilities
from tests.helpers import SAMPLES, STAR_PRIOR, THERMOSES, VOTE_PRIOR, by_item, frame, python

FEW = rp.posterior(frame([[1, 6], [30, 70], [0, 0]]), VOTE_PRIOR)
BETAS = [stats.beta(9, 3), stats.beta(73, 32), stats.beta(3, 2)]
ratings = st.lists(st.tuples(st.integers(90, 110), st.integers(1, 5)), max_size=6)


def log_of(rows):
    return pd.DataFrame(rows, columns=["item", "rating"]).astype(int)


@pytest.fixture(scope="module", params=["votes", "stars", "two points", "updated"])
def large(request):
    counts = long_tailed(6000, 2 if request.param == "votes" else 5)
    if request.param == "votes":
        return rp.posterior(frame(counts), VOTE_PRIOR)
    reference = rp.load("reference_stars")
    one = reference.pseudo_counts[:1]
    points = np.concatenate([one, one / 20]) if request.param == "two points" else one
    prior = rp.Prior(reference.scale, points, reference.node_weights)
    posterior = rp.posterior(frame(counts), prior, utilities=[-3, 0, 1, 3, 4])
    if request.param == "updated":
        best = posterior.table().item[:3]
        return posterior.update(add=log_of([(item, 1) for item in best] * 20 + [(-1, 5)] * 30))
    return posterior


@pytest.mark.slow
def test_slates_match_brute_force_draws_in_distribution(large, monkeypatch):
    # Shallow thresholds make the slates cross both of them, and at times go on to the rest.
    monkeypatch.setattr(slates, "DEPTHS", (4, 16))
    rng, runs = np.random.default_rng(0), 1200
    table = large.table().set_index("item")
    lazy = np.array([large.thompson(12, seed=rng) for _ in range(runs)])
    draws = large.sample(runs, seed=1)[0]
    brute = draws["item"].to_numpy()[np.argsort(-draws.to_numpy())[:, :12]]
    for place in (0, 4, 11):
        for column in ("rank", "n"):
            both = [table[column][each[:, place]] for each in (lazy, brute)]
            assert stats.ks_2samp(*both, method="asymp").pvalue > 0.001
    often = pd.DataFrame(
        {
            "lazy": pd.Series(lazy.ravel()).value_counts(),
            "brute": pd.Series(brute.ravel()).value_counts(),
        }
    ).fillna(0)
    assert stats.chi2_contingency(often[often.sum(axis=1) >= 20]).pvalue > 0.001


def test_the_values_behind_a_slate_are_exact_order_statistics():
    posterior = rp.posterior(frame([[0, 0, 1, 1, 0]] * 5000), STAR_PRIOR)
    layer, rng = posterior.layers[0], np.random.default_rng(0)
    fifth = [layer.index.top(5, STAR_PRIOR, slates.NOTHING, rng)[1][-1] for _ in range(600)]
    brute = np.sort(draw_utilities(STAR_PRIOR, layer.rows, layer.utilities, 600, rng))[:, -5]
    assert stats.ks_2samp(fifth, brute).pvalue > 0.01


def test_paging_and_threads(large):
    for candidates in (None, list(range(0, 600, 3))):
        longest = large.thompson(7000, candidates, seed=7)
        assert len(set(longest)) == len(longest) == len(candidates or large.catalogue)
        with ThreadPoolExecutor(4) as pool:
            pages = list(
                pool.map(lambda k, own=candidates: large.thompson(k, own, seed=7), [1, 10, 20, 150])
            )
        assert pages == [longest[:k] for k in (1, 10, 20, 150)]


def test_unknown_candidates_get_the_prior_and_repeats_count_once():
    assert stats.kstest(FEW.draw(["new"] * 2000, seed=0), BETAS[2].cdf).pvalue > 0.01
    assert sorted(map(str, FEW.thompson(9, [1, "new", "1", "new", 0], seed=0))) == ["0", "1", "new"]
    assert FEW.thompson(3, []) == []


def test_probabilities_and_losses_match_numerical_integration():
    def over_unit(density):
        return integrate.quad(density, 0, 1)[0]

    assert FEW.prob_better(0, 1) == pytest.approx(
        over_unit(lambda x: BETAS[0].pdf(x) * BETAS[1].cdf(x)), abs=0.003
    )
    assert FEW.prob_better(0, 0) == 0.5
    best = [
        over_unit(
            lambda x, own=own: own.pdf(x) * np.prod([b.cdf(x) for b in BETAS if b is not own])
        )
        for own in BETAS
    ]
    assert list(by_item(FEW.ranks(top=1, draws=40_000)).p_top) == pytest.approx(best, abs=0.01)
    expected_best = over_unit(lambda x: 1 - np.prod([b.cdf(x) for b in BETAS]))
    losses = by_item(FEW.expected_loss(draws=40_000))
    assert list(losses.expected_loss) == pytest.approx(
        [expected_best - b.mean() for b in BETAS], abs=0.004
    )
    assert FEW.ranks().expected_rank.sum() == pytest.approx(6)


def test_samples_are_labelled_and_seeded(thermos_fit):
    posterior = rp.posterior(THERMOSES, thermos_fit)
    draws = posterior.sample(4000)
    assert draws.dims == ("chain", "draw", "item")
    assert draws.equals(posterior.sample(4000))
    table = posterior.table()
    assert draws.mean(["chain", "draw"]).sel(item=list(table.item)).to_numpy() == pytest.approx(
        table.score, abs=0.006
    )


def test_the_ratings_said_to_be_needed_are_about_enough():
    row = FEW.enough_ratings(0.02, [1]).squeeze()
    assert not row.enough
    grown = rp.posterior(frame([np.array([0.3, 0.7]) * (100 + row.more_needed)]), VOTE_PRIOR)
    assert grown.enough_ratings(0.02).half_width.item() == pytest.approx(0.02, rel=0.03)


@pytest.mark.slow
@given(st.lists(st.tuples(ratings, st.integers(0, 3)), max_size=4))
def test_updates_equal_a_rebuild(steps):
    rows = [(item, 1 + item % 5) for item in range(100)]
    posterior = first = rp.posterior(log_of(rows), STAR_PRIOR)
    for added, withdrawn in steps:
        gone, rows = rows[len(rows) - withdrawn :], rows[: len(rows) - withdrawn] + added
        posterior = posterior.update(add=log_of(added), remove=log_of(gone))
    rebuilt = rp.posterior(log_of(rows), STAR_PRIOR)
    table = posterior.table().query("n > 0").drop(columns="rank").reset_index(drop=True)
    pd.testing.assert_frame_equal(table, rebuilt.table().drop(columns="rank"))
    assert list(posterior.draw(range(88, 112), seed=0)) == list(
        rebuilt.draw(range(88, 112), seed=0)
    )
    assert first.catalogue.counts.sum() == 100


def test_a_small_update_shares_its_base_and_matches_ids_by_their_text(write):
    posterior = rp.posterior(
        write(frame([[1, 1]] * 500).assign(title="t").to_csv(index=False)), VOTE_PRIOR
    )
    changed = posterior.update(add=pd.DataFrame({"item": [7, 9000], "vote": "up"}))
    assert changed.layers[0] is posterior.layers[0]
    assert by_item(changed.table()).loc[["7", "9000"], ["n", "title"]].fillna(
        ""
    ).to_numpy().tolist() == [[3, "t"], [1, ""]]


def test_a_rating_that_is_not_there_cannot_be_withdrawn():
    with pytest.raises(rp.InputError, match="Item '2' has 0 ratings of 1"):
        FEW.update(remove=log_of([(2, 1)]))


def test_a_saved_posterior_serves_without_pymc(thermos_fit, tmp_path, cli):
    posterior = rp.posterior(THERMOSES, thermos_fit, [0, 0, 1, 2, 5]).update(add=log_of([(21, 5)]))
    path = tmp_path / "posterior.parquet"
    posterior.save(path)
    pd.testing.assert_frame_equal(rp.load(path).table(), posterior.table())
    done = python(
        "import sys, rankprior as rp\nprint(rp.load(sys.argv[1]).thompson(5, seed=3))\n"
        "assert not {'pymc', 'pytensor', 'arviz'} & set(sys.modules)",
        path,
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.strip() == str(posterior.thompson(5, seed=3))
    assert list(cli("slate", path, "-k", 5, "--seed", 3).table.item) == posterior.thompson(
        5, seed=3
    )
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(rp.InputError, match="cut short"):
        rp.load(path)


def test_version_1_opens():
    assert by_item(
        rp.load(SAMPLES / "posterior-v1.parquet").table()
    ).score.tolist() == pytest.approx([b.mean() for b in BETAS])


def test_too_many_draws_are_refused_at_once():
    with pytest.raises(rp.InputError, match="limit"):
        FEW.sample(10**12)


@pytest.mark.parametrize("prior", ["reference_votes", "reference_stars"])
def test_draws_in_blocks_are_independent_and_ignore_the_number_of_threads(prior, monkeypatch):
    levels = len(rp.load(prior).scale)
    posterior = rp.posterior(frame(np.ones((400, levels))), rp.load(prior).with_strength(3))
    draws = posterior.sample(2000).to_numpy()[0]
    monkeypatch.setattr("os.cpu_count", lambda: 1)
    assert np.array_equal(draws, posterior.sample(2000)[0])
    assert np.abs(np.corrcoef(draws.T) - np.eye(400)).max() < 6 / np.sqrt(2000)
