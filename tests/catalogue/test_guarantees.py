"""What the manual promises of the default star model, under priors of every kind."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rankprior as rp
from benchmarks import data as sets
from benchmarks.catalogue_accuracy import odd_shares, thinned_goodbooks
from benchmarks.catalogue_sense import odd_rows, with_one_raised
from rankprior.catalogue import quality
from rankprior.scale import Scale
from tests.helpers import SAMPLES, THERMOSES, by_item, frame, simulate_mixture

pytestmark = pytest.mark.slow

STARS = Scale.spanning(1, 5, 1)
KINDS = ["poor", "good", "unseen"]


def skewed(items=600):
    """Nearly all five-star, with a long tail of poor items: the hardest case for a tilt."""
    return simulate_mixture(items, [0.02, 0.005, 0.005, 0.03, 0.94], 200, 2.5, n=40)[0]


def grouped():
    poor = simulate_mixture(150, [0.5, 0.1, 0.1, 0.1, 0.2], 100, 1.5, n=30)[0]
    table = frame(np.vstack([poor, skewed(150)])).assign(category=np.repeat(KINDS[:2], 150))
    return rp.fit_prior(table, group="category")


def on(levels):
    counts = sets.long_tailed(300, len(levels))
    return rp.fit_prior(rp.Catalogue.bare(counts, Scale(tuple(levels))))


PRIORS = {
    "thermoses": lambda: rp.fit_prior(THERMOSES),
    "shipped": lambda: rp.load("reference_stars"),
    "skewed": lambda: rp.fit_prior(frame(skewed())),
    "grouped": grouped,
    "from means": lambda: rp.fit_prior(sets.as_means(skewed(), STARS), scale=STARS),
    "one rating": lambda: rp.fit_prior(frame([[0, 0, 0, 0, 1]])),
    "only fives": lambda: rp.fit_prior(frame([[0, 0, 0, 0, 4]] * 10)),
    "uneven levels": lambda: on([-10, 0, 1, 5]),
    "41 levels": lambda: on(range(41)),
    "version 1": lambda: rp.load(SAMPLES / "prior-stars-v1.json"),
    "version 1, grouped": lambda: rp.load(SAMPLES / "prior-groups-v1.json"),
}


@pytest.fixture(scope="module", params=PRIORS)
def prior(request):
    found = PRIORS[request.param]()
    return getattr(found, "prior", found)


def scored(rows, prior, utilities=None, means_only=False):
    """Score rows in turn. Any row keeps its groups when others are scored in its place."""
    labels = [*prior.grouping.groups["category"].labels, "unseen"] if prior.grouping else KINDS
    columns = {"category": np.resize(labels, len(rows)), "price": np.resize([1, 99], len(rows))}
    catalogue = rp.Catalogue(
        pd.RangeIndex(len(rows)), rows, prior.scale, pd.DataFrame(columns), means_only=means_only
    )
    return by_item(rp.rank(catalogue, prior, utilities=utilities))


def trial_rows(prior, seed, weighted):
    """Odd histograms, and as many with about the prior's mean, where scores stray most easily."""
    rng, levels = np.random.default_rng(seed), len(prior.scale)
    usual = rng.multinomial(rng.integers(1, 30, 30), prior.shares / prior.shares.sum())
    rows = np.vstack([odd_rows(30, levels, rng), usual])
    return rows, rng.lognormal(0, 2, (len(rows), 1)) if weighted else 1, rng


@given(seed=st.integers(0, 2**32), weighted=st.booleans(), means_only=st.booleans())
def test_raising_a_rating_never_lowers_a_score(prior, seed, weighted, means_only):
    rows, weights, rng = trial_rows(prior, seed, weighted)
    # Flat steps are the hardest case: only the weights of the nodes can then move the score.
    steps = rng.exponential(size=len(prior.scale)) * (rng.random(len(prior.scale)) < 0.5)
    steps[rng.integers(1, len(steps))] += 1
    before, after = (
        scored(each * weights, prior, steps.cumsum(), means_only).score
        for each in (rows, with_one_raised(rows, rng))
    )
    assert (after - before).min() > -1e-10


@given(seed=st.integers(0, 2**32), weighted=st.booleans())
def test_a_score_lies_between_the_two_means_where_prior_share_says(prior, seed, weighted):
    rows, weights, _ = trial_rows(prior, seed, weighted)
    table, usual = scored(rows * weights, prior), scored(0 * rows, prior).score
    leeway = 0.01 * np.ptp(prior.scale.values)
    low, high = np.sort([table.raw_mean, usual], axis=0)
    assert table.score.between(low - leeway, high + leeway).all()
    assert table.prior_share.between(0, 1).all()
    blend = table.prior_share * usual + (1 - table.prior_share) * table.raw_mean
    clear = table.prior_share.between(0, 1, inclusive="neither") & (high - low > leeway)
    assert list(blend[clear]) == pytest.approx(list(table.score[clear]))
    assert (blend - table.score).abs().max() < 2 * leeway


def test_a_skewed_prior_would_stray_if_it_were_not_held(monkeypatch):
    prior = grouped().prior
    rows = np.array([[n - up, 0, 0, 0, up] for n in (2, 5, 12) for up in np.linspace(0, n, 99)])
    rows = rows.repeat(len(KINDS), axis=0)

    def furthest():
        table, usual = scored(rows, prior), scored(0 * rows, prior).score
        return (table.score - table.score.clip(*np.sort([table.raw_mean, usual], 0))).abs().max()

    assert furthest() < 0.04
    for utilities in np.triu(np.ones((5, 5)))[1:]:
        scores = scored(rows, prior, utilities).score.to_numpy().reshape(3, 99, len(KINDS))
        assert np.diff(scores, axis=1).min() > -1e-10
    monkeypatch.setattr(quality, "LEEWAY", 1)
    assert furthest() > 0.04


@pytest.mark.parametrize(("n", "within"), [(1e5, 0.005), (1e8, 1e-4), (1e15, 1e-9)])
def test_many_ratings_reach_the_raw_mean_whatever_their_shape(prior, n, within):
    rows = np.vstack([odd_rows(60, len(prior.scale), np.random.default_rng(0)), prior.shares])
    table = scored(rows * (n / rows.sum(axis=1, keepdims=True)), prior)
    span = np.ptp(prior.scale.values)
    assert (table.score - table.raw_mean).abs().max() < within * span
    assert table.prior_share.max() < 20 * within
    assert table.score.between(table.lower - 1e-9, table.upper + 1e-9).all()
    assert (table.upper - table.lower).max() < 4 * span / np.sqrt(min(n, 1e14))


def test_count_and_sum_decide_the_score_and_spread_the_interval(prior):
    places, n = prior.scale.places, np.repeat([2, 6, 20, 60, 1000], len(prior.scale) - 2)
    level = np.resize(np.arange(1, len(places) - 1), len(n))
    unanimous = np.eye(len(places))[level] * n[:, None]
    polarised = np.zeros_like(unanimous)
    polarised[:, 0], polarised[:, -1] = n * (1 - places[level]), n * places[level]
    one, other, half = (
        scored(each, prior) for each in (unanimous, polarised, (unanimous + polarised) / 2)
    )
    assert list(other.score) == pytest.approx(list(one.score), abs=1e-9)
    assert list(scored(polarised, prior, means_only=True).score) == pytest.approx(list(one.score))
    widths = [each.upper - each.lower for each in (one, half, other)]
    assert (np.diff(widths, axis=0) > 0).all()


def test_draws_have_the_score_and_the_interval(prior):
    rows = trial_rows(prior, 0, weighted=False)[0][::4]
    table = scored(rows, prior)
    catalogue = rp.Catalogue(table.index, rows, prior.scale, table[["category", "price"]])
    draws = rp.posterior(catalogue, prior).sample(20_000).to_numpy()[0]
    assert np.all(np.abs(draws.mean(axis=0) - table.score) < 4.5 * draws.std(axis=0) / 20_000**0.5)
    # Draws can pile up at the very end of the scale, where a hair's breadth holds much of them.
    hair = 1e-4 * np.ptp(prior.scale.values)
    for bound, tail in ((table.lower, 0.05), (table.upper, 0.95)):
        assert (draws < bound.to_numpy() - hair).mean(axis=0).max() < tail + 0.02
        assert (draws < bound.to_numpy() + hair).mean(axis=0).min() > tail - 0.02


def test_weights_and_decay_in_a_log_keep_the_order(thermos_fit):
    rng = np.random.default_rng(0)
    log = pd.DataFrame(
        {
            "item": rng.integers(300, size=2000),
            "rating": rng.choice([1, 2, 4], 2000),
            "helpful": rng.exponential(size=2000),
            "date": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(400, size=2000), "D"),
        }
    )
    before, after = (
        by_item(rp.rank(each, thermos_fit, weight="helpful", half_life="90d", as_of="latest")).score
        for each in (log, log.assign(rating=log.rating + ~log.item.duplicated()))
    )
    assert (after > before).all()


def test_five_zeros_score_below_five_ones_among_real_films(data):
    ratings = pd.read_csv(data / "movietweetings_ratings.csv")[["item_id", "rating"]]
    odd = pd.DataFrame({"item_id": np.repeat(list("abc"), 5), "rating": np.repeat([0, 1, 2], 5)})
    scores = by_item(rp.rank(pd.concat([ratings, odd]))).score
    assert 0 < scores["a"] < scores["b"] < scores["c"] < 4


def test_real_plugins_keep_their_raw_mean_in_the_interval(data):
    table = rp.rank(data / "wordpress_plugins.csv", "reference_stars").query("n >= 100")
    missed = table[~table.raw_mean.between(table.lower, table.upper)]
    # An interval ends short of the top of the scale, and so of a near-perfect record.
    assert (missed.raw_mean > 4.95).all()


def test_odd_books_get_honest_intervals_and_no_lucky_draws(data):
    rng = np.random.default_rng(1)
    shares, thin, scale = thinned_goodbooks(rng)
    prior = rp.fit_prior(rp.Catalogue.bare(thin, scale)).prior
    table = scored(thin, prior)
    assert pd.Series(shares @ scale.values).between(
        table.lower, table.upper
    ).mean() == pytest.approx(0.9, abs=0.03)
    bombed = scored(np.array([[30, 0, 0, 0, 30]]), prior).iloc[0]
    assert bombed.lower < 3 < bombed.score < 3.3

    n = thin.sum(axis=1)
    for kind, odd in odd_shares(shares).items():
        counts = rng.multinomial(n, odd)
        table = scored(counts, prior)
        held = pd.Series(odd @ scale.values).between(table.lower, table.upper)
        assert held[n > 10].mean() > 0.8, kind
        if kind.startswith("Bombed"):
            both = rp.posterior(rp.Catalogue.bare(np.vstack([thin, counts]), scale), prior)
            slates = np.array([both.thompson(10, seed=rng) for _ in range(200)])
            assert np.mean(slates >= len(thin)) < 0.35
