import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import rankprior as rp
from tests.helpers import THERMOSES, VOTE_PRIOR, frame, python

COMMAND = [sys.executable, "-m", "rankprior"]


@pytest.fixture
def prior(thermos_fit, tmp_path):
    thermos_fit.save(tmp_path / "prior.json")
    return tmp_path / "prior.json"


@pytest.mark.slow
def test_rank_prints_csv_and_reports_on_standard_error(cli, thermos_fit):
    outcome = cli("rank", THERMOSES)
    pd.testing.assert_frame_equal(outcome.table, rp.rank(THERMOSES, thermos_fit))
    assert "item = 'Thermos'" in outcome.err
    assert str(thermos_fit.prior) in outcome.err


def test_fit_then_rank_with_options(cli, tmp_path):
    saved = tmp_path / "p.json"
    cli(
        "fit",
        THERMOSES,
        "-o",
        saved,
        "--family",
        "dirichlet",
        "--hyperpriors",
        "concentration=Gamma(2, 0.1)",
    )
    assert rp.load(saved).hyperpriors["concentration"] == "Gamma(2, 0.1)"
    outcome = cli(
        "rank",
        THERMOSES,
        "--prior",
        saved,
        "--by",
        "loss:5",
        "--utilities",
        "-9,0,0,1,2",
        "--top",
        3,
    )
    expected = rp.rank(THERMOSES, saved, "loss:5", {1: -9, 2: 0, 3: 0, 4: 1, 5: 2})
    pd.testing.assert_frame_equal(outcome.table, expected.head(3))


def test_a_scale_may_start_below_zero(cli, write):
    assert "scale -3 to 3" in cli("rank", "--scale", "-3:3", write("item,rating\na,1\nb,-1")).err


@pytest.mark.parametrize("suffix", ["csv", "tsv", "csv.gz", "parquet", "jsonl", "xlsx"])
def test_output_formats(cli, prior, tmp_path, suffix):
    path = tmp_path / f"out.{suffix}"
    assert cli("rank", THERMOSES, "--prior", prior, "-o", path).out == ""
    read = {
        "parquet": pd.read_parquet,
        "jsonl": lambda path: pd.read_json(path, lines=True),
        "xlsx": lambda path: pd.read_excel(path, engine="openpyxl"),
        "tsv": pd.read_table,
    }.get(suffix, pd.read_csv)
    pd.testing.assert_frame_equal(read(path).astype({"item": str}), rp.rank(THERMOSES, prior))


def test_a_long_ranking_is_written_exactly(cli, tmp_path):
    table = frame(np.random.default_rng(0).integers(0, 5, (20_000, 2)))
    table.to_csv(tmp_path / "in.csv", index=False)
    VOTE_PRIOR.save(tmp_path / "p.json")
    written = cli("rank", tmp_path / "in.csv", "--prior", tmp_path / "p.json").table
    pd.testing.assert_frame_equal(written, rp.rank(tmp_path / "in.csv", VOTE_PRIOR), rtol=1e-14)


def test_an_error_writes_nothing(cli, write, tmp_path):
    outcome = cli("rank", write("item,up,down\na,-1,2"), "-o", tmp_path / "out.csv")
    assert (outcome.status, outcome.out) == (1, "")
    assert outcome.err.startswith("Error: ")
    assert not (tmp_path / "out.csv").exists()


@pytest.mark.slow
def test_standard_input(cli, prior):
    done = subprocess.run(
        [*COMMAND, "rank", "-", "--prior", prior],
        input=THERMOSES.read_text(),
        capture_output=True,
        text=True,
    )
    assert done.stdout == cli("rank", THERMOSES, "--prior", prior).out


def test_a_terminal_gets_a_table_in_which_text_stays_text(cli, prior, write, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    out = cli("rank", write("item,rating\n[red]a\x1b[2J,5"), "--prior", prior).out
    assert "─" in out
    assert "[red]a [2J" in out


def test_help_imports_nothing_heavy():
    done = python(
        "import sys\nfrom rankprior.cli import main\nmain(['rank', '--help'])\n"
        "assert not {'pymc', 'arviz', 'matplotlib', 'pandas'} & set(sys.modules)"
    )
    assert done.returncode == 0, done.stderr
    assert "--separator" in done.stdout
