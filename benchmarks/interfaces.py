"""Every command and function."""

import os
import tempfile
from pathlib import Path

import rankprior as rp
from benchmarks import data
from benchmarks.harness import COMMAND, run_command, timed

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
]
SIMULATIONS = ["catalogue", "marketplace", "crowd-error", "panel", "crowd"]


def inputs(large):
    return {
        "stars": data.as_table(data.long_tailed(100_000 if large else 50, 5, seed=7)),
        "panel": rp.simulate.panel(400 if large else 20, design="random", seed=7).ratings,
        "choices": rp.simulate.crowd(
            rp.study.design(7), people=3000 if large else 100, pairs_each=14
        ),
    }


def commands():
    """Seconds for one run, start-up included. The small inputs are 50 star items, 500 ordered
    ratings and 1,400 choices; the large ones 100,000 items, 10,000 ratings and 42,000 choices.
    """
    rows, home = {command: {"Command": f"`{command}`"} for command in COMMANDS}, Path.cwd()
    for size in ("Small", "Large"):
        with tempfile.TemporaryDirectory() as folder:
            for name, table in inputs(size == "Large").items():
                table.to_csv(Path(folder) / f"{name}.csv", index=False)
            os.chdir(folder)
            for command, row in rows.items():
                row[size] = round(run_command(COMMAND, *command.split())[0], 1)
            os.chdir(home)
    others = ["--help", *(f"simulate {name}" for name in SIMULATIONS)]
    return [
        *rows.values(),
        *(
            {"Command": f"`{each}`", "Small": round(run_command(COMMAND, *each.split())[0], 1)}
            for each in others
        ),
    ]


def _calls(stars, panel, choices):
    posterior, raters = rp.posterior(stars, "reference_stars"), rp.fit_raters(panel)
    some = list(stars.item_id[:50])
    return {
        "read_ratings": lambda: rp.read_ratings(stars),
        "Posterior.table": posterior.table,
        "Posterior.draw": posterior.draw,
        "Posterior.sample(100)": lambda: posterior.sample(100),
        "Posterior.prob_better": lambda: posterior.prob_better(*some[:2]),
        "Posterior.expected_loss, 50 items": lambda: posterior.expected_loss(some),
        "Posterior.enough_ratings": lambda: posterior.enough_ratings(0.1),
        "scores.miller_stars": lambda: rp.scores.miller_stars(posterior.catalogue.counts),
        "simulate.rank_history": lambda: rp.simulate.rank_history(stars, some[:1], ["wilson"]),
        "RaterFit.predictive_check": raters.predictive_check,
        "RaterFit.by_position": raters.by_position,
        "study.figures": lambda: rp.study.figures(choices),
    }


def functions():
    """Milliseconds in a warm process, on the same inputs, for what has no command of its own."""
    rows = {}
    for size in ("Small", "Large"):
        for name, call in _calls(**inputs(size == "Large")).items():
            rows.setdefault(name, {"Function": f"`{name}`"})[size] = round(1000 * timed(call)[0], 1)
    return list(rows.values())


TABLES = [commands, functions]
