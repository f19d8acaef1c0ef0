import json

import numpy as np
import pandas as pd
import pytest

import rankprior as rp
from tests.helpers import SAMPLES, STAR_PRIOR, THERMOSES, by_item, frame, python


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
    assert loaded.idata["posterior"].dataset.equals(
        thermos_fit.idata["posterior"].to_dataset().drop_dims("item")
    )
    STAR_PRIOR.save(tmp_path / "hand.json")
    assert rp.load(tmp_path / "hand.json") == STAR_PRIOR


def test_version_1_opens():
    fit = rp.load(SAMPLES / "prior-v1.json")
    expected = pd.read_csv(SAMPLES / "prior-v1-ranking.csv")
    table = rp.rank(frame([[0, 0], [1, 9], [30, 10]]), fit)
    pd.testing.assert_frame_equal(table[list(expected)], expected)
    assert fit.idata["posterior"]["concentration"].size >= 1000


@pytest.mark.parametrize(
    ("name", "mean", "strength"),
    [("prior-stars-v1.json", 3.55772, 1.67010), ("prior-groups-v1.json", 3.57807, 5.86481)],
)
def test_a_version_1_mixture_keeps_all_but_its_scoring(name, mean, strength, tmp_path):
    fit, saved = rp.load(SAMPLES / name), json.loads((SAMPLES / name).read_text())
    assert (fit.prior.mean, fit.prior.strength) == pytest.approx((mean, strength), rel=1e-4)
    fit.save(tmp_path / "again.json")
    again = json.loads((tmp_path / "again.json").read_text())
    assert (again["version"], rp.load(tmp_path / "again.json").prior) == (2, fit.prior)
    for field in ("summary", "levels", "weighting", "fit", "posterior"):
        assert again[field] == saved[field]
    if old := saved["grouping"]:
        new = again["grouping"]
        ours, theirs = (each["groups"]["category"] for each in (new, old))
        assert ours["shifts"] == [*theirs["shifts"], theirs["baseline"]]
        for field in ("labels", "variances", "unseen_variance"):
            assert ours[field] == theirs[field]
        ours, theirs = (each["covariates"]["price"] for each in (new, old))
        assert ours["knots"] == [theirs["low"], theirs["high"]]
        assert np.interp(theirs["centre"], ours["knots"], ours["shifts"]) == pytest.approx(0)
        assert np.diff(ours["shifts"]) / np.diff(ours["knots"]) == pytest.approx(theirs["per_unit"])
        assert new["separator"] == old["separator"]
        assert list(fit.explained.sd.isna()) == [False, True, False]


@pytest.mark.parametrize(
    "nodes", [[[1, 1], [10, 90]], [[5, 5], [5, 5]], [[9, 1, 1], [1, 1, 9]], [[1, 9, 1], [9, 1, 9]]]
)
def test_a_version_1_mixture_made_by_hand_opens(nodes, tmp_path):
    nodes, path = np.array(nodes), tmp_path / "prior.json"
    fields = {
        "levels": list(range(nodes.shape[1])),
        "pseudo_counts": [nodes.tolist()],
        "node_weights": [0.5, 0.5],
    }
    path.write_text(json.dumps(json.loads((SAMPLES / "prior-v1.json").read_text()) | fields))
    shares = (nodes / nodes.sum(axis=1, keepdims=True)).mean(axis=0)
    assert rp.load(path).prior.shares == pytest.approx(shares, abs=1e-3)


def test_a_version_1_posterior_keeps_its_counts_and_takes_the_new_scores():
    posterior = rp.load(SAMPLES / "posterior-stars-v1.parquet")
    rows = pd.read_parquet(SAMPLES / "posterior-stars-v1.parquet")
    assert np.array_equal(posterior.catalogue.counts, rows.filter(like="count:"))
    assert posterior.catalogue.weighting.half_life == 180 * 86400
    expected = rp.rank(posterior.catalogue, SAMPLES / "prior-groups-v1.json")
    pd.testing.assert_frame_equal(posterior.table(), expected)


@pytest.mark.parametrize(
    ("name", "prior"),
    [
        ("posterior-means-v1.parquet", STAR_PRIOR),
        ("posterior-v2.parquet", SAMPLES / "prior-v2.json"),
    ],
)
def test_a_posterior_of_means_stays_one(name, prior):
    means = {"item": list("abc"), "mean": [4.5, 3.0, 1.2], "count": [2, 40, 90]}
    means |= {"category": ["c0", "c4", "new"], "price": [9, 50, 20]}
    table = by_item(rp.load(SAMPLES / name).table())
    pd.testing.assert_frame_equal(table, by_item(rp.rank(pd.DataFrame(means), prior))[list(table)])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[: len(text) // 2], "cut short"),
        (lambda text: text[:5], "cut short"),
        (lambda text: text.replace('"version": 2', '"version": 99'), "version 99, newer"),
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
