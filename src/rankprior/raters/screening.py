"""Find the workers whose ratings clearly say nothing of the tasks, or the reverse.

They are set aside before the fit. Inside it, one who never varies would pass for noiseless and
distort the population that all the others are drawn from.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import bdtrc, ndtri

from rankprior.arrays import Flags, Floats, ratio
from rankprior.errors import InputError
from rankprior.raters.panel import Panel

FEWEST_RATINGS, ROUNDS = 5, 3
# The chance of setting aside any sound worker in a panel, were they all alike.
FALSE_ALARM = 0.01
# A sound worker's correlation, on Fisher's scale, is at least this share of a typical one's.
SOUND_SHARE = 0.5
# The share of one answer that is nearly constant, and how much more often than the others a sound
# worker may give it. Both are higher at an end, where mere leniency or harshness piles answers up.
NEARLY_CONSTANT, LEEWAY = 0.8, 0.05
NEARLY_CONSTANT_AT_END, LEEWAY_AT_END = 0.95, 0.2


@dataclass(frozen=True, eq=False)
class Screened:
    """A whole panel, and for each worker the reason for setting them aside, or an empty one."""

    whole: Panel
    reasons: Any

    @property
    def aside(self) -> Flags:
        return self.reasons != ""

    @cached_property
    def kept(self) -> Panel:
        whole = self.whole
        return whole.with_rows(whole.rows[~self.aside[whole.worker]]) if any(self.aside) else whole


def keep_all(panel: Panel) -> Screened:
    return Screened(panel, np.full(len(panel.workers), ""))


def screen_workers(panel: Panel, rounded: bool) -> Screened:
    """Set aside constant, careless and contrary workers, where the evidence is beyond doubt."""
    alarm = FALSE_ALARM / max(len(panel.workers), 10)
    repetitive = _repetitive(panel, rounded, alarm)
    weights = np.where(repetitive, 0.0, 1.0)
    # Were half the workers careless, the typical one would be too. So start from the better ones.
    z, _, error = _correlations(panel, weights)
    weights[z < SOUND_SHARE * np.quantile(z - 2 * error, 0.75)] = 0
    for _ in range(ROUNDS):
        z, expected, error = _correlations(panel, weights)
        constant = repetitive & (z < np.maximum(SOUND_SHARE * expected, 3 * error))
        poor = (z + 2 * error < SOUND_SHARE * expected) & (z < expected + ndtri(alarm) * error)
        poor &= ~constant
        contrary = poor & (z < -3 * error)
        # It takes a larger group that agrees to call anyone wrong.
        if (~constant & ~poor).sum() <= max(contrary.sum(), 1):
            poor[:] = contrary[:] = False
        weights = np.where(constant | poor, 0.0, 1.0)
    if constant.all():
        raise InputError("No worker's ratings vary enough, so no task can be told from another.")
    kinds = [constant, contrary, poor]
    return Screened(panel, np.select(kinds, ["constant", "contrary", "careless"], ""))


def _repetitive(panel: Panel, rounded: bool, alarm: float) -> Flags:
    """Mark workers who nearly always give one answer, far more than others do on their tasks."""
    n, rows = panel.sizes, panel.rows[["worker", "task", "rating"]]
    uses = rows.groupby(["worker", "rating"])["task"].transform("size").to_numpy()
    most = np.maximum.reduceat(uses, panel.starts[:-1])
    favourite = np.maximum.reduceat(
        np.where(uses == most[panel.worker], panel.rating, -np.inf), panel.starts[:-1]
    )
    wanted = favourite[panel.worker]
    given = rows.groupby(["task", "rating"]).size()
    same = given.reindex(pd.MultiIndex.from_arrays([panel.task, wanted]), fill_value=0).to_numpy()
    others = panel.by_worker(np.bincount(panel.task)[panel.task] - 1)
    usual = ratio(panel.by_worker(same - (panel.rating == wanted)), others, 1.0)
    at_end = rounded & np.isin(favourite, list(panel.ends.values()))
    chance = bdtrc(most - 1, n, np.minimum(usual + np.where(at_end, LEEWAY_AT_END, LEEWAY), 1))
    needed = n * np.where(at_end, NEARLY_CONSTANT_AT_END, NEARLY_CONSTANT)
    return (n >= FEWEST_RATINGS) & (most >= needed) & (chance < alarm)


def _correlations(panel: Panel, weights: Floats) -> tuple[Floats, Floats, Floats]:
    """Return Fisher's z of each worker with the others, a typical worker's, and its standard error.

    The typical worker is given the same tasks, since alike tasks leave little to correlate with.
    """
    consensus = _consensus(panel, weights)
    shared = ~np.isnan(consensus)
    n = panel.by_worker(shared)
    xx, xy, yy = panel.cross_products(consensus, shared)
    judged = (n >= FEWEST_RATINGS) & (xx > 0)
    z, expected = np.zeros((2, len(n)))
    if (typical := judged & (weights > 0)).any():
        slope = max(np.median(xy[typical] / xx[typical]), 0)
        noise = np.median((yy - ratio(xy**2, xx))[typical] / (n[typical] - 2))
        signal = slope**2 * ratio(xx, n - 1, 0.0)
        expected = _fisher(np.sqrt(ratio(signal, signal + max(noise, 0), 0.0)))
        z = _fisher(ratio(xy, np.sqrt(xx * yy), 0.0))
    return z, expected, np.where(judged, np.maximum(n - 3, 1) ** -0.5, 1e3)


def _consensus(panel: Panel, weights: Floats) -> Floats:
    """Return, for each rating, the other workers' mean for its task, with their biases removed."""
    weight, n = weights[panel.worker], panel.sizes
    pair = pd.factorize(panel.worker * len(panel.tasks) + panel.task)[0]
    levelled = panel.rating
    for _ in range(5):
        means = ratio(np.bincount(panel.task, weight * levelled), np.bincount(panel.task, weight))
        # A bias is shrunk by one rating, so that a worker's only rating still says something.
        bias = panel.by_worker(np.nan_to_num(panel.rating - means[panel.task])) / (n + 1)
        levelled = panel.rating - bias[panel.worker]
    total, count = (
        np.bincount(panel.task, values)[panel.task] - np.bincount(pair, values)[pair]
        for values in (weight * levelled, weight)
    )
    return ratio(total, count)


def _fisher(correlations: Floats) -> Floats:
    """Beyond 0.9, a higher correlation shows only that the tasks are easier to tell apart."""
    return np.arctanh(correlations.clip(-0.9, 0.9))
