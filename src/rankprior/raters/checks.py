"""Checks of a fit: on held-out workers, and against ratings simulated from it."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import log_ndtr, logsumexp, softmax

from rankprior.arrays import Floats
from rankprior.errors import InputError, require_at_least
from rankprior.raters.design import Design
from rankprior.raters.panel import ENDS, Panel
from rankprior.raters.sampling import Run, Sampling
from rankprior.raters.saturation import first_use
from rankprior.raters.scores import Draws
from rankprior.raters.tables import draws_of
from rankprior.raters.terms import mean_rating, shifts

MOST_HELD_OUT = 150
LONGEST_SEQUENCE = 200


def compare_on_held_out(
    design: Design, sampling: Sampling, folds: int, rng: np.random.Generator
) -> pd.DataFrame:
    """Score whole sequences of unseen workers under the models with and without a shift.

    Leaving out single ratings would leak: a later saturation flag gives an earlier rating away.
    """
    panel = design.panel
    if not 2 <= folds <= len(panel.workers) // 2:
        raise InputError(f"Use from 2 folds up to one per two workers; got {folds}.")
    unshifted = design.wanted | {term.name: False for term in shifts()}
    variants = {
        "shift": replace(design.settings, terms=design.wanted),
        "no shift": replace(design.settings, terms=unshifted),
    }
    fold = rng.permutation(len(panel.workers)) % folds
    scores: dict[str, list[float]] = {name: [] for name in variants}
    for held in range(folds):
        training = panel.with_rows(panel.rows[fold[panel.worker] != held])
        workers = rng.permutation(np.flatnonzero(fold == held))[:MOST_HELD_OUT]
        for name, settings in variants.items():
            trained = Design(training, settings)
            draws = draws_of(trained, Run(sampling, trained).sample(rng)[0])
            scores[name] += [_log_predictive(design, trained, draws, at, rng) for at in workers]
    by_worker = pd.DataFrame(scores)
    gain = by_worker.sub(by_worker["no shift"], axis="index")
    columns = {
        "elpd": by_worker.sum(),
        "gain": gain.sum(),
        "gain_se": gain.std() * np.sqrt(len(gain)),
        "workers": len(gain),
    }
    return pd.DataFrame(columns).rename_axis("model").reset_index()


def _log_predictive(
    whole: Design, trained: Design, draws: Draws, worker: int, rng: np.random.Generator
) -> float:
    """Integrate a new worker's effects out, by importance sampling that adapts twice."""
    panel, names, size = whole.panel, trained.effects, len(draws["noise"])
    rows = np.arange(*panel.starts[worker : worker + 2])[:LONGEST_SEQUENCE]
    columns = {
        name: whole.columns.get(name, np.zeros(len(panel.rows)))[rows] for name in trained.columns
    }
    latent = draws["latent"][:, panel.task[rows]]
    shape, rate = trained.precision_prior(draws)
    means = {name: draws.get(f"{name}_mean", trained.terms[name].neutral) for name in names}
    centre, spread = np.zeros(len(names)), np.ones(len(names))
    for _ in range(3):
        standard = rng.standard_normal((size, len(names)))
        z = centre + spread * standard
        effects = {
            name: (means[name] + draws[f"{name}_sd"] * z[:, at])[:, None]
            for at, name in enumerate(names)
        }
        sigma = np.sqrt(rate / rng.standard_gamma(shape))
        mean = mean_rating(trained.centre, latent, effects, columns)
        log_weights = _log_likelihood(trained, panel.rating[rows], mean, sigma[:, None]).sum(axis=1)
        log_weights += (np.log(spread) + (standard**2 - z**2) / 2).sum(axis=1)
        weights = softmax(log_weights)
        centre = weights @ z
        spread = np.sqrt(1.5 * weights @ (z - centre) ** 2 + 0.1 * spread**2)
    return float(logsumexp(log_weights) - np.log(size))


def _log_likelihood(design: Design, ratings: Floats, mean: Floats, sigma: Floats) -> Floats:
    if not design.rounded:
        return -(((ratings - mean) / sigma) ** 2) / 2 - np.log(np.sqrt(2 * np.pi) * sigma)
    low, high = ((bound - mean) / sigma for bound in design.bounds(ratings))
    # Mirrored into the lower tail, where the normal's CDF keeps its digits.
    far, near = log_ndtr(np.minimum(low, -high)), log_ndtr(np.minimum(high, -low))
    return near + np.log(-np.expm1(far - near))


def predictive_check(
    design: Design, draws: Draws, size: int, rng: np.random.Generator
) -> pd.DataFrame:
    """Compare each worker's ratings with ratings simulated for that worker."""
    require_at_least(1, draws=size)
    panel = design.panel
    observed, simulated = _statistics(panel, panel.rating), []
    for draw in rng.integers(len(draws["latent"]), size=size):
        effects = {name: draws[name][draw][panel.worker] for name in design.effects}
        noise = rng.standard_normal(len(panel.rows))
        noise /= np.sqrt(draws["precision"][draw])[panel.worker]
        if "offset" in draws:
            noise[panel.source_order] += draws["offset"][draw]
        ratings = design.simulate(draws["latent"][draw][panel.task], effects, noise)
        simulated.append(_statistics(panel, ratings))
    tables = []
    for name, seen in observed.items():
        others = np.array([each[name] for each in simulated])
        tied = np.isclose(others, seen)
        columns = {
            "observed": seen,
            "predicted": others.mean(axis=0),
            "p_value": np.where(tied, 0.5, others > seen).mean(axis=0),
        }
        tables.append(pd.DataFrame({"worker": panel.workers, "statistic": name, **columns}))
    return pd.concat(tables, ignore_index=True)


def _statistics(panel: Panel, ratings: Floats) -> dict[str, Floats]:
    n = panel.sizes
    mean = panel.by_worker(ratings) / n
    statistics = {
        "mean": mean,
        "sd": np.sqrt(panel.by_worker((ratings - mean[panel.worker]) ** 2) / n),
        "share_top": panel.by_worker(ratings >= panel.ends["top"]) / n,
        "share_bottom": panel.by_worker(ratings <= panel.ends["bottom"]) / n,
    }
    for end in ENDS if panel.is_ordered else ():
        statistics[f"n_after_{end}"] = panel.by_worker(
            panel.position > first_use(panel, ratings, end)[panel.worker]
        )
    return statistics
