"""Speed of sampling and evaluation."""

import numpy as np
import pandas as pd

import rankprior as rp
from benchmarks import data
from benchmarks.harness import python_call, run_command, timed


def made_up(items, levels):
    table = data.as_table(data.long_tailed(items, levels))
    return table, rp.posterior(table)


def slates():
    """Median times in a warm process, on a million made-up items. The NumPy baseline draws every
    item from one Beta or one Dirichlet and partitions, which for stars is less work than the fitted
    mixture that rankprior draws from. For candidates it first looks the ids up in a dictionary.
    """
    rows, rng = [], np.random.default_rng(0)
    for name, levels in [("Up/down", 2), ("Five stars", 5)]:
        table, posterior = made_up(1_000_000, levels)
        shapes = posterior.catalogue.counts + posterior.prior.strength * posterior.prior.shares
        down, up = shapes[:, :2].T.copy()

        def best(values):
            top = np.argpartition(values, -10)[-10:]
            return top[np.argsort(-values[top])]

        def everything(shapes=shapes, up=up, down=down, values=posterior.utilities):
            if len(values) == 2:
                return best(rng.beta(up, down))
            gammas = rng.standard_gamma(shapes)
            return best(gammas @ values / (gammas @ np.ones(len(values))))

        first = timed(lambda posterior=posterior: posterior.thompson(10, seed=rng))[0]
        ours = timed(lambda posterior=posterior: posterior.thompson(10, seed=rng), 201)[0]
        rows.append(
            _row(f"{name}, top 10", ours, timed(everything, 21)[0])
            | {"First call, s": round(first, 2)}
        )
        if levels == 2:
            places, ids = (
                {item: at for at, item in enumerate(table.item_id)},
                table.item_id.sample(1000, random_state=0).tolist(),
            )

            def listed(places=places, ids=ids, up=up, down=down):
                at = np.array([places[item] for item in ids])
                return [ids[top] for top in best(rng.beta(up[at], down[at]))]

            ours = timed(
                lambda posterior=posterior, ids=ids: posterior.thompson(10, ids, rng), 2001
            )[0]
            rows.append(_row("Up/down, 10 of 1,000 candidates", ours, timed(listed, 2001)[0]))
    return rows


def _row(name, ours, theirs):
    return {
        "Slate": name,
        "rankprior, ms": round(1000 * ours, 3),
        "NumPy, ms": round(1000 * theirs, 3),
        "Ratio": f"{theirs / ours:.2f}x",
    }


def updates():
    """The median time to add 100 ratings, over 101 updates in a row."""
    rows = []
    for items in (10_000, 1_000_000):
        table, posterior = made_up(items, 2)
        seconds = []
        for seed in range(101):
            change = pd.DataFrame(
                {"item": table.item_id.sample(100, random_state=seed), "rating": 1}
            )
            took, posterior = timed(
                lambda posterior=posterior, change=change: posterior.update(add=change)
            )
            seconds.append(took)
        rows.append({"Items": items, "Milliseconds": round(1000 * float(np.median(seconds)), 1)})
    return rows


def rank_intervals(levels):
    return len(made_up(100_000, levels)[1].ranks())


def larger_jobs():
    """Rank intervals run in a fresh process, the fit included. `evaluate` and `fit_prior` both
    start from the file, in a warm process.
    """
    rows = []
    for name, levels in [("up/down", 2), ("star", 5)]:
        seconds, peak = run_command(*python_call(rank_intervals, levels))
        rows.append(
            {
                "Job": f"Rank intervals, 100,000 {name} items",
                "Seconds": round(seconds, 1),
                "Peak GB": round(peak, 2),
            }
        )
    for name, function in [("fit_prior", rp.fit_prior), ("evaluate", rp.evaluate)]:
        rows.append(
            {
                "Job": f"`{name}` on Steam",
                "Seconds": round(
                    timed(lambda function=function: function(data.path("Steam")), 3)[0], 2
                ),
            }
        )
    return rows


TABLES = [slates, updates, larger_jobs]
