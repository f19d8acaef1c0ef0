from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import rankprior as rp
from tests.helpers import SAMPLES, VOTE_PRIOR, frame, python

VOTES = ["up_a", "down_a", "up_b", "down_b"]
STARS = ["rating_a", "count_a", "rating_b", "count_b"]
counts = st.integers(0, 10**7)


def pairs(rows, names=VOTES):
    return pd.DataFrame(rows, columns=names)


@pytest.fixture(scope="module")
def talton():
    return rp.load("talton2019")


@pytest.fixture(scope="module")
def typical(talton):
    """The model at its posterior mean, which simulated crowds and crowd rankings use."""
    return replace(
        talton, draws={name: np.asarray(own)[None, None] for name, own in talton.typical.items()}
    )


@given(
    a=st.tuples(counts, counts),
    b=st.tuples(counts, counts),
    display=st.sampled_from(["complete", "counts"]),
)
def test_swapping_gives_the_complement_and_twins_give_one_half(a, b, display, talton):
    ab, ba, aa = talton.predict(pairs([a + b, b + a, a + a]), display=display).itertuples()
    assert (ab.p_a + ba.p_a, ab.lower + ba.upper, aa.p_a, aa.contention) == pytest.approx(
        (1, 1, 0.5, 1)
    )
    assert 0 < ab.lower <= ab.upper < 1


def test_no_votes_give_a_finite_answer_and_far_pairs_are_marked():
    votes = rp.choose(pairs([[0, 0, 0, 0], [0, 0, 9, 1], [9, 1, 90, 20], [9, 1, 90_000, 20]]))
    stars = rp.choose(pairs([[np.nan, 0, 4, 10], [4.2, 100, 4.4, 20], [1.5, 100, 4.4, 20]], STARS))
    assert np.isfinite([*votes.p_a, *stars.p_a]).all()
    assert [*votes.extrapolated, *stars.extrapolated] == [
        True,
        True,
        False,
        True,
        True,
        False,
        True,
    ]


def test_at_equal_shares_people_prefer_more_votes_less_so_when_both_are_bad(talton):
    good, bad = talton.predict(pairs([[800, 200, 8, 2], [200, 800, 2, 8]])).p_a
    assert good > bad > 0.5


def test_the_share_is_the_average_over_people(typical):
    table = pairs([[3, 1, 600, 400], [1, 9, 30, 270], [50, 50, 7, 1]])
    chosen = (
        rp.simulate.crowd(table, people=20_000, display="counts").chosen.to_numpy().reshape(-1, 3)
    )
    assert list(typical.predict(table, display="counts").p_a) == pytest.approx(
        (chosen == "a").mean(0), abs=0.02
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("up_a,down_a,up_b,down_b\n1,2,-3,4", "row 2, column 'up_b': '-3' is negative"),
        ("up_a,down_a,up_b,down_b\n1,2,,4", "row 2, column 'up_b': a blank is no count"),
        (
            "rating_a,count_a,rating_b,count_b\n8.2,2,3,4",
            "'8.2' is not a mean rating on the scale 1 to 5",
        ),
        ("up_a,down_a,up_b,down_b,display\n1,2,3,4,pie", "'pie' is no display"),
        ("up_a,down_a,up_b\n1,2,3", "no pairs were found among.*'up_b'"),
    ],
)
def test_impossible_pairs_are_named(write, text, message):
    with pytest.raises(rp.InputError, match=message):
        rp.choose(write(text))


def test_the_command_keeps_the_users_columns(cli, write, talton):
    table = cli(
        "choose", write("Pair;Up A;Down A;Up B;Down B\n007;3;1;600;400\n"), "--display", "counts"
    ).table
    assert table.p_a[0] == pytest.approx(
        talton.predict(pairs([[3, 1, 600, 400]]), display="counts").p_a[0]
    )
    assert list(table)[:2] == ["Pair", "Up A"]


def test_predicting_needs_no_pymc(write):
    done = python(
        "import sys\nfrom rankprior.cli import main\nassert main(['choose', sys.argv[1]]) == 0\n"
        "assert not {'pymc', 'pytensor', 'arviz', 'xarray'} & set(sys.modules)",
        write("rating_a,count_a,rating_b,count_b\n4.2,100,4.4,20"),
    )
    assert done.returncode == 0, done.stderr


def test_the_crowds_ranking_matches_all_pairs(talton, typical):
    rng = np.random.default_rng(0)
    n = rng.lognormal(3, 1.5, 400).astype(int)
    up = rng.binomial(n, rng.beta(4, 2, 400))
    a, b = np.indices((400, 400)).reshape(2, -1)
    wins = (
        typical.predict(pairs(np.c_[up[a], (n - up)[a], up[b], (n - up)[b]])).p_a.groupby(a).mean()
    )
    scores = talton.rank(frame(np.c_[n - up, up])).set_index("item").score.sort_index()
    assert np.abs(scores - wins).max() < 0.02
    assert stats.spearmanr(scores, wins).statistic > 0.999


def test_inversions_in_any_ranking(cli, write, talton):
    catalogue = frame([[0, 2], [50, 950], [30, 70], [900, 100]])
    found = talton.inversions(rp.rank(catalogue, VOTE_PRIOR, by="raw_mean"))
    assert found[["rank", "item", "next_item"]].to_numpy().tolist() == [[1, 0, 1]]
    assert found.p_next[0] == pytest.approx(talton.predict(pairs([[950, 50, 2, 0]])).p_a[0])
    path = write(catalogue.to_csv(index=False))
    assert list(cli("crowd", path, "--inversions").table.item) == ["0"]
    assert cli("crowd", path).table.item[0] == "1"


def test_inversions_follow_a_column_of_ranks_and_refuse_a_log(talton):
    ranking = rp.rank(frame([[50, 950], [0, 2], [900, 100]]), VOTE_PRIOR, by="raw_mean")
    pd.testing.assert_frame_equal(
        talton.inversions(ranking.sort_values("item")), talton.inversions(ranking)
    )
    with pytest.raises(rp.InputError, match="no order of items"):
        talton.inversions(pd.DataFrame({"item": ["b", "a"], "vote": [1, 0]}))


def test_version_1_opens():
    assert rp.load(SAMPLES / "choice-v1.json").predict(pairs([[9, 1, 5, 5]])).p_a[0] > 0.6


def test_an_unknown_name_lists_the_shipped_models():
    with pytest.raises(rp.InputError, match=r"'powell2017'.*'talton2019'"):
        rp.load("talton")
