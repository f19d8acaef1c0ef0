"""Intraclass correlations and Krippendorff's alpha, for complete and incomplete panels."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, hstack
from scipy.sparse.linalg import lsqr
from scipy.special import fdtri, stdtrit

from rankprior.arrays import Floats, Ints, ratio
from rankprior.errors import InputError
from rankprior.raters.panel import Panel

NO_SIGNAL = "The ratings carry almost no signal"
# Below this reliability, the tasks' means are mostly noise.
FAINT = 0.3
MEANINGS = {
    "1": "agreement, if each task had other workers",
    "2": "agreement, counting workers' biases as error",
    "3": "consistency, with workers' biases removed",
}


def agreement_table(panel: Panel, tails: tuple[float, float]) -> pd.DataFrame:
    panel = _first_ratings(panel)
    if len(panel.rows) <= len(np.unique(panel.task)) or len(np.unique(panel.task)) < 2:
        raise InputError("Agreement needs two tasks, and a task that two workers rated.")
    anova = Anova(panel)
    single = {form: anova.icc(form, tails) for form in MEANINGS}
    rows = [(f"ICC({form},1)", *single[form], f"one rating: {MEANINGS[form]}") for form in single]
    rows += [
        (
            f"ICC({form},k)",
            *anova.of_mean(single[form]),
            f"a task's mean of {anova.k:.3g} ratings: {MEANINGS[form]}",
        )
        for form in single
    ]
    rows += [
        (f"alpha ({metric})", *_alpha(panel, metric, tails), f"Krippendorff's, for {metric} data")
        for metric in ("interval", "ordinal", "nominal")
    ]
    return pd.DataFrame(rows, columns=["statistic", "estimate", "lower", "upper", "meaning"])


def signal_note(panel: Panel) -> str | None:
    """Return a warning if workers hardly agree on which tasks are better."""
    anova = Anova(_first_ratings(panel))
    reliability = anova.of_mean(anova.icc("3", (0.05, 0.95)))[0]
    if not reliability < FAINT:
        return None
    return (
        f"{NO_SIGNAL}: workers hardly agree on which tasks are better, so the differences between "
        f"tasks are mostly noise. ICC(3,k) is {reliability:.2f}."
    )


def _first_ratings(panel: Panel) -> Panel:
    """A worker who rates a task again would otherwise be counted as agreeing with another."""
    repeats = panel.rows.duplicated(["worker", "task"])
    return panel.with_rows(panel.rows[~repeats]) if repeats.any() else panel


@dataclass(frozen=True, eq=False)
class Anova:
    """Mean squares for Shrout and Fleiss's correlations.

    Tasks are adjusted for workers and workers for tasks (Henderson's third method), which changes
    nothing in a complete panel.
    """

    panel: Panel

    @cached_property
    def _sizes(self) -> Ints:
        n = np.bincount(self.panel.task)
        return n[n > 0]

    @property
    def k(self) -> float:
        """The effective number of ratings of a task."""
        n = self._sizes
        return float(ratio(n.sum() - (n**2).sum() / n.sum(), len(n) - 1))

    @cached_property
    def _squares(self) -> tuple[Any, ...]:
        """The sums of squares around the mean, the tasks' means, the workers' means, and both."""
        panel = self.panel
        y, rows = panel.rating - panel.rating.mean(), np.arange(len(panel.rows))
        # Columns of unit length let the solver converge in few steps.
        both = hstack(
            [
                csr_array((np.bincount(codes)[codes] ** -0.5, (rows, codes)))
                for codes in (panel.task, panel.worker)
            ]
        ).tocsr()
        left = y - both @ lsqr(both, y, atol=1e-9, btol=1e-9)[0]
        by_task, by_worker = y - panel.task_means(y)[panel.task], panel.centred(y)
        return y @ y, by_task @ by_task, by_worker @ by_worker, left @ left

    def icc(self, form: str, tails: tuple[float, float]) -> Floats:
        """Return the correlation between single ratings, and its bounds."""
        panel, (total, by_task, by_worker, left) = self.panel, self._squares
        size, tasks, workers = len(panel.rows), len(self._sizes), len(panel.workers)
        groups = int(panel.groups[0].max()) + 1
        if form == "1":
            df_task, df_error, k = tasks - 1, size - tasks, self.k
            task, error = ratio(total - by_task, df_task), ratio(by_task, df_error)
        else:
            df_task, df_error = tasks - groups, size - tasks - workers + groups
            task, error = ratio(by_worker - left, df_task), ratio(left, df_error)
            k = float(ratio(size - workers, df_task))
        with np.errstate(all="ignore"):
            # The variance that counts as error: the residual and, in form 2, the workers'.
            noise, df = error, np.asarray(df_error, float)
            if form == "2":
                df_worker, share = workers - groups, ratio(workers - groups, size - tasks)
                worker = ratio(by_task - left, df_worker)
                noise = share * worker + (1 - share) * error
                odds = max(float(ratio(task - error, noise, 0.0)), 0)
                parts = np.array([odds * share * worker, (1 + odds * (1 - share)) * error])
                # Satterthwaite's degrees of freedom.
                df = ratio(parts.sum() ** 2, parts**2 @ ratio(1, [df_worker, df_error]), df_error)
            moved = task / np.append(1, fdtri(df_task, df, tails[::-1]))
            return (moved - error) / (moved - error + k * noise)

    def of_mean(self, single: Floats) -> Floats:
        """Step correlations up to the mean of `k` ratings, as Spearman and Brown did."""
        return ratio(self.k * single, (1 + (self.k - 1) * single).clip(min=0), -np.inf)


def _alpha(panel: Panel, metric: str, tails: tuple[float, float]) -> Floats:
    """Return Krippendorff's alpha, with bounds from a jackknife of log(1 - alpha) over tasks."""
    paired = np.bincount(panel.task)[panel.task] > 1
    task, values = pd.factorize(panel.task[paired])[0], panel.rating[paired]
    m, n = np.bincount(task).astype(float), len(values)
    # Distances of ordered pairs are summed within each task, overall, and without each task.
    if metric == "nominal":
        counts = csr_array((np.ones(n), (task, pd.factorize(values)[0])))
        totals, matches = counts.sum(axis=0), (counts * counts).sum(axis=1)
        within, overall = m**2 - matches, n**2 - totals @ totals
        without = (n - m) ** 2 - (totals @ totals - 2 * counts @ totals + matches)
    else:
        # The ordinal distance is the interval one between mid-ranks.
        values = pd.Series(values).rank().to_numpy() if metric == "ordinal" else values
        sums, squares = (np.bincount(task, (values - values.mean()) ** power) for power in (1, 2))
        within, overall = 2 * (m * squares - sums**2), 2 * n * squares.sum()
        without = 2 * ((n - m) * (squares.sum() - squares) - sums**2)
    within = within.clip(min=0) / (m - 1)
    with np.errstate(all="ignore"):
        disagreement = (n - 1) * within.sum() / overall
        logs = np.log((n - m - 1) * (within.sum() - within) / without)
        error = np.sqrt((len(m) - 1) * logs.var()) if disagreement else 0.0
        return 1 - disagreement * np.exp(np.append(0, -error * stdtrit(len(m) - 1, tails)))
