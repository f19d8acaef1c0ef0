import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sqlglot

import rankprior as rp
from benchmarks.warehouse import rows_fetched
from rankprior.present.sql import NOT_WRITTEN
from tests.helpers import STAR_PRIOR, THERMOSES, VOTE_PRIOR, by_item, counts_of, frame

pytestmark = pytest.mark.slow


def make_log(size=3000, seed=0):
    rng = np.random.default_rng(seed)
    item = rng.zipf(1.2, size) % 150
    return pd.DataFrame(
        {
            "item": [f"i{number}" for number in item],
            "rating": (1 + rng.binomial(4, rng.beta(5, 3, 150)[item]))
            * np.where(rng.random(size) < 0.01, np.nan, 1),
            "trust": rng.integers(1, 5, size) / 2,
            "time": pd.Timestamp("2024-01-01", tz="UTC")
            + pd.to_timedelta(rng.integers(0, 10**7, size), unit="s"),
            "kind": np.array(["x", "y", "z"])[item % 3],
            "rank": item % 7,
        }
    )


LOG = make_log()
SETTINGS = [{}, {"weight": "trust", "half_life": "30d", "as_of": "2024-04-01"}]


def assert_same(table, expected):
    pd.testing.assert_frame_equal(table, expected, check_dtype=False, rtol=1e-9)


@pytest.mark.parametrize("options", SETTINGS, ids=["plain", "weighted"])
def test_every_local_engine_gives_the_same_scores(options, tmp_path):
    for at, part in LOG.groupby(LOG.index % 3):
        (tmp_path / "csv").mkdir(exist_ok=True)
        own = part[part.columns[::-1]].rename(columns=str.upper) if at == 1 else part
        own.to_csv(tmp_path / "csv" / f"{at}.csv", index=False, sep=",,;"[at])
    LOG.to_parquet(tmp_path / "parquet", partition_cols="kind")
    (tmp_path / "parquet" / "_SUCCESS").touch()
    expected = rp.rank(LOG, STAR_PRIOR, **options)
    frames = [pl.from_pandas(LOG), pl.from_pandas(LOG).lazy(), pa.table(LOG), duckdb.from_df(LOG)]
    for source in [
        *frames,
        tmp_path / "csv",
        tmp_path / "csv" / "*.csv",
        tmp_path / "parquet",
        tmp_path / "parquet/**/*.parquet",
    ]:
        assert_same(rp.rank(source, STAR_PRIOR, **options)[list(expected)], expected)


def test_an_error_names_the_file_and_row_among_several(write, tmp_path):
    write("item,rating\na,5\n", "1.csv")
    write("Rating;Item\n4;a\r\n\n3;b\n", "2.csv")
    assert counts_of(tmp_path) == {"a": [0, 0, 0, 1, 1], "b": [0, 0, 1, 0, 0]}
    with pytest.raises(rp.InputError, match=r"row 4 of .*2\.csv, column 'rating': '3'"):
        rp.read_ratings(tmp_path, scale="4:5")
    write("item,stars\na,5\n", "3.csv")
    with pytest.raises(rp.InputError, match=r"3\.csv has the columns"):
        rp.read_ratings(tmp_path)


def test_a_file_in_the_input_folder_is_never_overwritten(write, cli, tmp_path):
    assert "would be lost" in cli("rank", tmp_path, "-o", write("item,rating\na,5\n")).err


def test_the_percentile_is_positive_and_survives_nine_bits():
    table = rp.rank(
        rp.simulate.catalogue(STAR_PRIOR.with_strength(200), 5000, median=300),
        STAR_PRIOR,
        percentile=True,
    )
    assert list(table.percentile) == pytest.approx(
        list(100 * table.score.round(12).rank(method="max", pct=True))
    )
    kept = [
        len(np.unique(table[name].to_numpy(np.float32).view(np.uint32) >> 15))
        for name in ("score", "percentile")
    ]
    assert kept[1] > 5 * kept[0]


@pytest.mark.parametrize("options", SETTINGS, ids=["plain", "weighted"])
def test_spark_gives_the_same_ranking_of_a_log(spark, options):
    ranked = rp.rank(spark.createDataFrame(pa.table(LOG)), STAR_PRIOR, percentile=True, **options)
    assert_same(ranked.toArrow().to_pandas(), rp.rank(LOG, STAR_PRIOR, percentile=True, **options))


def test_spark_fits_the_same_prior_with_and_without_groups(spark):
    table = rp.simulate.catalogue(VOTE_PRIOR, 400).assign(kind=list("abcd") * 100)
    remote = spark.createDataFrame(pa.table(table))
    assert rp.fit_prior(rp.read_ratings(remote)).prior == rp.fit_prior(table).prior
    assert_same(
        rp.rank(remote, by="bayesian_average", group="kind").toArrow().to_pandas(),
        rp.rank(table, by="bayesian_average", group="kind"),
    )


def test_spark_counts_own_ratings_once_and_ranks_within_groups(spark):
    number = LOG.item.str[1:].astype(int)
    log = LOG.assign(seller=number // 2, kind=np.array(["a", "a|b", None])[number % 3])
    remote, prior = spark.createDataFrame(pa.table(log)), rp.fit_prior(log, group="seller")
    expected = rp.rank(log, prior, within="kind")
    for options in ({"group": "seller"}, {"prior": prior}):
        ranked = rp.rank(remote, within="kind", **options).toArrow().to_pandas()
        pd.testing.assert_frame_equal(ranked, expected, check_dtype=False, atol=1e-4)


@pytest.mark.parametrize("timed", [True, False])
def test_every_engine_counts_a_users_latest_rating(spark, timed, tmp_path):
    log = LOG.assign(user_id=np.arange(len(LOG)) % 40).drop(columns=[] if timed else "time")
    rated = (log.sort_values("time") if timed else log).dropna()
    latest = rated.drop_duplicates(["user_id", "item"], keep="last").drop(columns="user_id")
    expected = rp.rank(pd.concat([latest, log[log.rating.isna()][list(latest)]]), STAR_PRIOR)
    log.to_parquet(tmp_path / "log.parquet")
    log.to_csv(tmp_path / "log.csv", index=False)
    frames = [
        log,
        pl.from_pandas(log),
        pl.from_pandas(log).lazy(),
        pa.table(log),
        duckdb.from_df(log),
    ]
    for source in (*frames, *tmp_path.iterdir()):
        assert_same(rp.rank(source, STAR_PRIOR), expected)
    remote = rp.rank(spark.createDataFrame(pa.table(log)), STAR_PRIOR)
    assert_same(remote.toArrow().to_pandas(), expected)


def test_spark_takes_a_dot_in_a_name(spark):
    table = pd.read_csv(THERMOSES)
    ranked = rp.rank(spark.createDataFrame(pa.table(table)), STAR_PRIOR, item="Thermos")
    assert_same(ranked.toArrow().to_pandas(), rp.rank(table, STAR_PRIOR))
    log = LOG.rename(columns={"rating": "Answer.quality"})
    remote = rp.posterior(spark.createDataFrame(pa.table(log)), STAR_PRIOR, rating="Answer.quality")
    assert_same(remote.table(), rp.rank(LOG, STAR_PRIOR))


def test_spark_ranks_means_as_pandas_does(spark):
    table = pd.DataFrame({"item": range(4), "mean": [4.5, 3.0, 4.5, 1.2], "count": [2, 40, 2, 90]})
    ranked = rp.rank(spark.createDataFrame(pa.table(table)), "reference_stars")
    assert_same(ranked.toArrow().to_pandas(), rp.rank(table, "reference_stars"))


def test_the_rows_that_reach_sparks_driver_do_not_grow_with_the_log(spark):
    logs = [
        spark.range(20 * items).selectExpr(
            f"id % {items} AS item", f"1 + (id DIV {items} * (id % 10)) % 5 AS rating"
        )
        for items in (100, 10_000)
    ]
    small, large = (rows_fetched(lambda log=log: rp.rank(log, STAR_PRIOR)) for log in logs)
    assert 0 < small == large < 20


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (frame([[1, -2]]), {}, "'-2' is negative"),
        (frame([[1, 2], [3, 4]]).assign(item=1), {}, "on several rows"),
        (LOG.assign(trust=-1), {"weight": "trust"}, "numbers from 0 up"),
        (LOG, {"scale": "1:4"}, "not on the scale"),
    ],
)
def test_spark_input_is_validated(spark, table, options, message):
    with pytest.raises(rp.InputError, match=message):
        rp.read_ratings(spark.createDataFrame(pa.table(table)), **options)


@pytest.fixture(params=["sqlite", "duckdb", "postgres", "spark"])
def database(request):
    """A dialect, and a function that runs a query in it."""
    if request.param == "spark":
        yield "spark", lambda query: request.getfixturevalue("spark").sql(query).collect()
    elif request.param == "postgres":
        yield (
            "postgresql",
            lambda query: request.getfixturevalue("postgres").execute(query).fetchall(),
        )
    else:
        with closing(
            {"sqlite": sqlite3, "duckdb": duckdb}[request.param].connect(":memory:")
        ) as connection:
            yield request.param, lambda query: connection.execute(query).fetchall()


def run_on(database, table, score, grouped=False):
    dialect, run = database
    names = [
        sqlglot.exp.to_identifier(name, quoted=True).sql(dialect.removesuffix("ql"))
        for name in table
    ]
    rows = (
        ", ".join(
            f"{'NULL' if pd.isna(cell) else cell} AS {name}"
            for cell, name in zip(row, names, strict=True)
        )
        for row in table.astype(object).to_numpy()
    )
    source = " UNION ALL ".join(f"SELECT {row}" for row in rows)
    return [
        row[0]
        for row in run(
            f"SELECT {score} FROM ({source}) AS t {'GROUP BY item' * grouped} ORDER BY item"
        )
    ]


def test_sql_on_integers_nulls_and_awkward_names(database):
    names = {"up": 'it\'s "up" `x`; --', "down": "select"}
    table = pd.DataFrame(
        {"item": range(4), "up": [1, 0, None, 2_000_000_000], "down": [1, 0, 3, 2_000_000_000]},
        dtype="Int64",
    )
    score = rp.export_sql(VOTE_PRIOR, database[0], **names)
    assert run_on(database, table.rename(columns=names), score) == pytest.approx(
        [4 / 7, 3 / 5, 3 / 8, 0.5], rel=1e-9
    )
    assert score.largest_error == 0


def test_sql_for_stars_in_every_shape(database):
    counts, worth = frame([[1, 0, 0, 0, 2], [0] * 5]), [-9, 0, 1, 2, 2.5]
    expected = list(by_item(rp.rank(counts, STAR_PRIOR)).score)
    means = pd.DataFrame({"item": [0, 1], "avg": [11 / 3, None], "n": [3, 7]})
    log = pd.DataFrame({"item": [0, 0, 0, 1], "stars": [1, 5, 5, None]}, dtype="Int64")
    assert run_on(
        database, means, rp.export_sql(STAR_PRIOR, database[0], mean="avg", count="n")
    ) == pytest.approx(expected)
    assert run_on(
        database, log, rp.export_sql(STAR_PRIOR, database[0], rating="stars"), grouped=True
    ) == pytest.approx(expected)
    weighted = by_item(rp.rank(counts, STAR_PRIOR, utilities=worth)).score
    assert run_on(database, counts, rp.export_sql(STAR_PRIOR, database[0], worth)) == pytest.approx(
        list(weighted)
    )


def test_the_printed_distance_holds_on_other_items(cli, thermos_fit, tmp_path):
    thermos_fit.save(tmp_path / "prior.json")
    outcome, score = (
        cli("export", tmp_path / "prior.json", "--to", "duckdb"),
        rp.export_sql(thermos_fit, "duckdb"),
    )
    assert (outcome.out.strip(), outcome.err.strip()) == (score.sql, score.description)
    items = rp.simulate.catalogue(thermos_fit, 2000, median=30, seed=1)
    items.columns = ["item", "n1", "n2", "n3", "n4", "n5", "truth"]
    misses = (
        duckdb.from_df(items).project(f"{score} AS s").df().s
        - by_item(rp.rank(items, thermos_fit)).score.to_numpy()
    )
    assert np.sqrt((misses**2).mean()) == pytest.approx(score.typical_error, rel=0.4)


@pytest.mark.parametrize("dialect", sorted({each.value for each in sqlglot.Dialects} - NOT_WRITTEN))
def test_other_dialects_name_both_columns(dialect):
    sql = rp.export_sql(VOTE_PRIOR, dialect).sql
    assert (sql.count("up"), sql.count("down")) == (2, 1)
