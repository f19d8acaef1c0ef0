import numpy as np
import pandas as pd
import pytest
from scipy import stats

import rankprior as rp
from models.talton2019.fit import PUBLISHED, replicate

TOTALS = ["up_a", "down_a", "up_b", "down_b", "n_chose_a", "n_people"]


def test_the_design_has_one_pair_in_each_allowed_cell():
    design = rp.study.design(seed=3)
    assert design.category.value_counts(sort=False).tolist() == [40, 40, 100, 100]
    assert list(rp.study.categories(design)) == list(design.category)
    cells = rp.study.contention(design.assign(n_chose_a=1, n_people=1))
    assert (len(cells), cells.pairs.max()) == (280, 1)


def test_reliability_and_agreement_merge_a_pair_shown_both_ways():
    choices = pd.DataFrame([[2, 0, 80, 20, 30, 50], [80, 20, 2, 0, 40, 50]], columns=TOTALS)
    row = rp.study.reliability(choices).squeeze()
    assert (row.category, row.n_chose_a, row.reliability) == (4, 40, pytest.approx(0.2))
    assert rp.study.agreement(choices, "proportion").agreement.item() == pytest.approx(0.4)
    assert rp.study.agreement(choices, rp.scores.wilson).agreement.item() == pytest.approx(0.6)


def test_the_z_test_matches_the_chi_square_test():
    choices = pd.DataFrame([[2, 0, 80, 20, 30, 100], [2, 0, 80, 20, 41, 90]], columns=TOTALS)
    test = rp.study.display_differences(choices.assign(display=["complete", "counts"])).squeeze()
    assert test.p_value == pytest.approx(stats.chi2_contingency([[30, 70], [41, 49]], False).pvalue)
    assert test.differs


def test_times_are_trimmed_person_by_person():
    choices = pd.DataFrame(
        {
            "up_a": 2,
            "down_a": 0,
            "up_b": 8,
            "down_b": 2,
            "chosen": "a",
            "person": [1] * 10 + [2] * 10,
        }
    )
    row = rp.study.time_to_rank(choices.assign(seconds=[4] * 9 + [60] + [60] * 10)).squeeze()
    assert (row.n_timed, row.time) == (19, pytest.approx((9 * 4 + 600) / 19))


@pytest.mark.slow
def test_replications_on_fresh_designs_are_calibrated_to_the_paper():
    figures, _ = replicate(rp.load("talton2019"), range(5000, 5020))
    assert np.abs(figures.mean() - PUBLISHED).mean() < 1.5


def test_the_shipped_star_model_fits_its_experiments(data):
    table = rp.choose(data / "powell2017_counts.csv")
    share = table.n_chose_a / table.n_people
    assert 1 - ((table.p_a - share) ** 2).mean() / share.var(ddof=0) > 0.95
    assert not table.extrapolated.any()
