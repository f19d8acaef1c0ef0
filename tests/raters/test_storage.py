import pickle

import pandas as pd
import pymc as pm
import pytest
import xarray as xr
from scipy import stats

import rankprior as rp
from tests.helpers import SAMPLES, python
from tests.raters.conftest import INTERPRETED

SMALL = rp.simulate.panel(6, 8, design="none").ratings


def assert_same_fit(one, other):
    for name in ("tasks", "workers", "shift"):
        if getattr(one, name) is not None or getattr(other, name) is not None:
            pd.testing.assert_frame_equal(
                getattr(one, name), getattr(other, name), check_exact=True
            )
    assert str(one) == str(other)


@pytest.mark.slow
@pytest.mark.parametrize("which", ["fit", "changed_fit"])
def test_a_saved_fit_comes_back_whole(which, request, tmp_path):
    fit = request.getfixturevalue(which)
    fit.save(tmp_path / "fit.nc")
    loaded = rp.load(tmp_path / "fit.nc")
    assert_same_fit(loaded, fit)
    pd.testing.assert_frame_equal(loaded.predictive_check(20), fit.predictive_check(20))
    pd.testing.assert_frame_equal(loaded.summary(), fit.summary())
    assert loaded.idata.equals(fit.idata)
    (tmp_path / "cut.nc").write_bytes((tmp_path / "fit.nc").read_bytes()[:50_000])
    with pytest.raises(rp.InputError, match="cut short"):
        rp.load(tmp_path / "cut.nc")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["raters-v1.nc", "raters-nuts-gold-v1.nc", "raters-v2.nc"])
def test_every_version_opens_whole_and_saves_again(name, tmp_path):
    fit = rp.load(SAMPLES / name)
    assert (len(fit.tasks), len(fit.workers), list(fit.shift.end[:2])) == (5, 4, ["top", "bottom"])
    with xr.open_datatree(SAMPLES / name, engine="h5netcdf") as stored:
        assert fit.idata["posterior"].dataset.equals(stored["posterior"].dataset)
        assert list(fit.tasks.score) == list(stored["tasks"]["score"].to_numpy())
    assert {rv.name for rv in fit.model.free_RVs} <= set(fit.idata["posterior"].data_vars)
    fit.save(tmp_path / "again.nc")
    again = rp.load(tmp_path / "again.nc")
    assert_same_fit(again, fit)
    assert again.idata.equals(fit.idata)


def test_version_2_keeps_the_source_rows_and_a_pymc_hyperprior():
    model = rp.load(SAMPLES / "raters-v2.nc").model
    assert model.coords["row"] == (0, 1, *range(3, 20))
    density = pm.logp(model["bias_sd"], 0.5).eval(**INTERPRETED)
    assert density == pytest.approx(stats.gamma(4, scale=1 / 8).logpdf(0.5))


@pytest.mark.slow
def test_loading_and_printing_need_no_pymc():
    done = python(
        "import sys, rankprior as rp\n"
        "for fit in map(rp.load, sys.argv[1:]): print(fit, fit.summary(), fit.idata)\n"
        "assert not {'pymc', 'pytensor', 'numba', 'arviz_stats'} & set(sys.modules)",
        *SAMPLES.glob("raters*.nc"),
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("observed_data") == 3


@pytest.mark.slow
def test_a_pymc_hyperprior_survives_saving(gold_fits, tmp_path):
    fit = gold_fits[0]
    fit.save(tmp_path / "fit.nc")
    loaded = rp.load(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(loaded.placebo(), fit.placebo())
    density = pm.logp(loaded.model["bias_sd"], 0.5).eval(**INTERPRETED)
    assert density == pytest.approx(stats.gamma(4, scale=1 / 8).logpdf(0.5))


@pytest.mark.slow
def test_every_fit_pickles(fit, gold_fits, changed_fit):
    for each in (fit, *gold_fits, changed_fit, rp.load(SAMPLES / "raters-v1.nc")):
        names = set(each.model.named_vars)
        again = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(each))))
        assert_same_fit(again, each)
        assert again.idata.equals(each.idata)
        assert set(again.model.named_vars) == names


@pytest.mark.slow
def test_a_split_fit_pickles_with_a_hyperprior_that_plain_pickle_refuses():
    truncated = pm.Truncated.dist(pm.StudentT.dist(4, sigma=0.5), lower=0)
    parts = SMALL.assign(part=SMALL.worker < "w4")
    fit = rp.fit_raters(parts, split="part", hyperpriors={"bias_sd": truncated})
    again = pickle.loads(pickle.dumps(fit))
    assert_same_fit(again, fit)
    assert "Truncated" in again.parts[True].model.str_repr()
