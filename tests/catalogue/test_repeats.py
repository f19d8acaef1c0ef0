"""Each user's rating of an item counts once."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rankprior as rp
from tests.helpers import by_item, counts_of

SCALE = {"scale": "1:5"}
rows = st.tuples(
    st.sampled_from("uvw"), st.sampled_from("ab"), st.integers(1, 5), st.integers(1, 4)
)


def log_of(ratings):
    log = pd.DataFrame(ratings, columns=["user_id", "item", "rating", "date"])
    return log.assign(date=[f"2024-01-0{day}" for day in log.date])


@pytest.mark.slow
@given(st.lists(rows, min_size=1, max_size=12), st.sampled_from(["first", "last"]), st.booleans())
def test_one_rating_is_kept_by_time_and_then_by_row(ratings, keep, timed):
    log = log_of(ratings) if timed else log_of(ratings).drop(columns="date")
    ordered = log.sort_values("date", kind="stable") if timed else log
    kept = ordered.drop_duplicates(["user_id", "item"], keep=keep)[["item", "rating"]]
    assert counts_of(log, duplicates=keep, **SCALE) == counts_of(kept, **SCALE)
    assert counts_of(log, duplicates="sum", **SCALE) == counts_of(log[["item", "rating"]], **SCALE)


def test_a_later_rating_does_not_erase_one_before_the_as_of_time():
    log = log_of([("u", "a", 1, 1), ("u", "a", 2, 2), ("u", "a", 5, 4)])
    assert counts_of(log, as_of="2024-01-03", **SCALE) == {"a": [0, 1, 0, 0, 0]}
    assert counts_of(log, as_of="latest", **SCALE) == {"a": [0, 0, 0, 0, 1]}


def test_oddly_written_times_still_say_which_is_latest(write):
    path = write("user,item,rating,date\nu,a,5,13/02/2024\nu,a,1,20/01/2024\n\nv,a,x,01/01/2024")
    with pytest.raises(rp.InputError, match="row 5, column 'rating'"):
        rp.read_ratings(path)
    assert counts_of(path, missing="x") == {"a": [0, 0, 0, 0, 1]}
    with pytest.raises(rp.InputError, match=r"a blank is no time.*duplicates=.sum."):
        rp.read_ratings(write("user,item,rating,date\nu,a,5,2024-01-01\nu,a,1,"))


@pytest.mark.parametrize("user", [None, "Anonymous", "A Google user", -1])
def test_anonymous_ratings_all_count(user):
    log = pd.DataFrame({"user": [user, user, 7, 7], "item": "a", "rating": [1, 2, 3, 5]})
    catalogue = rp.read_ratings(log)
    assert catalogue.counts.tolist() == [[1, 1, 0, 0, 1]]
    assert catalogue.notes[1].startswith("1 of 2 ratings repeat an item for one 'user'")


def test_a_panellists_repeats_count_unless_named_as_a_user():
    log = pd.DataFrame({"judge": "j", "item": "a", "rating": [1, 5, None]})
    assert counts_of(log) == {"a": [1, 0, 0, 0, 1]}
    assert counts_of(log, user="judge") == {"a": [0, 0, 0, 0, 1]}
    with pytest.raises(rp.InputError, match="`duplicates=`"):
        rp.read_ratings(log, user="judge", duplicates="error")


@pytest.mark.slow
def test_an_evaluation_holds_out_no_replaced_rating():
    rng = np.random.default_rng(0)
    log = pd.DataFrame(rng.integers([40, 30, 2], size=(900, 3)), columns=["user", "item", "vote"])
    log = log.assign(time=np.arange(900) + 1e9)
    tables = map(rp.evaluate, (log, log.drop_duplicates(["user", "item"], keep="last")))
    pd.testing.assert_frame_equal(*tables)


def test_one_account_cannot_lift_a_real_film(data):
    log = pd.read_csv(data / "movietweetings_ratings.csv")
    prior = rp.Prior.from_counts(dict.fromkeys(range(11), 0.5))
    film = rp.rank(log, prior).item[68]
    spam = log.head(150).assign(user_id=0, item_id=film, rating=10)
    once, often = (by_item(rp.rank(pd.concat([log, own]), prior)) for own in (spam[:1], spam))
    pd.testing.assert_frame_equal(often, once)
