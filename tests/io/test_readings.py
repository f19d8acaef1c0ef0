"""Tables in the shapes of real exports: each is read as people meant it, or the reader asks."""

import io
import re
import shlex

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rankprior as rp
from rankprior.raters.options import Settings
from rankprior.raters.reading import read_panels
from tests.helpers import ROOT, STAR_PRIOR, VOTE_PRIOR, counts_of

CASES = ROOT / "tests" / "cases"
LIKERT = ["Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree"]


def summary(source, **options):
    """Return each item's mean and count."""
    catalogue = rp.read_ratings(source, **options)
    means = rp.scores.mean(catalogue.counts, catalogue.scale.values)
    pairs = zip(
        means.round(2).tolist(), catalogue.counts.sum(axis=1).round(6).tolist(), strict=True
    )
    return dict(zip(catalogue.items, pairs, strict=True))


def panel(source, saturation="sequence", **options):
    return read_panels(source, Settings(saturation=saturation), None, None, options)[0][None]


def task_means(found):
    return dict(zip(found.tasks, found.task_means(found.rating).round(2), strict=True))


def asked(read, source, **options):
    with pytest.raises(rp.InputError) as caught:
        read(source, **options)
    assert caught.value.choices, caught.value
    return caught.value.choices


def table(text):
    return pd.read_csv(io.StringIO(text))


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("accents_utf8.csv", {}, {"Café": (0.75, 4), "Niño €5": (0.33, 3)}),
        ("reviews_with_updown.csv", {}, {"P1": (4.67, 6), "P2": (3, 6), "P3": (1.33, 6)}),
        ("reviews_with_total_votes.csv", {}, {"P1": (4.33, 6), "P3": (4, 6), "P2": (3.17, 6)}),
        ("students_rate_courses.csv", {"duplicates": "sum"}, {"A": (4.04, 50), "B": (4.2, 40)}),
        ("students_rate_courses.csv", {}, {"A": (4.08, 24), "B": (4.16, 25)}),
        ("rating_and_frequency.csv", {}, {"A": (4.92, 102), "B": (1.28, 43)}),
        ("row_number_no.csv", {}, {"A": (0.5, 100), "C": (0.5, 10)}),
        ("percent_positive.csv", {}, {"B": (0.95, 4000), "C": (0.6, 300)}),
        ("percent_signs.csv", {"count": "reviews"}, {"a": (4.52, 12000), "b": (3.05, 40)}),
        ("one_user_repeats.csv", {}, {"target": (4.43, 7)}),
        ("play_scraper.json", {}, {"a.one": (4.63, 100), "a.two": (3.05, 100)}),
        ("ratings_as_list.json", {}, {"alder": (9, 4), "cedar": (7, 1)}),
        ("one_csv.zip", {}, {"a": (0.88, 34)}),
        ("space_separated.txt", {"names": "user,item,rating"}, {"10": (3.5, 2), "12": (1.75, 2)}),
        ("comment_lines.data", {"names": "user,item,rating,time"}, {"10": (4.5, 2), "11": (2, 1)}),
        ("plain_names.csv", {}, {"111": (8.5, 2), "333": (7, 1)}),
        ("turk_batch.csv", {"item": "HITId", "rating": "Answer.quality"}, {"H3": (4.33, 3)}),
    ],
)
def test_a_case_is_read(name, options, expected):
    found = summary(CASES / name, **options)
    assert {item: found[item] for item in expected} == expected


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "right", "expected"),
    [
        ("judges_numbered", "--wide", {"alder": (9, 5)}),
        ("score_per_judge", "--wide", {"alder": (8.67, 3)}),
        ("wide_named_judges", "--wide", {"alder": (8, 3), "birch": (6, 2), "damson": (2.67, 3)}),
        ("reviews_with_updown_and_id", "--rating", {"P1": (4.67, 6), "P3": (1.33, 6)}),
        ("means_count_unrecognised", "--count", {"2": (4.5, 48000), "1": (5, 1)}),
        ("means_members", "--count", {"well loved": (9.12, 310000)}),
        ("votes_and_wins", "--mean", {"A": (9, 10000)}),
        ("users_rated", "--scale", {"2": (9.3, 31)}),
        ("percent_with_total", "--count", {"A": (5, 2), "B": (4.63, 4000), "C": (4.25, 300)}),
        ("zero_is_unrated", "--missing", {"popular": (8.88, 8), "poor": (2.5, 8)}),
        ("minus_one_300_rows", "--missing", {"a0": (5.75, 20)}),
        ("missing_coded_99", "--missing", {"A": (4.02, 49)}),
        ("blank_mean_few_reviews", "--scale", {"Alpha": (4.4, 1200), "Beta": (np.nan, 0)}),
        ("zero_mean_few_votes", "--missing", {"1": (4.4, 620), "2": (np.nan, 0)}),
        ("likert_words", "--labels", {"t0": (1.5, 4), "t2": (4.5, 4)}),
    ],
)
def test_the_printed_advice_leads_to_the_right_result(cli, name, right, expected, tmp_path):
    path = CASES / f"{name}.csv"
    refusal = cli("rank", path)
    assert (refusal.status, refusal.out) == (1, "")
    advice = [shlex.split(line) for line in re.findall(r"^    (--.*)", refusal.err, re.MULTILINE)]
    choices = asked(rp.read_ratings, path)
    assert len(advice) == len(choices)
    scales = [rp.read_ratings(path, **choice).scale for choice in choices]
    at = next(at for at, words in enumerate(advice) if right in words)
    rp.Prior.from_counts(dict.fromkeys(scales[at].levels, 0.1)).save(tmp_path / "prior.json")
    rows = cli("rank", path, *advice[at], "--prior", tmp_path / "prior.json").table.set_index(
        "item"
    )
    for item, (mean, n) in expected.items():
        assert rows.loc[item, ["raw_mean", "n"]].tolist() == pytest.approx(
            [mean, n], abs=0.006, nan_ok=True
        )


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("net_score_and_ratio.csv", "Each item has about one row.*counts are needed"),
        ("percent_without_total.csv", "look like shares"),
        ("downs_always_zero.csv", "No item has a down vote.*'upvote_ratio'"),
        ("space_separated.txt", "`names=`"),
        ("comment_lines.data", "`names=`"),
    ],
)
def test_a_case_is_refused(name, message):
    with pytest.raises(rp.InputError, match=message):
        rp.read_ratings(CASES / name)


def test_continuous_ratings_are_rounded_with_a_note():
    exact = pd.read_csv(CASES / "continuous_slider.csv").groupby("jokeId").rating.mean()
    for options in ({}, {"scale": "-10:10"}):
        catalogue = rp.read_ratings(CASES / "continuous_slider.csv", **options)
        assert rp.scores.mean(catalogue.counts, catalogue.scale.values) == pytest.approx(
            exact, abs=0.05
        )
        assert "Rounded 115 ratings to the scale -10 to 10 in steps of 0.2." in catalogue.notes


@pytest.mark.parametrize("who", ["guest_id", "member_id", "order_id", "BookingID", "student_id"])
def test_an_id_of_a_person_or_an_order_is_not_the_item(who):
    log = pd.DataFrame({who: range(6), "hotel": list("aabbcc"), "rating": [5, 4, 3, 3, 1, 2]})
    assert summary(log) == {"a": (4.5, 2), "b": (3, 2), "c": (1.5, 2)}
    choices = asked(rp.read_ratings, log.rename(columns={"hotel": "lecturer"}))
    assert [choice["item"] for choice in choices] == ["lecturer", who]


def test_an_unknown_id_beside_a_known_thing_is_judged_by_how_they_cross():
    log = pd.DataFrame({"episode_id": [1, 1, 2, 2, 3, 3], "show": list("aaaabb"), "rating": 4})
    assert set(summary(log)) == {1, 2, 3}
    crossed = log.assign(show=list("ababab"))
    assert {choice["item"] for choice in asked(rp.read_ratings, crossed)} == {"episode_id", "show"}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "id,average_rating,ratings_count,ratings_1,ratings_2,ratings_3\na,2.5,390,50,100,250\nb,1.5,4,2,2,0",
            (2.5, 400),
        ),
        ("id,likes,dislikes,views,rating\na,3,1,900,PG\nb,1,1,20,R", (0.75, 4)),
        ("app,category,rating,likes,dislikes\na,x,3.7,3,1\nb,x,4.9,1,1\nc,x,1.2,1,8", (0.75, 4)),
        ("id,title,positive_ratio,user_reviews\na,x,75,400\nb,y,9,11", (0.75, 400)),
        ("id,upvote_ratio,votes\na,0.75,400\nb,0.1,10", (0.75, 400)),
        ("id,positive,total\na,75%,400\nb,0.5%,200", (0.75, 400)),
        ("id,1 star,2 star,3 star,1 star %,2 star %,3 star %\na,1,0,3,25,0,75", (2.5, 4)),
        ("id,1 star %,2 star %,3 star %,reviews\na,25,0,75,8", (2.5, 8)),
        ("id,1,2,3,4,5\na,0,0,0,1,1\nb,0,2,0,0,7", (4.5, 2)),
        ("id,1,2,3,4,5\na,30,5,10,20,95\nb,3,2,9,40,70", (3.91, 160)),
        ('id,histogram\na,"{\'1\': 1, \'5\': 3}"\nb,"{""2"": 2, ""3"": 1, ""4"": 1}"', (4, 4)),
        ('id,ratings\na,"[0, 0, 0, 1, 1]"\nb,"[0, 200, 0, 0, 7]"', (4.5, 2)),
        ("item,rating\na,80%\na,90%\nb,35%", (85, 2)),
        ("No.,title,yes,no_\n1,a,3,1\n2,b,4,7\n3,c,1,1".replace("no_", "down"), (0.75, 4)),
    ],
    ids=lambda value: value.partition("\n")[0] if isinstance(value, str) else "",
)
def test_the_contents_settle_a_table_that_has_several_readings(write, text, expected):
    assert summary(write(text))["a"] == summary(table(text))["a"] == expected


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "options"),
    [
        (
            "id,venue,rating,likes,dislikes\n1,a,5,0,9\n2,a,4,1,1\n3,b,1,9,0\n4,b,2,8,1",
            {"item": "venue", "rating": "rating"},
        ),
        ("id,venue,rating\n1,a,5\n2,a,4\n3,b,1\n4,b,2", {"item": "venue", "rating": "rating"}),
        (
            "item,stars,votes\na,5,1\na,4,1\nb,1,7\nb,2,8",
            {"item": "item", "rating": "stars", "frequency": "votes"},
        ),
        ("team,1,2,3\na,91,88,91\nb,55,61,58", {"item": "team", "wide": ["1", "2", "3"]}),
        (
            "title,score,judge_x,judge_y\na,4.25,4,5\nb,1.75,1,2",
            {"item": "title", "wide": ["judge_x", "judge_y"]},
        ),
        (
            'id,ratings\na,"[4, 5, 4, 5, 5]"\nb,"[1, 2, 2, 3, 1]"',
            {"item": "id", "wide": ["ratings"]},
        ),
    ],
    ids=lambda value: value.partition("\n")[0] if isinstance(value, str) else "",
)
def test_every_choice_can_be_followed_and_one_is_right(write, text, options):
    path = write(text)
    choices = asked(rp.read_ratings, path)
    assert options in choices
    assert all(summary(path, **choice) for choice in choices)
    assert summary(path, **options)["a"][0] > summary(path, **options)["b"][0]


@pytest.mark.slow
@given(
    code=st.sampled_from([-1, -9, -99, 99, 999]),
    top=st.sampled_from([5, 7, 10]),
    share=st.floats(0.01, 0.5),
    seed=st.integers(0, 99),
)
def test_a_code_never_stretches_the_scale(code, top, share, seed):
    rng = np.random.default_rng(seed)
    log = pd.DataFrame({"item": rng.integers(5, size=300), "rating": rng.integers(1, top + 1, 300)})
    coded = pd.concat([log, log.sample(frac=share, random_state=seed).assign(rating=code)])
    choice = asked(rp.read_ratings, coded)[0]
    assert counts_of(coded, **choice) == counts_of(coded, missing=code) == counts_of(log)


@pytest.mark.parametrize(
    "ratings",
    [
        [0] * 9 + [1] * 4 + [2, 3, 4, 5, 6, 7, 8, 9, 10] * 5,
        [0] * 60 + [1] * 20 + [2] * 9 + [3, 4, 5],
        [0] * 60 + [10, 20, 50, 70, 80, 90, 100] * 4,
        [-1, 0, 1, 2] * 9,
        [-3, -2, -1, 0, 1, 2, 3] * 9,
        [1, 2, 3, 9, 10] * 9,
    ],
)
def test_odd_but_real_ratings_raise_no_question(ratings):
    assert summary(pd.DataFrame({"item": "a", "rating": ratings}))["a"][1] == len(ratings)


def test_a_histogram_in_a_cell_is_not_trusted_blindly():
    apps = pd.DataFrame({"id": list("ab"), "score": [4.5, 1.0], "reviews": [2, 3]})
    top_down = apps.assign(histogram=[[1, 1, 0, 0, 0], [0, 0, 0, 0, 3]])
    assert any(choice.get("mean") == "score" for choice in asked(rp.read_ratings, top_down))
    with pytest.raises(rp.InputError, match="'good', 'bad' in 'histogram' are not levels"):
        rp.read_ratings(apps[["id"]].assign(histogram=[{"good": 3, "bad": 1}] * 2))


def test_word_scales():
    log = pd.read_csv(CASES / "likert_words.csv")
    ordered = log.assign(rating=pd.Categorical(log.rating, LIKERT, ordered=True))
    expected = {"t0": 1.5, "t1": 3.5, "t2": 4.5}
    polars = pl.from_pandas(log).with_columns(pl.col("rating").cast(pl.Enum(LIKERT)))
    for source in (ordered, polars, pa.table(ordered)):
        assert task_means(panel(source)) == expected
        assert {task: own[0] for task, own in summary(source).items()} == expected
    unsure = pd.concat([log, log.head(1).assign(rating="Don't know")])
    assert task_means(panel(unsure, labels=LIKERT, missing="don't know")) == expected
    assert summary(log, labels=LIKERT, scale="-2:2")["t0"] == (-1.5, 4)
    with pytest.raises(rp.InputError, match=r"row 13.*Don't know.*none of the labels"):
        panel(unsure, labels=LIKERT)
    with pytest.raises(rp.InputError, match="`labels=`"):
        panel(log.astype({"rating": "category"}))


def test_a_panel_with_a_column_per_rater(cli, tmp_path):
    path = CASES / "wide_named_judges.csv"
    by_task, by_worker = asked(panel, path)
    assert task_means(panel(path, **by_task)) == {
        "alder": 8,
        "birch": 6,
        "cedar": 4,
        "damson": 2.67,
    }
    assert list(panel(path, **by_worker).tasks) == by_worker["wide"]
    assert summary(path, user="Entry", wide=by_worker["wide"])["Judge A"] == (6.67, 3)
    assert cli("raters", path, "--wide", "Judge A,Judge B,Judge C", "-o", tmp_path).status == 0
    assert pd.read_csv(tmp_path / "tasks.csv").task[0] == "alder"


def test_a_wide_table_loses_its_totals_and_names_a_bad_row(write):
    path = write("entry,a,b,\nalder,1,2,\nbirch,3,4,\nTotal,4,6,")
    assert rp.read_ratings(path, wide="a,b").attributes.shape == (2, 0)
    with pytest.raises(rp.InputError, match="row 3, column 'a / b': 'x'"):
        rp.read_ratings(write("entry,a,b\nalder,1,2\nbirch,3,x"), wide="a,b")


def test_a_turk_batch_is_put_in_time_order(write):
    options = {"task": "HITId", "rating": "Answer.quality"}
    found = panel(CASES / "turk_batch.csv", **options)
    assert list(found.position) == [1, 2, 3, 4] * 3
    odd = write((CASES / "turk_batch.csv").read_text().replace("Sun Nov 14", "then"))
    assert not panel(odd, **options).is_ordered
    assert "in no order" in panel(odd, **options).notes[1]
    with pytest.raises(rp.InputError, match="not a time"):
        panel(odd, time="SubmitTime", **options)


def test_a_pile_at_six_is_no_ten_point_scale():
    rows = pd.read_csv(CASES / "six_point_unused_level.csv")
    assert str(panel(rows).scale) == "1 to 6"
    assert asked(panel, rows.head(100)) == ({"scale": "1:6"}, {"scale": "1:10"})


def test_a_count_that_is_named_turns_shares_into_counts():
    shares = table("id,rating,votes,r1,r2,r3\na,1.1,50,10,20,70\nb,2.9,8,50,25,25")
    assert counts_of(shares, count="votes") == {"a": [5, 10, 35], "b": [4, 2, 2]}


def test_saturation_never_rests_on_a_guessed_end():
    rng = np.random.default_rng(0)
    marks = (rng.normal(7.5, 0.8, 400) * 4).round().clip(20, 39) / 4
    rows = pd.DataFrame(
        {"worker": np.arange(400) % 8, "task": np.arange(400) // 8, "rating": marks}
    )
    assert not panel(rows).is_ordered
    rows = rows.assign(position=rows.task)
    declared, without = asked(panel, rows)
    assert panel(rows, **declared).ends == {"top": 10, "bottom": 0}
    assert panel(rows, **without).is_ordered
    assert panel(rows.assign(rating=marks + 10 - marks.max())).ends == {"top": 10, "bottom": 0}


def test_keys_of_several_columns(write):
    text = "worker,doc,system,rating\nu,1,a,5\nv,1,a,4\nu,1,b,1\nv,2,a,2\nu,2,a,3\nv,1,b,2\n"
    expected = {"1 | a": 4.5, "1 | b": 1.5, "2 | a": 2.5}
    assert task_means(panel(write(text), task="doc,system")) == expected
    items = pd.DataFrame({"doc": [1, 2], "system": "b", "size": [7, 8]})
    ranked = rp.rank(table(text), STAR_PRIOR, item=["doc", "system"], items=items).set_index("item")
    assert ranked.raw_mean.dropna().to_dict() == expected
    assert ranked.loc["2 | b", ["n", "system", "size"]].tolist() == [0, "b", 8]
    tricky = pd.DataFrame({"a": ["x | y", "x"], "b": ["z", "y | z"], "up": 1, "down": 2})
    assert len(counts_of(tricky, item="a,b")) == 2
    with pytest.raises(rp.InputError, match=r"row 3.*names no item"):
        rp.read_ratings(write(text.replace("v,1,a", "v,,a")), item="doc,system")


def test_a_frequency_equals_repeated_rows(write):
    brief = table(
        "worker,task,rating,times,date\nu,a,5,3,2024-01-01\nv,a,1,1,2024-03-01\nu,b,2,2,2024-02-01"
    )
    long = brief.loc[brief.index.repeat(brief.times)].drop(columns="times")
    for options in ({}, {"half_life": "30d", "as_of": "2024-02-15"}):
        assert counts_of(brief, frequency="times", **options) == counts_of(long, **options)
    panels = panel(brief, frequency="times"), panel(long)
    pd.testing.assert_frame_equal(*(each.rows.drop(columns="place") for each in panels))
    assert rp.read_ratings(brief, frequency="times").weighting.weight is None


def test_ratings_without_weight_are_counted_in_a_note():
    log = pd.DataFrame({"item": "a", "rating": [5, 4, 1], "helpful": [2, 0, 0]})
    assert (
        "Left out ratings whose weight is zero: 2." in rp.read_ratings(log, weight="helpful").notes
    )


def test_ids_that_gain_an_apostrophe_are_counted_and_matched_back(cli, tmp_path):
    path, out = CASES / "ids_with_leading_dash.csv", tmp_path / "out.csv"
    VOTE_PRIOR.save(tmp_path / "prior.json")
    done = cli("rank", path, "--prior", tmp_path / "prior.json", "-o", out)
    assert re.search(r"leading apostrophe.*: 1\. .*\.parquet", done.err)
    assert rp.compare_order(out, path)["items"] == 2


PANELS = """nflx_public_4outliers p910_sample wordsim_set2 megaveridicality prior_likelihood skating
rankme_likert dialsumm_mturk dialsumm_experts wang2022_applicants""".split()


@pytest.mark.parametrize(
    ("name", "split"),
    [
        *((name, None) for name in PANELS),
        ("snow2008_affect", "dimension"),
        ("wang2022_sequential", "experiment"),
        ("rankme_likert", "criterion"),
    ],
)
def test_every_real_panel_reads_with_no_question(data, name, split):
    parts = read_panels(data / f"{name}.csv", Settings(), None, split, {})[0]
    assert (
        sum(len(own.rows) for own in parts.values())
        == pd.read_csv(data / f"{name}.csv").rating.count()
    )
