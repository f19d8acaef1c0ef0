import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rankprior as rp
from benchmarks.data import panel
from rankprior.raters.agreement import NO_SIGNAL, agreement_table, signal_note
from rankprior.raters.options import Settings
from rankprior.raters.reading import read_panels

_ = np.nan
# Shrout and Fleiss (1979), table 2, and Krippendorff (2011), with a row for each task.
JUDGES = [[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]]
OBSERVERS = np.transpose(
    [
        [1, 2, 3, 3, 2, 1, 4, 1, 2, _, _, _],
        [1, 2, 3, 3, 2, 2, 4, 1, 2, 5, _, 3],
        [_, 3, 3, 3, 2, 3, 4, 2, 2, 5, 1, _],
        [1, 2, 3, 3, 2, 4, 4, 1, 2, 5, 1, _],
    ]
)


def long(matrix):
    table = pd.DataFrame(matrix).rename_axis(index="task", columns="worker")
    return table.stack().dropna().rename("rating").reset_index()


def read(ratings):
    return read_panels(ratings, Settings(), None, None, {})[0][None]


def agreement(ratings, tail=0.05):
    return agreement_table(read(ratings), (tail, 1 - tail)).set_index("statistic")


def test_shrout_and_fleiss():
    found = agreement(long(JUDGES), 0.025)[:6]
    assert list(found.estimate) == pytest.approx([0.17, 0.29, 0.71, 0.44, 0.62, 0.91], abs=0.005)
    # The bounds that R's psych package gives for this table.
    assert list(found.lower) == pytest.approx([-0.13, 0.02, 0.34, -0.88, 0.07, 0.68], abs=0.005)
    assert list(found.upper) == pytest.approx([0.72, 0.76, 0.95, 0.91, 0.93, 0.99], abs=0.005)


def test_krippendorff():
    assert list(agreement(long(OBSERVERS)).estimate[6:]) == pytest.approx(
        [0.849, 0.815, 0.743], abs=0.0005
    )


@pytest.mark.slow
def test_intervals_hold_the_truth_in_incomplete_panels():
    rng, held = np.random.default_rng(0), []
    truth = pd.Series({"ICC(2,1)": 1 / 2.25, "ICC(3,1)": 1 / 2, "alpha (interval)": 1 / 2.25})
    for _ in range(200):
        values = rng.normal(size=(40, 1)) + rng.normal(0, 0.5, 60) + rng.normal(size=(40, 60))
        found = agreement(long(values).sample(frac=0.12, random_state=rng)).loc[truth.index]
        held.append(truth.between(found.lower, found.upper))
    assert list(np.mean(held, axis=0)) == pytest.approx([0.9] * 3, abs=3 * np.sqrt(0.09 / 200))


@given(st.integers(0, 999), st.floats(0.1, 10), st.floats(-5, 5))
def test_units_row_order_and_second_ratings_change_nothing(seed, unit, origin):
    rng = np.random.default_rng(seed)
    ratings = long(rng.normal(size=(12, 1)) + rng.normal(size=(12, 4))).drop(index=[1, 6])
    other = pd.concat([ratings, ratings[:3]]).sample(frac=1, random_state=rng)
    other["rating"] = origin + unit * other.rating
    pd.testing.assert_frame_equal(agreement(other), agreement(ratings), atol=1e-6)


def test_perfect_agreement_and_none_to_measure():
    same = agreement(long(np.repeat(np.arange(1, 6)[:, None], 3, axis=1)))
    assert same[["estimate", "lower", "upper"]].to_numpy() == pytest.approx(1)
    alone = long([[1], [2], [3]])
    assert signal_note(read(alone)) is None
    with pytest.raises(rp.InputError, match="two workers"):
        agreement(alone)


def test_only_the_crowd_of_dialsummeval_has_no_signal(data):
    crowd, experts = (
        signal_note(read(panel(f"dialsumm_{who}", criterion="relevance")))
        for who in ("mturk", "experts")
    )
    assert (crowd.startswith(NO_SIGNAL), experts) == (True, None)


@pytest.mark.slow
def test_a_panel_without_signal_says_so_first(cli, tmp_path):
    ratings = long(np.random.default_rng(0).integers(1, 6, (80, 5)))
    ratings.to_csv(tmp_path / "in.csv", index=False)
    assert cli("raters", tmp_path / "in.csv", "-o", tmp_path).err.startswith(NO_SIGNAL)
    fit = rp.load(tmp_path / "fit.nc")
    assert (str(fit).index(NO_SIGNAL), str(fit).count(NO_SIGNAL)) == (0, 1)
    assert fit.findings[0].startswith(NO_SIGNAL)
