"""Calibration of the rater model."""

import numpy as np

import rankprior as rp

STUDIES = 100
CASES = {
    "Shift +0.6": {"shift": 0.6},
    "Shift -0.6": {"shift": -0.6},
    "No shift": {"shift": 0},
    "No shift; slopes vary (log sd 0.2)": {"shift": 0, "slope_sd": 0.2},
    "No shift; ratings drift by 0.5": {"shift": 0, "drift": 0.5},
    "No shift; 0.2 of the previous rating carries over": {"shift": 0, "terms": {"carry": (0.2, 0)}},
}


def coverage():
    """Each row is 100 simulated forward/reverse studies of 44 workers and 25 tasks, fitted with the
    defaults. The figures are the shares of 90% intervals that hold the truth. For the shift, chance
    alone moves a share by about 3 points.
    """
    rows = []
    for number, (name, case) in enumerate(CASES.items()):
        seeds = range(number * STUDIES, (number + 1) * STUDIES)
        estimate, *held = np.mean([_one_study(case, seed) for seed in seeds], axis=0)
        shares = dict(zip(["Shift", "Scores", "Biases"], map("{:.1%}".format, held), strict=True))
        rows.append({"Truth": name, "Mean estimate": f"{estimate:+.3f}", **shares})
    return rows


def _one_study(case, seed):
    study = rp.simulate.panel(seed=seed, **case)
    fit = rp.fit_raters(study.ratings)
    crowd = fit.shift.iloc[0]
    return (
        crowd["shift"],
        crowd.lower < case["shift"] < crowd.upper,
        study.tasks.score.between(fit.tasks.lower, fit.tasks.upper).mean(),
        study.workers.bias.between(fit.workers.bias_lower, fit.workers.bias_upper).mean(),
    )


TABLES = [coverage]
