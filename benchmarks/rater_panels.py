"""The rater model on real panels."""

import numpy as np
import pandas as pd

import rankprior as rp
from benchmarks import data

SCRAMBLED = ["w27", "w28", "w29", "w30"]


def p910(ratings):
    """Return ITU-T P.910's scores: alternate biases, inconsistencies and weighted means."""
    table = ratings.pivot_table("rating", "task", "worker")
    scores = table.mean(axis=1)
    for _ in range(1000):
        misses = table.sub(scores, axis=0)
        weights = table.notna() / (misses.var(ddof=0) + 1e-8)
        new = ((table - misses.mean()) * weights).sum(axis=1) / weights.sum(axis=1)
        if np.linalg.norm(new - scores) < 1e-8:
            break
        scores = new
    return scores + table.sub(scores, axis=0).mean().mean()


def rmse(scores, truth):
    return float(np.sqrt(((scores - truth) ** 2).mean()))


def scores_of(ratings, **options):
    return rp.fit_raters(ratings, **options).tasks.set_index("task").score


def task_scores():
    """Root mean squared error of task scores. For NFLX, each video keeps 4 random ratings out of
    30, and the truth is the mean of the sound raters who were not drawn; the figures average 30
    such draws. For Snow, each of the 7 emotions is fitted alone, without gold, and the truth is
    gold.
    """
    whole, errors = pd.read_csv(data.path("nflx_public_4outliers.csv")), []
    for seed in range(30):
        few = whole.groupby("task").sample(4, random_state=seed)
        truth = (
            whole.drop(few.index).query("worker not in @SCRAMBLED").groupby("task").rating.mean()
        )
        errors.append(_errors(few, truth))
    snow = pd.read_csv(data.path("snow2008_affect.csv"))
    return [
        {"Panel": "NFLX, 4 per video", **pd.DataFrame(errors).mean()},
        {"Panel": "Snow affect", **_errors(snow, snow.groupby("task").gold.first(), "dimension")},
    ]


def _errors(ratings, truth, split=None):
    parts = [part for _, part in ratings.groupby(split)] if split else [ratings]
    scores = {
        "Default": scores_of(ratings, split=split),
        "With slopes": scores_of(ratings, split=split, slope=True),
        "Normal likelihood": scores_of(ratings, split=split, likelihood="normal"),
        "Plain mean": ratings.groupby("task").rating.mean(),
        "P.910": pd.concat(map(p910, parts)),
    }
    return {name: rmse(each, truth) for name, each in scores.items()}


def published_answers():
    """The four least reliable of the 30 NFLX raters, of whom w27 to w30 were scrambled by a fault;
    and correlations with the published answers to the P.910 example, under the normal likelihood.
    """
    workers = rp.fit_raters(data.path("nflx_public_4outliers.csv")).workers
    fit = rp.fit_raters(data.path("p910_sample.csv"), likelihood="normal")
    answers = pd.read_csv(data.path("p910_sample_expected.csv")).set_index(["quantity", "id"]).value
    return [
        {
            "Least reliable": ", ".join(sorted(workers.nsmallest(4, "reliability").worker)),
            "P.910 scores": f"{fit.tasks.set_index('task').score.corr(answers['mos']):.4f}",
            "P.910 biases": f"{fit.workers.set_index('worker').bias.corr(answers['bias']):.4f}",
        }
    ]


def wang_shifts():
    """The crowd's shifts in the two Wang files, with 90% intervals, beside a placebo fit on
    shuffled order. The gain is in log probability of held-out workers over the model without a
    shift, with its standard error.
    """
    rows = []
    for file, split in [("sequential", "experiment"), ("applicants", "condition")]:
        for part, fit in rp.fit_raters(
            data.path(f"wang2022_{file}.csv"), split=split
        ).parts.items():
            placebo, gain = fit.placebo(), fit.compare().iloc[0]
            row = {"Panel": f"{file}, {part}"}
            for at, end in enumerate(["top", "bottom"]):
                row |= {
                    f"After the {end}": _shift(fit.shift, at),
                    f"Placebo, {end}": _shift(placebo, at),
                }
            rows.append(row | {"Gain": f"{gain.gain:+.1f} ± {gain.gain_se:.1f}"})
    return rows


def _shift(table, at):
    row = table.iloc[at]
    return (
        "" if pd.isna(row["shift"]) else f"{row['shift']:+.2f} ({row.lower:+.2f}, {row.upper:+.2f})"
    )


TABLES = [task_scores, published_answers, wang_shifts]
