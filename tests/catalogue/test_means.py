"""Tables that give only a mean and a count."""

import numpy as np
import pandas as pd
import pytest

import rankprior as rp
from benchmarks.data import as_means
from tests.helpers import STAR_PRIOR, THERMOSES, by_item, frame, simulate_mixture

STARS = STAR_PRIOR.scale
MEANS = pd.DataFrame({"item": ["a", "b"], "mean": [4.5, 3.0], "count": [2, 40]})


@pytest.mark.parametrize("prior", ["reference_stars", STAR_PRIOR])
def test_under_one_prior_means_rank_as_their_histograms(prior):
    counts = np.vstack([rp.read_ratings(THERMOSES).counts, 3 * np.eye(5), [[30, 0, 0, 0, 30]]])
    full, brief = rp.rank(frame(counts), prior), rp.rank(as_means(counts, STARS), prior)
    columns = ["item", "score", "n", "raw_mean", "prior_share"]
    pd.testing.assert_frame_equal(brief[columns], full[columns], rtol=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("shares", "spread"), [([0.03, 0.07, 0.2, 0.35, 0.35], 0.8), ([0.1, 0.02, 0.03, 0.1, 0.75], 1)]
)
def test_a_prior_fitted_to_means_is_nearly_that_of_the_histograms(shares, spread):
    counts, truth = simulate_mixture(4000, shares, 150, spread, n=25)
    full, brief = rp.rank(frame(counts)), rp.rank(as_means(counts, STARS), scale=STARS)
    errors = [np.mean((by_item(each).score - 1 - truth) ** 2) for each in (full, brief)]
    assert errors[1] < 1.03 * errors[0]
    brief = by_item(brief)
    assert np.mean((brief.lower < truth + 1) & (truth + 1 < brief.upper)) == pytest.approx(
        0.9, abs=0.04
    )


@pytest.mark.slow
def test_groups_are_learned_from_means():
    parts = [[0.1, 0.2, 0.4, 0.2, 0.1], [0.02, 0.07, 0.28, 0.28, 0.35]]
    counts = np.vstack([simulate_mixture(300, each, 150, 0.5, n=20)[0] for each in parts])
    kinds = np.repeat(["poor", "good"], 300)
    full, brief = (
        rp.fit_prior(each.assign(kind=kinds), "importance", group="kind", scale=STARS).effects.score
        for each in (frame(counts), as_means(counts, STARS))
    )
    assert full[0] - full[1] > 0.7
    assert list(brief) == pytest.approx(list(full), abs=0.05)


@pytest.mark.slow
def test_nuts_agrees_on_the_model_of_means():
    means = as_means(simulate_mixture(200, [0.1, 0.1, 0.2, 0.3, 0.3], 99, 0.8, n=20)[0], STARS)
    fast, slow = (rp.fit_prior(means, each, scale=STARS).idata for each in ("importance", "nuts"))
    for name in ("location", "spread"):
        one, other = fast["posterior"][name], slow["posterior"][name]
        assert abs(one.mean() - other.mean()) < 4 * other.std() * np.sqrt(2 / 400)


@pytest.mark.slow
@pytest.mark.parametrize(("mean", "count"), [(5, 3), (5, 300), (4.5, 10), (1, 10**9)])
def test_equal_means_give_finite_scores(mean, count):
    fit = rp.fit_prior(pd.DataFrame({"mean": [mean] * 50, "count": count}), scale=STARS)
    assert not fit.distinguishable
    assert fit.prior.mean == pytest.approx(mean, abs=0.1)


@pytest.mark.slow
def test_real_well_rated_items_are_not_taken_for_noisy_ones(data):
    counts = rp.read_ratings(data / "goodbooks.csv").counts
    fit = rp.fit_prior(as_means(counts, STARS), "importance", scale=STARS)
    means = rp.scores.mean(counts)
    within = np.mean(rp.scores.mean(counts, STARS.values**2) - means**2)
    assert fit.prior.strength == pytest.approx(within / means.var(), rel=0.3)


@pytest.mark.slow
@pytest.mark.parametrize("share", [0.1, 0.3, 1])
def test_real_means_that_heap_at_both_ends_find_the_right_mode(data, share):
    whole = rp.read_ratings(data / "wordpress_plugins.csv").counts.astype(int)
    counts = np.random.default_rng(0).binomial(whole, share)
    prior = rp.fit_prior(as_means(counts, STARS), scale=STARS).prior
    assert prior.mean == pytest.approx(np.nanmean(rp.scores.mean(counts)), abs=0.1)
    assert 3 < prior.strength < 12


def test_updates_to_means_equal_a_rebuild():
    ratings = pd.DataFrame({"item": ["b", "c"], "rating": [1, 2]})
    posterior = rp.posterior(MEANS, "reference_stars").update(add=ratings)
    posterior = posterior.update(remove=pd.DataFrame({"item": ["b", "a"], "rating": [5, 4]}))
    rebuilt = pd.DataFrame({"item": list("abc"), "mean": [5, 116 / 40, 2], "count": [1, 40, 1]})
    pd.testing.assert_frame_equal(posterior.table(), rp.rank(rebuilt, "reference_stars"))
    with pytest.raises(rp.InputError, match="'a' has 1 ratings, so 2 cannot"):
        posterior.update(remove=MEANS)


def test_means_can_join_histograms_and_leave_again():
    before = rp.posterior(frame([[1, 0, 0, 0, 3]] * 2).assign(item=["a", "b"]), "reference_stars")
    after = before.update(add=MEANS)
    assert list(by_item(after.table()).raw_mean) == pytest.approx([25 / 6, 136 / 44])
    pd.testing.assert_frame_equal(after.update(remove=MEANS).table(), before.table())


def test_a_formula_sees_the_spread_that_the_prior_expects():
    def variance(counts, levels):
        return rp.scores.mean(counts, levels**2) - rp.scores.mean(counts, levels) ** 2

    flat = rp.Prior.from_counts(dict.fromkeys(range(1, 6), 1))
    assert by_item(rp.rank(MEANS, flat, by=variance)).score["b"] == pytest.approx(2)
