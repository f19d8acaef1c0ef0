from datetime import timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest

import rankprior as rp
from tests.helpers import STAR_PRIOR, by_item, counts_of, frame

LOG = pd.DataFrame(
    {
        "item": list("aabc"),
        "rating": [5, 1, 4, 3],
        "helpful": [2, 0.5, 1, 1],
        "date": pd.to_datetime(["2024-03-20", "2024-02-19", "2024-01-20", "2024-04-25"]),
    }
)
DECAY = {"half_life": "30d", "as_of": "2024-03-20"}
EXPECTED = {
    "a": pytest.approx([0.25, 0, 0, 0, 2]),
    "b": pytest.approx([0, 0, 0, 0.25, 0]),
    "c": [0] * 5,
}
SPELLINGS = {
    "datetime": lambda dates: dates,
    "zoned": lambda dates: dates.dt.tz_localize("UTC").dt.tz_convert("Asia/Kolkata"),
    "ISO date": lambda dates: dates.dt.strftime("%Y-%m-%d"),
    "ISO time": lambda dates: dates.dt.strftime("%Y-%m-%dT%H:%M:%SZ"),
    "day first": lambda dates: dates.dt.strftime("%d/%m/%Y"),
    "month name": lambda dates: dates.dt.strftime("%d %b %Y"),
    "compact": lambda dates: dates.dt.strftime("%Y%m%d"),
    "Unix": lambda dates: dates.astype("int64") // 10**6,
    "milliseconds": lambda dates: dates.astype("int64") // 10**3,
    "spreadsheet": lambda dates: (dates - pd.Timestamp("1899-12-30")).dt.days,
}


@pytest.mark.slow
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_weights_and_decay_in_every_engine(spelling, tmp_path):
    log = LOG.assign(date=SPELLINGS[spelling](LOG.date))
    log.to_csv(tmp_path / "log.csv", index=False)
    log.to_parquet(tmp_path / "log.parquet")
    for source in (log, pl.from_pandas(log), tmp_path / "log.csv", tmp_path / "log.parquet"):
        assert counts_of(source, weight="helpful", **DECAY) == EXPECTED


def test_the_data_decay_and_the_prior_does_not():
    table = rp.rank(LOG, STAR_PRIOR, half_life=timedelta(days=1), as_of="2030-01-01")
    fresh = rp.rank(frame([[0] * 5]), STAR_PRIOR).iloc[0]
    assert table[["score", "lower"]].to_numpy() == pytest.approx(
        np.tile([fresh.score, fresh.lower], (3, 1))
    )


@pytest.mark.slow
def test_settings_are_saved_with_the_prior(tmp_path):
    earlier = LOG[:3]
    rp.fit_prior(earlier, weight="helpful", **DECAY).save(tmp_path / "prior.json")
    assert list(by_item(rp.rank(earlier, tmp_path / "prior.json")).n) == pytest.approx([2.25, 0.25])
    with pytest.raises(rp.InputError, match=r"newer than the prior's.*`as_of=`"):
        rp.rank(LOG, tmp_path / "prior.json")
    assert by_item(rp.rank(LOG, tmp_path / "prior.json", as_of="latest")).n["c"] == 1


def test_an_update_under_decay_equals_a_rebuild():
    posterior = rp.posterior(LOG[:3], STAR_PRIOR, weight="helpful", **DECAY)
    rebuilt = rp.rank(LOG, STAR_PRIOR, weight="helpful", half_life="30d", as_of="2024-05-01")
    pd.testing.assert_frame_equal(
        posterior.update(add=LOG[3:], as_of="2024-05-01").table(), rebuilt
    )


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (LOG, {"half_life": "30d"}, "`as_of=`"),
        (LOG, {"half_life": "3 fortnights", "as_of": "latest"}, "as in 12h"),
        (LOG, {"half_life": 30, "as_of": "soon"}, "Write a time"),
        (LOG.drop(columns="date"), DECAY, "no time column"),
        (
            LOG.assign(helpful=[1, -1, 1, 1]),
            {"weight": "helpful"},
            "row 2, column 'helpful'.*negative",
        ),
        (LOG.assign(helpful=[1, 1, None, 1]), {"weight": "helpful"}, "row 3.*is no weight"),
        (
            LOG.assign(date=["2024-01-01", "x", "2024-01-01", "2024-01-01"]),
            DECAY,
            "row 2, column 'date'",
        ),
        (frame([[1, 2]]), DECAY, "one row per rating"),
    ],
)
def test_errors_name_the_cause(source, options, message):
    with pytest.raises(rp.InputError, match=message):
        rp.read_ratings(source, **options)
