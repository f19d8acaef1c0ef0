import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import integrate, special, stats

import rankprior as rp
from benchmarks.data import tilted
from tests.helpers import STAR_PRIOR, THERMOSES, VOTE_PRIOR, by_item, frame

star_counts = st.lists(st.integers(0, 500), min_size=5, max_size=5)
ROWS = [
    [0] * 5,
    [0, 0, 0, 0, 1],
    [1, 0, 0, 0, 1],
    [0, 0, 50, 0, 0],
    [0, 0, 0, 0, 90],
    [9, 2, 4, 30, 70],
]


def brute_force(prior, row, size, rng):
    """Draw from the posterior with nothing but SciPy's and NumPy's distributions."""
    draws = []
    for point in prior.pseudo_counts:
        evidence = [
            stats.dirichlet_multinomial.logpmf(row, a, sum(row)) if sum(row) else 0 for a in point
        ]
        weights = special.softmax(np.log(prior.node_weights) + evidence)
        sizes = rng.multinomial(size // len(prior.pseudo_counts), weights)
        draws += [rng.dirichlet(a + row, n) for a, n in zip(point, sizes, strict=True)]
    return np.concatenate(draws)


def test_a_beta_posterior_is_exact():
    up, down = np.array([0, 1, 0, 600, 3e9]), np.array([0, 0, 5, 400, 1e9])
    table = by_item(rp.rank(frame(np.c_[down, up]), VOTE_PRIOR, interval=0.8))
    exact = stats.beta(up + 3, down + 2)
    for column, expected in {
        "score": exact.mean(),
        "lower": exact.ppf(0.1),
        "upper": exact.ppf(0.9),
    }.items():
        assert list(table[column]) == pytest.approx(expected, rel=1e-10)
    assert list(table.prior_share) == pytest.approx(5 / (5 + up + down))


@pytest.fixture(scope="module")
def textbook_prior():
    return rp.fit_prior(THERMOSES, family="dirichlet").prior


@pytest.mark.slow
@pytest.mark.parametrize("utilities", [[1, 2, 3, 4, 5], [-10, 0, 0, 1, 3]])
@pytest.mark.parametrize("kind", ["fitted", "by hand", "weak"])
def test_textbook_intervals_match_monte_carlo(textbook_prior, kind, utilities):
    priors = {
        "fitted": textbook_prior,
        "by hand": STAR_PRIOR,
        "weak": STAR_PRIOR.with_strength(0.5),
    }
    table = by_item(rp.rank(frame(ROWS), priors[kind], utilities=utilities))
    for row, result in zip(ROWS, table.itertuples(), strict=True):
        draws = brute_force(priors[kind], row, 240_000, np.random.default_rng(0)) @ utilities
        assert result.score == pytest.approx(
            draws.mean(), abs=4 * draws.std() / np.sqrt(len(draws))
        )
        bounds = np.quantile(draws, [0.05, 0.95])
        assert [result.lower, result.upper] == pytest.approx(bounds, abs=0.04 * np.ptp(bounds))


def mixture(shares, concentration, spread):
    """Build the manual's model by hand, on the grid that a fit uses."""
    quality = np.linspace(-5, 5, 41)
    weights = stats.norm.pdf(quality) * np.r_[0.5, [1] * 39, 0.5]
    counts = concentration * tilted(shares, spread * quality)
    return rp.Prior(STAR_PRIOR.scale, [counts], weights / weights.sum())


@pytest.mark.parametrize(("concentration", "spread"), [(20, 1.0), (130, 0.5), (3000, 0.2)])
def test_mixture_scores_match_numerical_integration(concentration, spread):
    shares, worth = [0.03, 0.07, 0.2, 0.35, 0.35], np.array([-10, 0, 0, 1, 3])
    rows = np.array([*ROWS, [30, 0, 0, 0, 30], [400, 0, 0, 0, 0], [900, 800, 700, 0, 0]])
    quality = np.linspace(-60, 60, 60_001)
    centres = tilted(shares, spread * quality)
    table = by_item(rp.rank(frame(rows), mixture(shares, concentration, spread), utilities=worth))
    for row, score in zip(rows, table.score, strict=True):
        total = concentration + row.sum()
        logs = np.log(centres) @ row * (concentration + 1) / total - quality**2 / 2
        density = np.exp(logs - logs.max())
        usual = integrate.simpson(density * (centres @ worth)) / integrate.simpson(density)
        assert score == pytest.approx((concentration * usual + row @ worth) / total, abs=0.002)


@pytest.mark.parametrize("utilities", [[1, 2, 3, 4, 5], [-10, 0, 0, 1, 3], [0, 0, 0, 0, 1]])
def test_count_and_sum_lose_little_against_the_whole_posterior(utilities):
    prior, rng = mixture([0.05, 0.1, 0.2, 0.35, 0.3], 60, 0.8), np.random.default_rng(0)
    truth = brute_force(prior, [0] * 5, 20_000, rng)
    rows = rng.multinomial(np.exp(rng.uniform(0, 6, len(truth))).astype(int), truth)
    table, truth = by_item(rp.rank(frame(rows), prior, utilities=utilities)), truth @ utilities
    alphas = prior.pseudo_counts[0] + rows[:, None]
    weights = special.softmax(
        (special.gammaln(alphas) - special.gammaln(prior.pseudo_counts[0])).sum(axis=-1)
        + np.log(prior.node_weights),
        axis=1,
    )
    exact = (weights * (alphas @ utilities) / alphas.sum(axis=-1)).sum(axis=1)
    assert np.mean((table.score - truth) ** 2) < 1.02 * np.mean((exact - truth) ** 2)
    held = (table.lower < truth) & (truth < table.upper)
    assert list(held.groupby(pd.qcut(table.n, 3)).mean()) == pytest.approx([0.9] * 3, abs=0.03)


@given(st.data(), st.integers(1, 3), st.sampled_from([1, 2, 3, 41]), st.sampled_from([2, 5]))
def test_any_array_is_refused_or_scored_exactly(data, points, nodes, levels):
    counts = data.draw(arrays(float, (points, nodes, levels), elements=st.floats(1e-3, 1e4)))
    scale, rows = (VOTE_PRIOR if levels == 2 else STAR_PRIOR).scale, np.array(ROWS)[:, -levels:]
    if nodes > 1:
        with pytest.raises(rp.InputError, match="Give one node"):
            rp.Prior(scale, counts, np.full(nodes, 1 / nodes))
        return
    exact = ((counts + rows) @ scale.values / (counts + rows).sum(axis=-1)).mean(axis=0)
    scores = by_item(rp.rank(frame(rows), rp.Prior(scale, counts, [1]))).score
    assert list(scores) == pytest.approx(exact)


def test_arrays_that_cannot_be_scored_are_refused(thermos_fit):
    prior = thermos_fit.prior
    assert rp.Prior(prior.scale, prior.pseudo_counts, prior.node_weights) == prior
    for at in (np.s_[0, 3], np.s_[0, 3, 0]):
        changed = np.array(prior.pseudo_counts)
        changed[at] *= 1.01
        with pytest.raises(rp.InputError, match="cannot be scored"):
            rp.Prior(prior.scale, changed, prior.node_weights)
    for counts, weights, message in [
        ([[[1, 1], [10, 90]]], [0.5, 0.5], "cannot be scored"),
        ([[[1, 1], [10]]], [0.5, 0.5], "arrays of numbers"),
        ([[[1, 1]]], 1, "per draw, node and level"),
        ([[[1e308, 1e308]]], [1], "largest pseudo-count"),
        ([[[1e-320, 1e-320]]], [1], "largest pseudo-count"),
    ]:
        with pytest.raises(rp.InputError, match=message):
            rp.Prior(VOTE_PRIOR.scale, counts, weights)


@pytest.mark.slow
def test_draws_follow_the_posterior():
    prior = rp.fit_prior(THERMOSES, family="dirichlet").prior
    posterior = rp.posterior(frame(ROWS), prior)
    draws = [posterior.draw([5], seed=seed)[0] for seed in range(1500)]
    expected = brute_force(prior, ROWS[5], 48_000, np.random.default_rng(0))
    assert stats.ks_2samp(draws, expected @ np.arange(1, 6)).pvalue > 0.01


def test_a_very_small_prior_draws_without_nan():
    posterior = rp.posterior(
        frame([[0] * 5] * 4000), rp.Prior.from_counts(dict.fromkeys(range(1, 6), 1e-3))
    )
    draws = posterior.draw(seed=0)
    assert np.bincount(draws.round().astype(int))[1:] == pytest.approx([800] * 5, abs=100)
    assert posterior.table().iloc[0][["lower", "upper"]].tolist() == pytest.approx([1, 5])


def test_ids_are_found_as_numbers_or_text(write):
    posterior = rp.posterior(write("item,up,down\n10,9000,0\n010,0,9000\n"), VOTE_PRIOR)
    assert posterior.draw([10, "10", "010"], seed=0) == pytest.approx([1, 1, 0], abs=0.01)


@given(row=star_counts, steps=st.lists(st.floats(0.01, 10), min_size=5, max_size=5))
def test_a_top_rating_raises_a_score_and_a_bottom_one_lowers_it(row, steps, thermos_fit):
    rows = np.array(row) + np.array([[1, 0, 0, 0, 0], [0] * 5, [0, 0, 0, 0, 1]])
    assert list(rp.rank(frame(rows), thermos_fit, utilities=np.cumsum(steps)).item) == [2, 1, 0]


@given(st.integers(0, 1000), st.integers(0, 1000))
def test_each_further_vote_moves_a_beta_score_less(up, down):
    for step in ([0, 1], [1, 0]):
        rows = np.array([down, up]) + np.outer(range(3), step)
        moves = np.abs(np.diff(by_item(rp.rank(frame(rows), VOTE_PRIOR)).score))
        assert moves[0] > moves[1] > 0


@given(st.lists(st.tuples(st.integers(0, 6), st.integers(0, 6)), min_size=1, max_size=12))
def test_utilities_cannot_reorder_two_levels(rows):
    plain = rp.rank(frame(rows), VOTE_PRIOR)
    weighted = rp.rank(frame(rows), VOTE_PRIOR, utilities={"down": -7, "up": 2})
    assert list(plain.item) == list(weighted.item)


@pytest.mark.slow
@given(
    rows=st.lists(
        st.lists(st.integers(0, 2), min_size=5, max_size=5).filter(any), min_size=1, max_size=9
    ),
    seed=st.integers(0, 99),
)
def test_row_order_and_shape_change_nothing(rows, seed, thermos_fit):
    table = frame(rows)
    log = pd.DataFrame(
        [(item, level + 1) for item, row in enumerate(rows) for level in np.repeat(range(5), row)],
        columns=["item", "rating"],
    )
    for source in (table, log):
        shuffled = rp.rank(source.sample(frac=1, random_state=seed), thermos_fit)
        pd.testing.assert_frame_equal(shuffled, rp.rank(table, thermos_fit), check_exact=True)


def test_ties_go_to_more_ratings_then_to_the_id():
    table = pd.DataFrame({"item": list("dcba"), "up": [3, 0, 0, 0], "down": [2, 0, 0, 0]})
    assert list(rp.rank(table, VOTE_PRIOR).item) == list("dabc")


def test_cautious_orders():
    votes, flat = frame([[0, 2], [20, 60]]), rp.Prior.from_counts({0: 1, 1: 1})
    assert list(rp.rank(votes, flat).item) == [0, 1]
    by_loss = rp.rank(votes, flat, by="loss:5")
    assert list(by_loss.score) == pytest.approx(rp.scores.miller([60, 2], [20, 0]))
    assert list(rp.rank(votes, flat, by="quantile:0.1").score) == pytest.approx(
        stats.beta.ppf(0.1, [61, 3], [21, 1])
    )
    lower = rp.rank(votes, flat, by="lower")
    assert list(lower.score) == list(lower.lower)


def test_a_function_can_rank_and_unrated_items_come_last():
    table = rp.rank(frame([[0, 0], [1, 1], [5, 0]]), VOTE_PRIOR, by=rp.scores.mean)
    assert list(table.item) == [1, 2, 0]


def test_the_users_own_score_and_rank_survive():
    own = frame([[1, 2]]).assign(score=9.5, Rank="first", score_input="x")
    row = rp.rank(own, VOTE_PRIOR).iloc[0]
    assert (row["rank"], row.score_input_input, row.Rank_input, row.score_input) == (
        1,
        9.5,
        "first",
        "x",
    )


def test_a_prior_explains_itself_and_can_be_tuned(thermos_fit):
    assert str(rp.Prior.from_counts({True: 4.104, False: 1.296})) == "Prior worth 5.4 votes at 76%"
    tuned = thermos_fit.prior.with_strength(19)
    expected = rp.scores.bayesian_average(
        rp.read_ratings(THERMOSES).counts, m=19, centre=tuned.mean
    )
    assert sorted(rp.rank(THERMOSES, tuned).score) == pytest.approx(sorted(expected))
    assert (tuned.mean, tuned.strength) == pytest.approx((thermos_fit.prior.mean, 19))


def test_results_are_frozen(thermos_fit):
    for array in (thermos_fit.prior.pseudo_counts, rp.read_ratings(THERMOSES).counts):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "wilsen"}, "Unknown ranking 'wilsen'.*'wilson'"),
        ({"by": "quantile:2"}, "between 0 and 1"),
        ({"by": "laplace:2"}, "takes no value"),
        ({"by": lambda counts, levels: counts}, "one score for each"),
        ({"interval": 90}, "between 0 and 1"),
        ({"utilities": {1: 0, 5: 1}}, "one utility for each level"),
        ({"utilities": [1] * 5}, "not all equal"),
        ({"ratng": "x"}, "Unknown option 'ratng'"),
        ({"prior": VOTE_PRIOR}, "up/down"),
        ({"prior": {1: 2}}, "Prior.from_counts"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(rp.InputError, match=message):
        rp.rank(THERMOSES, **{"prior": STAR_PRIOR, **options})


@pytest.mark.parametrize(
    "counts", [{1: 1}, {1: 0, 2: 1}, {1: np.nan, 2: 1}, {"big": 1, 2: 1}, [1, 2]]
)
def test_bad_pseudo_counts_are_refused(counts):
    with pytest.raises(rp.InputError):
        rp.Prior.from_counts(counts)
