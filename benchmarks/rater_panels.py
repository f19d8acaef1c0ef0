"""Task scores on real panels."""

import numpy as np
import pandas as pd

import rankprior as rp
from benchmarks import data
from benchmarks.rater_baselines import mixed_model, p910, plain_mean, z_scored_mean

EMOTIONS = ["anger", "disgust", "fear", "joy", "sadness", "surprise", "valence"]
PANELS = {
    "WordSim 2": ("wordsim_set2", {}),
    "MegaVeridicality": ("megaveridicality", {}),
    "Skating, performance": ("skating", {"criterion": "Performance"}),
    "Prior likelihood": ("prior_likelihood", {}),
    "NFLX": ("nflx_public_4outliers", {}),
    "Snow joy": ("snow2008_affect", {"dimension": "joy"}),
    "Snow valence": ("snow2008_affect", {"dimension": "valence"}),
}
FURTHER = {
    "Skating, transitions": ("skating", {"criterion": "Transitions"}),
    "Wang applicants, 20Q": ("wang2022_applicants", {"condition": "20Q"}),
    **{
        f"Snow {name}": ("snow2008_affect", {"dimension": name})
        for name in EMOTIONS
        if name not in ("joy", "valence")
    },
}


def rmse(scores, truth):
    return float(np.sqrt(((scores - truth) ** 2).mean()))


def scores_of(ratings, **options):
    return rp.fit_raters(ratings, **options).tasks.set_index("task").score


METHODS = {
    "rankprior": scores_of,
    "Mixed model": mixed_model,
    "z-scored mean": z_scored_mean,
    "P.910": p910,
}


def _relative_errors(panels, draws):
    rows = {}
    for name, (file, part) in panels.items():
        whole, errors = data.panel(file, **part), []
        for seed in range(draws):
            few = whole.sample(frac=1, random_state=seed).groupby("task").head(4)
            truth = plain_mean(whole.drop(few.index))
            methods = METHODS | {"mean": plain_mean}
            errors.append({key: rmse(method(few), truth) for key, method in methods.items()})
        mean = pd.DataFrame(errors).mean()
        rows[name] = mean[list(METHODS)] / mean["mean"]
    table = pd.DataFrame(rows).T
    table.loc["Average"] = table.mean()
    return table.map("{:.3f}".format).rename_axis("Panel").reset_index().to_dict("records")


def held_out_raters():
    """Each task keeps four random ratings, and the truth is the mean of all its others. The figures
    are root mean squared errors over the plain mean's, averaged over 10 such draws. The mixed model
    has crossed random intercepts for tasks and workers, fitted by REML.
    """
    return _relative_errors(PANELS, 10)


def further_panels():
    """The same on other panels, over 5 draws."""
    return _relative_errors(FURTHER, 5)


def snow_gold():
    """Snow's crowd against the experts' gold, as root mean squared error on the 90 tasks of each
    emotion that are not anchors, over 3 draws of 10 anchors. The calibrated mean is a straight line
    from the plain mean to gold, fitted to the same 10.
    """
    snow, errors = pd.read_csv(data.path("snow2008_affect.csv")), []
    for (_, part), seed in (
        (each, seed) for each in snow.groupby("dimension") for seed in range(3)
    ):
        gold, means = part.groupby("task").gold.first(), plain_mean(part)
        anchors = gold.sample(10, random_state=seed)
        line = np.polynomial.Polynomial.fit(means[anchors.index], anchors, 1)
        scores = {
            "rankprior, anchored": scores_of(part, gold=anchors.to_dict()),
            "Calibrated mean": pd.Series(line(means.to_numpy()), means.index),
            "Plain mean": means,
        }
        errors.append({name: rmse(each, gold.drop(anchors.index)) for name, each in scores.items()})
    return [pd.DataFrame(errors).mean().round(2).to_dict()]


def lazy_raters():
    """One bad rater is added to three real ones. The figures are the worst loss of correlation with
    the mean of the other real raters, over 3 trios and both likelihoods. MegaVeridicality gives one
    list of 68 tasks, on which real raters agree only weakly.
    """
    rows = []
    for name in ("WordSim 2", "NFLX", "MegaVeridicality"):
        table = data.panel(PANELS[name][0]).pivot_table("rating", "task", "worker")
        table = table.drop(columns=["w27", "w28", "w29", "w30"], errors="ignore")
        table, losses = table.loc[:, table.iloc[0].notna()].dropna(), []
        levels = np.arange(table.min(axis=None), table.max(axis=None) + 1)
        for seed, likelihood in ((seed, kind) for seed in range(3) for kind in ("auto", "normal")):
            rng = np.random.default_rng(seed)
            real = table.sample(frac=1, axis="columns", random_state=seed)
            trio, truth = real.iloc[:, :3].add_prefix("r"), real.iloc[:, 4:].mean(axis="columns")
            added = {
                kind: trio.assign(lazy=data.lazy_rater(kind, real.iloc[:, 3], levels, rng))
                for kind in data.LAZY_RATERS
            }
            found = {
                kind: scores_of(
                    each.stack().rename("rating").reset_index(), likelihood=likelihood
                ).corr(truth)
                for kind, each in ({"none": trio} | added).items()
            }
            losses.append({kind.capitalize(): found["none"] - found[kind] for kind in added})
        rows.append({"Panel": name, **pd.DataFrame(losses).max().map("{:.3f}".format)})
    return rows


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


TABLES = [held_out_raters, further_panels, snow_gold, lazy_raters, published_answers]
