"""Inputs on which a library's own behaviour would lose or change data."""

import datetime
import json
import signal
import subprocess
import sys
import time
import zipfile
from decimal import Decimal
from pathlib import Path

import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import rankprior as rp
from rankprior.counts.weighting import read_duration
from tests.helpers import STAR_PRIOR, THERMOSES, VOTE_PRIOR, by_item, counts_of

LONG = 1234567890123456789
LOG = pd.DataFrame({"item": ["a", "a"], "rating": [1, 5], "date": ["2024-01-01", "2024-01-31"]})
RANK = [sys.executable, "-m", "rankprior", "rank", "--prior", "reference_stars"]


def save(frame, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    frame.to_parquet(path) if path.suffix == ".parquet" else frame.to_csv(path, index=False)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16", "utf-8-sig"])
@pytest.mark.parametrize("name", ["Café", "é", "Niño €5", "Größe", "It\u2019s", "£5 ½"])
def test_short_text_keeps_its_accents(write, name, encoding):
    assert list(counts_of(write(f"item,up,down\n{name},3,1\n", encoding=encoding))) == [name]


@pytest.mark.parametrize(
    ("log", "kind"),
    [
        ("_delta_log/0.json", "Delta"),
        (".hoodie/a", "Hudi"),
        ("metadata/v1.metadata.json", "Iceberg"),
    ],
)
def test_a_table_that_keeps_deleted_rows_is_refused(tmp_path, log, kind):
    for name in ("data/1.parquet", "data/2.parquet", log):
        save(LOG, tmp_path / "table" / name)
    for source in ("", "table", "table/data", "table/**/*.parquet"):
        with pytest.raises(rp.InputError, match=f"{kind} table.*deleted rows"):
            rp.read_ratings(tmp_path / source)


@pytest.mark.slow
@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_partitions_come_from_below_the_path_and_replace_no_column(tmp_path, suffix):
    root = tmp_path / "date=2020-01-01" / "run=7"
    save(LOG, root / "shop=a%20b" / "date=2024" / f"1.{suffix}")
    save(LOG.assign(item="b"), root / "shop=c" / "date=2024" / f"1.{suffix}")
    for source in (root, root / "*" / "*" / f"*.{suffix}"):
        table = by_item(rp.rank(source, STAR_PRIOR, half_life="30d", as_of="latest"))
        assert table[["n", "shop"]].to_numpy().tolist() == [[1.5, "a b"], [1.5, "c"]]
        assert "run" not in table


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (LOG.rename(columns={"rating": "stars"}).assign(item=1), "need the same ones"),
        (LOG.assign(item=1.0), "'item' as double.*'item' as int64"),
        (LOG, "'item' as .*string"),
    ],
)
def test_parquet_files_that_differ_are_refused(tmp_path, other, message):
    save(LOG.assign(item=LONG), tmp_path / "1.parquet")
    save(LOG.assign(item=LONG, rating=[4.0, None]), tmp_path / "2.parquet")
    assert counts_of(tmp_path) == {LONG: [1, 0, 0, 1, 1]}
    save(other, tmp_path / "3.parquet")
    with pytest.raises(rp.InputError, match=message):
        rp.read_ratings(tmp_path)


def test_an_error_in_a_workbook_is_no_zero(tmp_path):
    book = openpyxl.Workbook()
    for row in (["item", "up", "down"], ["a", 9, "#REF!"], ["b", 8, 1]):
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(rp.InputError, match="row 2, column 'down': '#REF!'"):
        rp.read_ratings(tmp_path / "a.xlsx")


def test_long_ids_keep_their_digits(cli, tmp_path):
    votes = pl.DataFrame({"item": [LONG, 2], "seller": [LONG, None], "up": [9, 1], "down": 1})
    votes.write_parquet(tmp_path / "in.parquet")
    for source in (votes, tmp_path / "in.parquet"):
        assert rp.rank(source, VOTE_PRIOR).seller.tolist()[0] == LONG
    items = pd.DataFrame({"item": [LONG], "brand": [LONG]})
    assert rp.rank(votes, VOTE_PRIOR, items=items).brand.tolist()[0] == LONG
    cli("rank", tmp_path / "in.parquet", "--prior", "reference_votes", "-o", tmp_path / "out.xlsx")
    _, best, other = openpyxl.load_workbook(tmp_path / "out.xlsx").active.values
    assert (best[0], best[-1], best[1], other[-1]) == (str(LONG), str(LONG), 1, None)


def test_json_numbers_stay_as_written(write):
    ids = ["1.10", "1.1", "1e3", "123456789012345678901234"]
    note = json.dumps('a": 1.50, "b')
    lines = [f'{{"item": {item}, "note": {note}, "rating": 4.0}}' for item in ids]
    table = rp.rank(write("\n".join(lines), "a.jsonl"), STAR_PRIOR)
    assert (set(table.item), set(table.note)) == (set(ids), {json.loads(note)})


def test_a_half_life_needs_a_known_unit():
    assert read_duration("1 decade") == read_duration("10 years") == read_duration("120mo")
    for text in ("1 dozen", "2 shakes", "5 ms", "3 m"):
        with pytest.raises(rp.InputError, match="half-life"):
            read_duration(text)


@pytest.mark.parametrize("words", [["-o", "--percentile"], ["--utilities", "--percentile"]])
def test_an_option_is_not_taken_for_a_value(words, tmp_path):
    done = subprocess.run([*RANK, THERMOSES, *words], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, list(tmp_path.iterdir())) == (2, [])
    assert "--percentile" in done.stderr


def test_a_hyperprior_that_allows_negative_values_is_refused():
    with pytest.raises(rp.InputError, match="only positive"):
        rp.fit_prior(THERMOSES, hyperpriors={"spread": "Uniform(-1, 1)"})
    assert rp.fit_prior(THERMOSES, hyperpriors={"spread": "Uniform(0, 1)"}).distinguishable


def test_arrow_and_decimal_columns():
    odd = {
        "item": pa.array(["a", "a"], pa.string_view()),
        "rating": pa.array([Decimal("1.000"), Decimal("5.000")]),
        "date": pa.array(pd.to_datetime(LOG.date)),
        "kind": pa.array(["x", "x"]).dictionary_encode(),
        "length": pa.array([datetime.timedelta(1)] * 2),
        "trust": pa.array([Decimal("1.000")] * 2),
    }
    arrow = pa.table(odd)
    backed = pd.DataFrame({name: pd.arrays.ArrowExtensionArray(own) for name, own in odd.items()})
    objects = LOG.assign(kind="x", trust=[Decimal("1.000")] * 2)
    for source in (arrow, backed, objects, pl.from_arrow(arrow)):
        table = rp.rank(source, STAR_PRIOR, half_life="30d", as_of="latest", weight="trust")
        assert table[["item", "n", "kind"]].to_numpy().tolist() == [["a", 1.5, "x"]]
    votes = pd.DataFrame({"item": ["a"], "up": [Decimal("1.000")], "down": [Decimal("2.500")]})
    assert counts_of(votes) == counts_of(pl.from_pandas(votes)) == {"a": [2.5, 1]}


def test_a_terminated_command_leaves_no_files(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    with subprocess.Popen([*RANK, "-"], stdin=subprocess.PIPE) as process:
        while not list(tmp_path.glob("rankprior-*/piped")) and process.poll() is None:
            time.sleep(0.05)
        process.terminate()
        assert process.wait() == 128 + signal.SIGTERM
    assert list(tmp_path.iterdir()) == []


def test_a_full_standard_output_gives_a_message():
    with Path("/dev/full").open("w") as full:
        done = subprocess.run([*RANK, THERMOSES], stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 1
    assert done.stderr.splitlines()[-1].endswith("No space left on device")
    assert "Traceback" not in done.stderr


@pytest.mark.slow
def test_a_second_rater_run_leaves_no_table_of_the_first(cli, tmp_path):
    ratings, out = rp.simulate.panel(12).ratings, tmp_path / "out"
    save(ratings, tmp_path / "ordered.csv")
    save(ratings[["worker", "task", "rating"]], tmp_path / "plain.csv")
    save(LOG, out / "conditions.csv")
    save(pd.DataFrame(columns=["covariate", "effect", "lower", "upper"]), out / "effects.csv")
    cli("raters", tmp_path / "ordered.csv", "-o", out)
    assert (out / "by_position.csv").exists()
    cli("raters", tmp_path / "plain.csv", "-o", out)
    left = {path.stem for path in out.iterdir()}
    assert left == {"tasks", "workers", "agreement", "fit", "conditions"}


@pytest.mark.parametrize("title", ["", "A title\n"])
def test_the_limit_on_a_row_is_two_megabytes(write, title):
    def read(size):
        return counts_of(write(f'{title}item,text,up,down\na,"{"x" * size}",1,2\n'))

    assert read(1_900_000) == {"a": [2, 1]}
    with pytest.raises(rp.InputError, match="limit of 2,000,000 bytes"):
        read(2_100_000)


def test_a_zip_must_hold_one_table(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for name in ("data/votes.csv", "__MACOSX/data/._votes.csv", "README.md"):
            archive.writestr(name, "item,up,down\na,1,2")
    assert counts_of(tmp_path / "a.zip") == {"a": [2, 1]}
    with zipfile.ZipFile(tmp_path / "a.zip", "a") as archive:
        archive.writestr("more.csv", "")
    with pytest.raises(rp.InputError, match=r"'data/votes\.csv', 'more\.csv', not one table"):
        rp.read_ratings(tmp_path / "a.zip")
