"""Every command and function."""

import io
import re
import tempfile
from contextlib import chdir
from functools import partial

import numpy as np
from matplotlib.figure import Figure

import rankprior as rp
from benchmarks import data
from benchmarks.harness import COMMAND, run_command, timed
from rankprior.ranking.criteria import CLASSIC

# Each takes files named after their content, in a small and a large version.
COMMANDS = [
    "fit stars.csv -o prior.json",
    "rank stars.csv",
    "rank stars.csv --prior prior.json",
    "posterior stars.csv --prior prior.json -o posterior.parquet",
    "slate posterior.parquet",
    "evaluate stars.csv",
    "check stars.csv --prior prior.json",
    "sensitivity stars.csv --prior prior.json",
    "compare-order stars.csv stars.csv",
    "export prior.json --to postgres",
    "report stars.csv -o report.html",
    "raters panel.csv -o out",
    "choose choices.csv",
    "fit-choice choices.csv -o model.json",
    "crowd stars.csv",
    "simulate rank-history stars.csv --follow p1 --methods prior.json",
    "simulate crowd choices.csv --pairs-each 14",
]
WITHOUT_INPUT = [
    "--help",
    "simulate catalogue",
    "simulate marketplace",
    "simulate crowd-error",
    "simulate panel",
    "simulate shift-power --shift 0.3 --studies 2",
]


def inputs(large):
    stars = data.as_table(data.long_tailed(100_000 if large else 50, 5, seed=7))
    choices = rp.simulate.crowd(rp.study.design(7), people=3000 if large else 100, pairs_each=14)
    return {
        "stars": stars,
        "panel": rp.simulate.panel(400 if large else 20, seed=7).ratings,
        "choices": choices.assign(seconds=np.random.default_rng(7).lognormal(size=len(choices))),
    }


def commands():
    """Seconds for one run, start-up included. The small inputs are 50 star items, 500 ordered
    ratings and 1,400 choices; the large ones 100,000 items, 10,000 ratings and 42,000 choices.
    """
    rp.fit_raters(inputs(False)["panel"])  # so that the kernels are compiled
    rows = {command: {"Command": f"`{command}`"} for command in COMMANDS + WITHOUT_INPUT}
    for size, chosen in (("Small", rows), ("Large", COMMANDS)):
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            for name, table in inputs(size == "Large").items():
                table.to_csv(f"{name}.csv", index=False)
            for command in chosen:
                rows[command][size] = round(run_command(COMMAND, *command.split())[0], 1)
    return list(rows.values())


def _catalogue_calls(stars):
    fit = rp.fit_prior(stars)
    posterior, some = rp.posterior(stars, fit), list(stars.item_id[:50])
    counts, table, results = posterior.catalogue.counts, posterior.table(), rp.evaluate(stars)
    history = rp.simulate.rank_history(stars, some[:1], "wilson")
    posterior.thompson(10)
    posterior.save("posterior.parquet")
    return {
        "read_ratings": lambda: rp.read_ratings(stars),
        "fit_prior": lambda: rp.fit_prior(stars),
        "rank, given a prior": lambda: rp.rank(stars, fit),
        "posterior, given a prior": lambda: rp.posterior(stars, fit),
        "evaluate": lambda: rp.evaluate(stars),
        "predictive_check, given a prior": lambda: rp.predictive_check(stars, fit),
        "sensitivity, given a prior": lambda: rp.sensitivity(stars, fit),
        "compare_order": lambda: rp.compare_order(table, stars),
        "export_sql": lambda: rp.export_sql(fit, "postgres"),
        "report": lambda: rp.report(stars, "report.html"),
        "load, a posterior": lambda: rp.load("posterior.parquet"),
        "Prior.from_counts": lambda: rp.Prior.from_counts({"up": 4, "down": 10}),
        "Prior.with_strength": lambda: fit.prior.with_strength(20),
        "PriorFit.summary": fit.summary,
        "PriorFit.save": lambda: fit.save("prior.json"),
        "Posterior.table": posterior.table,
        "Posterior.draw": posterior.draw,
        "Posterior.sample, 100 draws": lambda: posterior.sample(100),
        "Posterior.thompson": lambda: posterior.thompson(10),
        "Posterior.prob_better": lambda: posterior.prob_better(*some[:2]),
        "Posterior.ranks": posterior.ranks,
        "Posterior.expected_loss, 50 items": lambda: posterior.expected_loss(some),
        "Posterior.enough_ratings": lambda: posterior.enough_ratings(0.1),
        "Posterior.update, 50 items": lambda: posterior.update(stars[:50]),
        "Posterior.save": lambda: posterior.save("posterior.parquet"),
        "ChoiceFit.rank": lambda: rp.load("powell2017").rank(stars),
        "ChoiceFit.inversions": lambda: rp.load("powell2017").inversions(stars),
        "simulate.catalogue": lambda: rp.simulate.catalogue(fit, len(stars)),
        "simulate.rank_history": lambda: rp.simulate.rank_history(stars, some[:1], "wilson"),
        "scores": [partial(score, counts, np.arange(1.0, 6)) for score in CLASSIC.values()],
        "plots, of a catalogue": [
            partial(_draw, rp.plots.prior, posterior),
            partial(_draw, rp.plots.shrinkage, table),
            partial(_draw, rp.plots.top_items, table),
            partial(_draw, rp.plots.evaluation, results),
            partial(_draw, rp.plots.rank_history, history),
        ],
    }


def _rater_calls(panel):
    fit = rp.fit_raters(panel)
    methods = "summary by_position divergence saturation_region predictive_check placebo compare"
    methods += " agreement contrasts"
    figures = (rp.plots.by_position, rp.plots.divergence, rp.plots.task_scores, rp.plots.workers)
    return {
        "fit_raters": lambda: rp.fit_raters(panel),
        **{f"RaterFit.{name}": getattr(fit, name) for name in methods.split()},
        "RaterFit.save": lambda: fit.save("fit.nc"),
        "simulate.panel": lambda: rp.simulate.panel(len(fit.workers)),
        "plots, of raters": [partial(_draw, figure, fit) for figure in figures],
    }


def _choice_calls(choices):
    fit, totals = rp.fit_choice(choices), choices.assign(n_chose_a=1, n_people=2)
    measures = "categories reliability display_differences time_to_rank contention figures"
    return {
        "fit_choice": lambda: rp.fit_choice(choices),
        "compare_rules": lambda: rp.compare_rules(choices),
        "choose": lambda: rp.choose(choices),
        "ChoiceFit.predict": lambda: fit.predict(choices),
        "ChoiceFit.log_predictive": lambda: fit.log_predictive(choices),
        "ChoiceFit.summary": fit.summary,
        "ChoiceFit.save": lambda: fit.save("model.json"),
        "study": [
            rp.study.design,
            partial(rp.study.agreement, choices, "wilson"),
            *(partial(getattr(rp.study, name), choices) for name in measures.split()),
        ],
        "plots, of choices": [
            partial(_draw, rp.plots.choice_fit, fit.predict(totals)),
            partial(_draw, rp.plots.contention, rp.study.contention(choices)),
        ],
        "plots, of simulations": [
            partial(_draw, rp.plots.marketplace, rp.simulate.marketplace(steps=8)),
            partial(_draw, rp.plots.crowd_error, rp.simulate.crowd_error()),
        ],
    }


def _draw(figure, content):
    figure(content, ax=Figure().subplots()).figure.savefig(io.BytesIO(), format="png")


def functions():
    """Milliseconds for one call in a warm process, on the same inputs. A row for a module gives its
    slowest function, and figures are rendered to PNG. The other simulators are timed above.
    """
    rows = {}
    for size in ("Small", "Large"):
        stars, panel, choices = inputs(size == "Large").values()
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            calls = _catalogue_calls(stars) | _rater_calls(panel) | _choice_calls(choices)
            for name, own in calls.items():
                seconds = max(timed(call)[0] for call in (own if isinstance(own, list) else [own]))
                label = re.sub(r"^[\w.]+", r"`\g<0>`", name)
                rows.setdefault(name, {"Function": label})[size] = float(f"{1000 * seconds:.2g}")
    return list(rows.values())


TABLES = [commands, functions]
