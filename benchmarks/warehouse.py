"""Large logs."""

import os
import sys
import tempfile
from pathlib import Path
from unittest import mock

import duckdb

import rankprior as rp
from benchmarks.harness import COMMAND, run_command

ITEMS = 1_000_000


def write_log(path, ratings, text_ids, users=False):
    """Write ratings in random order. Popularity is long-tailed, and items differ in quality."""
    item = "'B' || lpad(number::VARCHAR, 9, '0')" if text_ids else "number"
    more = ", hash(u) % 5000000 AS user_id, (1.6e9 + hash(u + 1) % 1e8)::BIGINT AS time" * users
    duckdb.sql(
        f"""SET enable_progress_bar = false; COPY (
            SELECT {item} AS item, least(5, greatest(1, round(
                2.2 + 3 * (hash(number) % 1000) / 1000 + 4 * (u - 0.5))))::TINYINT AS rating {more}
            FROM (
                SELECT floor({ITEMS} * pow(hash(range) / 2 ** 64, 3))::BIGINT AS number,
                    hash(range::VARCHAR) / 2 ** 64 AS u
                FROM range({ratings}))
        ) TO '{path}'"""
    )


def parquet_to_ranking():
    """Whole commands, from a Parquet log of a million made-up items, in random order, to a ranked
    CSV file. The script is a pandas group-by with a damped mean, and gives no intervals.
    """
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        log, prior, out = (Path(folder) / name for name in ("log.parquet", "prior.json", "out.csv"))
        for text_ids in (True, False):
            for ratings in (10_000_000, 100_000_000):
                write_log(log, ratings, text_ids)
                if ratings == 10_000_000:
                    run_command(COMMAND, "fit", log, "-o", prior)
                runs = {
                    "Fit and rank": run_command(COMMAND, "rank", log, "-o", out),
                    "Saved prior": run_command(COMMAND, "rank", log, "--prior", prior, "-o", out),
                    "pandas": run_command(
                        sys.executable, Path(__file__).with_name("damped_mean_script.py"), log, out
                    ),
                }
                cells = {
                    name: f"{seconds:.1f} s, {peak:.2f} GB"
                    for name, (seconds, peak) in runs.items()
                }
                ratios = ", ".join(
                    f"{runs['pandas'][0] / runs[name][0]:.1f}x"
                    for name in ("Fit and rank", "Saved prior")
                )
                rows.append(
                    {
                        "Ids": "text" if text_ids else "integer",
                        "Ratings": ratings,
                        **cells,
                        "Ratios": ratios,
                    }
                )
    return rows


def local_spark():
    from pyspark.sql import SparkSession

    os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.catalogImplementation": "in-memory",
        "spark.sql.warehouse.dir": tempfile.gettempdir(),
    }
    return SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()


def rows_fetched(work):
    """Count the rows that Spark hands to Python during some work, by any of its ways out."""
    from pyspark.sql.classic.dataframe import DataFrame

    sizes = []

    def counted(name):
        original = getattr(DataFrame, name)

        def fetch(*arguments):
            rows = original(*arguments)
            sizes.append(len(rows))
            return rows

        return fetch

    with mock.patch.multiple(
        DataFrame, **{name: counted(name) for name in ("toArrow", "toPandas", "collect")}
    ):
        work()
    return sum(sizes)


def spark_driver():
    """The rows that reach Spark's driver in `rp.rank`: one per distinct row of counts, and a few
    more. They are never more than the items, however long the log.
    """
    spark, rows = local_spark(), []
    for items, each in [(20_000, 10), (200_000, 10), (20_000, 100), (20_000, 1000)]:
        log = spark.range(items * each).selectExpr(
            f"id % {items} AS item", "1 + pmod(xxhash64(id), 5) AS rating"
        )
        fetched = rows_fetched(lambda log=log: rp.rank(log, "reference_stars"))
        rows.append({"Items": items, "Ratings": items * each, "Rows fetched": fetched})
    spark.stop()
    return rows


def with_users():
    """The same log with text ids, 5 million users and times, so that each user's latest rating of
    an item has to be found. The prior is saved.
    """
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        log, out = Path(folder) / "log.parquet", Path(folder) / "out.csv"
        for ratings in (10_000_000, 100_000_000):
            write_log(log, ratings, text_ids=True, users=True)
            rows.append({"Ratings": ratings})
            for name, more in (("Latest of each", []), ("All", ["--duplicates", "sum"])):
                command = (COMMAND, "rank", log, "--prior", "reference_stars", "-o", out, *more)
                rows[-1][name] = "{:.1f} s, {:.2f} GB".format(*run_command(*command))
    return rows


TABLES = [parquet_to_ranking, with_users, spark_driver]
