import json

import pandas as pd
import pytest

import rankprior as rp
from tests.helpers import SAMPLES, STAR_PRIOR, THERMOSES, frame, python


def test_a_saved_fit_ranks_alike_in_a_new_process_without_pymc(thermos_fit, tmp_path):
    thermos_fit.save(tmp_path / "prior.json")
    done = python(
        "import sys, rankprior as rp\n"
        "print(rp.rank(sys.argv[1], rp.load('prior.json')).to_csv())\n"
        "assert not {'pymc', 'pytensor', 'arviz', 'arviz_stats', 'matplotlib'} & set(sys.modules)",
        THERMOSES,
        cwd=tmp_path,
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.strip() == rp.rank(THERMOSES, thermos_fit).to_csv().strip()


def test_what_was_saved_comes_back(thermos_fit, tmp_path):
    thermos_fit.save(tmp_path / "fit.json")
    loaded = rp.load(tmp_path / "fit.json")
    assert (loaded.prior, loaded.diagnostics, str(loaded)) == (
        thermos_fit.prior,
        thermos_fit.diagnostics,
        str(thermos_fit),
    )
    assert loaded.idata.equals(thermos_fit.idata)
    STAR_PRIOR.save(tmp_path / "hand.json")
    assert rp.load(tmp_path / "hand.json") == STAR_PRIOR


def test_version_1_opens():
    fit = rp.load(SAMPLES / "prior-v1.json")
    expected = pd.read_csv(SAMPLES / "prior-v1-ranking.csv")
    table = rp.rank(frame([[0, 0], [1, 9], [30, 10]]), fit)
    pd.testing.assert_frame_equal(table[list(expected)], expected)
    assert fit.idata["posterior"]["concentration"].size >= 1000


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[: len(text) // 2], "cut short"),
        (lambda text: text[:5], "cut short"),
        (lambda text: text.replace('"version": 1', '"version": 99'), "version 99, newer"),
        (lambda text: text.replace("pseudo_counts", "other"), "damaged"),
        (lambda text: json.dumps(json.loads(text) | {"levels": [1, 2]}), "damaged"),
        (lambda text: "item,up,down", "not a fit saved by rankprior"),
        (lambda text: "{}", "not a fit saved by rankprior"),
    ],
)
def test_a_bad_file_says_what_is_wrong(tmp_path, change, message):
    path = tmp_path / "prior.json"
    STAR_PRIOR.save(path)
    path.write_text(change(path.read_text()))
    with pytest.raises(rp.InputError, match=message):
        rp.load(path)


def test_a_saved_posterior_is_taken_neither_for_ratings_nor_for_a_prior():
    saved = SAMPLES / "posterior-v1.parquet"
    with pytest.raises(rp.InputError, match="is a saved posterior"):
        rp.rank(saved)
    with pytest.raises(rp.InputError, match="holds a posterior"):
        rp.rank(THERMOSES, saved)
