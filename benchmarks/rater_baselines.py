"""What researchers use today to score tasks from a table of worker, task and rating."""

import numpy as np
import pandas as pd
from scipy.optimize import minimize


def plain_mean(ratings):
    return ratings.groupby("task").rating.mean()


def z_scored_mean(ratings):
    """Standardise each worker, average, and return to the scale of an average worker."""
    by_worker = ratings.groupby("worker").rating
    spread = by_worker.transform("std")
    z = ((ratings.rating - by_worker.transform("mean")) / spread.where(spread > 0)).fillna(0)
    return ratings.rating.mean() + spread.mean() * z.groupby(ratings.task).mean()


def p910(ratings):
    """Return ITU-T P.910's scores: alternate biases, inconsistencies and weighted means."""
    table = ratings.pivot_table("rating", "task", "worker")
    values, rated = table.fillna(0).to_numpy(), table.notna().to_numpy()
    scores = table.mean(axis=1).to_numpy()
    for _ in range(1000):
        misses = np.where(rated, values - scores[:, None], np.nan)
        bias, weights = np.nanmean(misses, axis=0), rated / (np.nanvar(misses, axis=0) + 1e-8)
        last, scores = scores, ((values - bias) * weights).sum(axis=1) / weights.sum(axis=1)
        if np.linalg.norm(scores - last) < 1e-8:
            break
    return pd.Series(scores + bias.mean(), table.index)


def mixed_model(ratings):
    """Return the predictions of `rating ~ (1 | task) + (1 | worker)`, fitted by REML."""
    (worker, workers), (task, tasks) = pd.factorize(ratings.worker), pd.factorize(ratings.task)
    y = ratings.rating.to_numpy(float) - ratings.rating.mean()
    # Henderson's equations, with the tasks eliminated since their block is diagonal.
    x = np.c_[np.ones(len(y)), np.eye(len(workers))[worker]]
    crossed, gram = pd.DataFrame(x).groupby(task).sum().to_numpy().T, x.T @ x
    totals = np.bincount(task, y)

    def solve(log_ratios):
        for_tasks, for_workers = np.exp(log_ratios)
        diagonal = np.bincount(task) + for_tasks
        reduced = gram - crossed / diagonal @ crossed.T
        reduced += np.diag([0] + [for_workers] * len(workers))
        rest = np.linalg.solve(reduced, x.T @ y - crossed @ (totals / diagonal))
        effects = (totals - crossed.T @ rest) / diagonal
        deviance = (len(y) - 1) * np.log(y @ y - rest @ (x.T @ y) - effects @ totals)
        deviance += np.log(diagonal).sum() + np.linalg.slogdet(reduced)[1]
        return deviance - log_ratios @ [len(tasks), len(workers)], rest[0] + effects

    best = minimize(lambda at: solve(at)[0], [0, 0], bounds=[(-8, 12)] * 2)
    return pd.Series(ratings.rating.mean() + solve(best.x)[1], tasks)
