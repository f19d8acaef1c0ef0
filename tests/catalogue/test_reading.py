import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rankprior as rp
from tests.helpers import STAR_PRIOR, VOTE_PRIOR, by_item, counts_of, frame


def log_of(ratings):
    return pd.DataFrame({"item": "a", "rating": ratings})


@pytest.mark.parametrize(
    "pattern",
    [
        "{} star",
        "{} Stars",
        "ratings_{}",
        "n{}",
        "rating_{word}_count",
        "{}",
        "{word}Star",
        "{}★",
        "count-{}",
    ],
)
def test_levels_are_matched_by_name(pattern):
    words = dict(enumerate(["one", "two", "three", "four", "five"], start=1))
    levels = {pattern.format(level, word=words[level]): [10 * level] for level in (5, 3, 4, 2, 1)}
    table = pd.DataFrame({"id": ["a"], "total": 150, "average": 3.67, **levels})
    assert counts_of(table) == {"a": [10, 20, 30, 40, 50]}


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("id,Likes,Dislikes\na,3,1", {}, [1, 3]),
        ("appId,positive,negative,score\na,3,1,9", {}, [1, 3]),
        ("item,successes,trials\na,3,4", {}, [1, 3]),
        ("item,upvotes,total\na,3,4", {}, [1, 3]),
        ("item,up,down,mean,count\na,3,1,0.75,4", {}, [1, 3]),
        ("k,pro,con\na,3,1", {"item": "k", "up": "pro", "down": "con"}, [1, 3]),
        ("item,up,down,n1,n2,n3\na,9,9,1,2,3", {"levels": "n1,n2,n3"}, [1, 2, 3]),
        ("item,stars,count\na,4,1\na,5,3", {"scale": "1:5"}, [0, 0, 0, 1, 3]),
        ("item,r1,r2,r3,votes\na,10,20,70,9", {}, [0.9, 1.8, 6.3]),
        ("item,mean,count\na,,10", {"scale": "1:3"}, [0, 0, 0]),
        ("item,up,down\na,1,2\na,3,4", {"duplicates": "last"}, [4, 3]),
        ("item,bad,fair,good\na,1,2,3", {"levels": "bad,fair,good"}, [1, 2, 3]),
        ("item,bad,good\na,1,2", {"levels": {1: "good", -1: "bad"}}, [1, 2]),
        ("item,-1,0,1\na,1,2,3", {}, [1, 2, 3]),
        ("item,n2,n4,n5\na,1,2,3", {"scale": "0:5"}, [0, 0, 1, 0, 2, 3]),
        ("item,0.5,1,1.5\na,1,2,3", {}, [1, 2, 3]),
        ("item,n1,n2,n3,votes\na,10,20,70,50", {"count": "votes"}, [5, 10, 35]),
        ("FILM,RATING,VOTES\na,2.0,9", {"scale": "1:3"}, [0, 9, 0]),
        ("id,user_id,movie,stars\n1,u,a,5\n2,v,a,4", {}, [0, 0, 0, 1, 1]),
        ("item,rating,votes\na,5,7\na,4,0", {"rating": "rating"}, [0, 0, 0, 1, 1]),
        ("item,up,down\na,1,2\na,3,4", {"duplicates": "sum"}, [6, 4]),
        ("item,up,down\na,1,2\na,3,4", {"duplicates": "first"}, [2, 1]),
        ("item,n1,n2,n3\na,,2,", {}, [0, 2, 0]),
    ],
)
def test_shapes(write, text, options, expected):
    assert counts_of(write(text), **options) == {"a": pytest.approx(expected)}


@pytest.mark.parametrize(
    ("ratings", "scale"),
    [
        ([5, 5], "1 to 5"),
        ([2, 4], "1 to 5"),
        ([3.5, 4], "0.5 to 5 in steps of 0.5"),
        ([0, 7], "0 to 10"),
        ([-2, 1], "-2 to 2"),
        ([35, 80, 99], "0 to 100"),
        (list(range(1, 8)) * 30, "1 to 7"),
        ([20, 40, 60, 80, 100] * 40, "20 to 100 in steps of 20"),
        (np.float32([1.1, 4.1, 2.2]), "1.1 to 4.1 in steps of 0.1"),
        ([True, False], "up/down"),
        (["Up", "DOWN"], "up/down"),
        (["like", "dislike"], "up/down"),
    ],
)
def test_scales_are_inferred_and_reported(ratings, scale):
    assert f"on the scale {scale}." in rp.read_ratings(log_of(ratings)).notes[0]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("item,up,down\na,1,2\n\nb,-1,2", {}, r"ratings.csv, row 4, column 'up': '-1' is negative"),
        ("item,up,down\na,inf,2", {}, "row 2, column 'up': 'inf' is not a finite number"),
        ("item,up,down\na,1,#DIV/0!", {}, "row 2, column 'down': '#DIV/0!'"),
        ("item,up,down\na,1,0\nb,,2", {}, "row 3, column 'up': a blank could mean zero"),
        ("item,up,down\na,n/a,2", {}, "'n/a' could mean zero"),
        ("item,up,down\na,1,2\n,1,3", {}, "row 3, column 'item': a blank names no item"),
        ("item,successes,trials\na,5,4", {}, "row 2, column 'successes': '5' is more than"),
        (
            "item,rating\na,5\nb,6",
            {"scale": "1:5"},
            "row 3, column 'rating': '6' is not on the scale 1 to 5",
        ),
        ("item,rating\na,5\nb,good enough", {}, "row 3, column 'rating': 'good enough'"),
        ("item,rating\n" + "a,5\na,3\n" * 5 + "b,55", {}, "row 12, .*'55' is off the scale"),
        ("item,rating\na,\n", {}, "no ratings"),
        ("item,up,down\na,1,2\na,1,3", {}, "row 3.*'a' is also on row 2.*duplicates=.sum..*first"),
        ("item,up,down\na,1,2\na,1,2", {}, "identical.*duplicates=.first..*twice"),
        ("item,rating,stars\na,1,2", {}, '(?s)rating="rating".*rating="stars"'),
        ("item,colour\na,red", {}, "'item', 'colour'.*`rating=`"),
        ("item,bad,fair,good\na,9,9,9\nb,1,2,3\nc,4,5,6", {}, "no ratings were found"),
        ("a,1,7,30\nb,4,5,6", {}, "without a header"),
        ("item,rating\na,5\nb,good", {}, "'good' is a word among numbers"),
        ("item,vote\na,up", {"scale": "1:5"}, "'up' is a vote"),
        ("item,rating\n" + "a,5\na,3\n" * 150 + "b,7", {}, "'7' is off the scale"),
        ("item,up,down\na,1e300,1", {}, "above the limit"),
        ("who,rating\na,1", {}, '(?s)No item column.*item="who"'),
        ("rating\n1", {}, "no item column.*`item=`"),
        ("item,rating\na,1", {"item": "sku"}, "no column 'sku' for `item=`"),
        ("item,rating\na,1", {"rating": "rating", "up": "item"}, "different shapes"),
        ("item,rating\na,1", {"scale": "1-5"}, "LOW:HIGH"),
        ("item,rating\na,1", {"scale": "0:1e12"}, "limit is 1,001"),
        ("item,rating,votes\na,4,10", {}, 'Declare it, as in `scale="1:5"`'),
        ("item,rating,votes\na,4,10\nb,3,5", {"rating": "rating"}, "not a single rating"),
        ("item,mean,count\na,5.5,10", {"scale": "1:5"}, "row 2, column 'mean': '5.5' is outside"),
        ("item,1,2,3\na,10%,20%,70%", {"levels": "1,2,3"}, "look like shares"),
    ],
)
def test_errors_name_the_cause(write, text, options, message):
    with pytest.raises(rp.InputError, match=message):
        rp.read_ratings(write(text), **options)


@pytest.mark.parametrize("source", [log_of([1, 6]), frame([[1, 2]]), frame([[1] * 10])])
def test_ratings_must_fit_a_saved_scale(source):
    with pytest.raises(rp.InputError, match="1 to 5"):
        rp.rank(source, STAR_PRIOR)


def test_placeholder_means_are_ignored(write):
    path = write("item,mean,count\na,0,0\nb,5.0,0\nc,,0\nd,,\ne,2.5,4")
    table = by_item(rp.rank(path, STAR_PRIOR))
    assert list(table.score[:4]) == pytest.approx([STAR_PRIOR.mean] * 4)
    assert table.raw_mean[:4].isna().all()
    assert "Only means and counts" in rp.read_ratings(path, scale="1:5").notes[1]


@given(st.floats(1, 5), st.integers(1, 10**9))
def test_a_mean_and_count_survive_reading(mean, count):
    row = rp.rank(pd.DataFrame({"mean": [mean], "count": count}), STAR_PRIOR).iloc[0]
    assert (row.raw_mean, row.n) == (pytest.approx(mean, abs=1e-9), count)


@pytest.mark.parametrize("dtype", ["int8", "uint8", "uint64", "float32", "Int16", "str"])
def test_count_types_change_nothing(dtype):
    table = frame([[120, 125], [3, 100]])
    small = table.astype({"up": dtype, "down": dtype})
    pd.testing.assert_frame_equal(
        rp.rank(small, VOTE_PRIOR), rp.rank(table * 1.0, VOTE_PRIOR), check_dtype=False
    )


def test_huge_and_fractional_counts(write):
    assert counts_of(write("item,up,down\na,9000000000,0.25")) == {"a": [0.25, 9e9]}


def test_blank_ratings_are_counted_and_their_items_stay(write):
    catalogue = rp.read_ratings(write("item,rating\na,4\na,\nb,NA\n"))
    assert catalogue.counts.sum(axis=1).tolist() == [1, 0]
    assert "Left out 2 blank ratings." in catalogue.notes


@pytest.mark.parametrize(("header", "rest"), [("item,rating", "4"), ("item,up,down", "1,2")])
def test_ids_stay_as_written(write, header, rest):
    ids = ["007", "7", "NA", "1e3", "1000", "null", "12345678901234567890", "7.0"]
    assert set(counts_of(write("\n".join([header, *(f"{item},{rest}" for item in ids)])))) == set(
        ids
    )


def test_rows_without_ids_are_numbered(write):
    assert counts_of(write("year,up,down\n1999,1,2\n2005,3,4")) == {1: [2, 1], 2: [4, 3]}


def test_a_row_of_totals_is_left_out_but_an_item_called_total_is_not(write):
    assert set(counts_of(write("item,up,down\na,1,2\nb,3,4\nTotal,4,6"))) == {"a", "b"}
    assert "Total" in counts_of(write("item,up,down\na,1,2\nb,3,4\nTotal,9,6"))


@pytest.mark.parametrize(
    "kind", ["csv", "parquet", "pandas", "categories", "polars", "lazy", "arrow"]
)
def test_a_log_keeps_item_columns_and_drops_rating_columns(kind, tmp_path):
    log = pd.DataFrame(
        {
            "movieId": ["b", "a", "b", "b"],
            "userId": [7, 7, 8, 9],
            "rating": [4, 5, 2, None],
            "title": ["B", "A", "B", "B"],
            "year": [1999, 2005, 1999, 1999],
            "device": ["x", "x", "y", "x"],
        }
    )
    path = tmp_path / f"log.{kind}"
    source = {
        "csv": lambda: log.to_csv(path, index=False) or path,
        "parquet": lambda: log.to_parquet(path) or path,
        "pandas": lambda: log,
        "categories": lambda: log.astype(dict.fromkeys(["movieId", "title", "rating"], "category")),
        "polars": lambda: pl.from_pandas(log),
        "lazy": lambda: pl.from_pandas(log).lazy(),
        "arrow": lambda: pa.table(log),
    }[kind]()
    table = rp.rank(source, STAR_PRIOR)
    assert table[["item", "n", "title", "year"]].to_numpy().tolist() == [
        ["a", 1, "A", 2005],
        ["b", 2, "B", 1999],
    ]
    assert not {"userId", "device"} & set(table)


def test_ids_may_be_the_index():
    assert counts_of(pd.DataFrame({"up": [1], "down": [2]}, index=["a"])) == {"a": [2, 1]}
    crosstab = pd.crosstab(pd.Series(list("aaa"), name="sku"), pd.Series([1, 2, 3]))
    assert counts_of(crosstab) == {"a": [1, 1, 1]}


def test_plus_and_minus_one_fit_a_prior_for_votes():
    assert rp.rank(log_of([1, 1, -1]), VOTE_PRIOR).score[0] == pytest.approx(5 / 8)
