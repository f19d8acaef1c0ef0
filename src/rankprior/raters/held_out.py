"""The models with and without a shift, compared on unseen workers."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import log_ndtr, logsumexp, softmax

from rankprior.arrays import Floats
from rankprior.errors import InputError
from rankprior.raters.design import Design
from rankprior.raters.tables import Draws

MOST_HELD_OUT = 150
LONGEST_SEQUENCE = 200


def compare_on_held_out(
    design: Design, refit: Callable[[Design], Draws], folds: int, rng: np.random.Generator
) -> pd.DataFrame:
    """Score whole sequences of unseen workers under the models with and without a shift.

    Leaving out single ratings would leak: a later saturation flag gives an earlier rating away.
    """
    panel = design.panel
    if not 2 <= folds <= len(panel.workers) // 2:
        raise InputError(f"Use from 2 folds up to one per two workers; got {folds}.")
    same = replace(design.settings, slope=design.has_slope, drift="drift" in design.columns)
    variants = {"shift": same, "no shift": replace(same, saturation="none")}
    fold = rng.permutation(len(panel.workers)) % folds
    scores: dict[str, list[float]] = {name: [] for name in variants}
    for held in range(folds):
        training = panel.with_rows(panel.rows[fold[panel.worker] != held])
        workers = rng.permutation(np.flatnonzero(fold == held))[:MOST_HELD_OUT]
        for name, settings in variants.items():
            trained = Design(training, settings)
            draws = refit(trained)
            scores[name] += [_log_evidence(design, trained, draws, at, rng) for at in workers]
    by_worker = pd.DataFrame(scores)
    gain = by_worker.sub(by_worker["no shift"], axis="index")
    columns = {
        "elpd": by_worker.sum(),
        "gain": gain.sum(),
        "gain_se": gain.std() * np.sqrt(len(gain)),
        "workers": len(gain),
    }
    return pd.DataFrame(columns).rename_axis("model").reset_index()


def _log_evidence(
    whole: Design, trained: Design, draws: Draws, worker: int, rng: np.random.Generator
) -> float:
    """Integrate a new worker's effects out, by importance sampling that adapts twice."""
    panel, names, size = whole.panel, trained.effects, len(draws["noise"])
    rows = np.arange(*panel.starts[worker : worker + 2])[:LONGEST_SEQUENCE]
    columns = {
        name: whole.columns.get(name, np.zeros(len(panel.rows)))[rows] for name in trained.columns
    }
    latent = draws["latent"][:, panel.task[rows]]
    shape = 1 + draws["precision_spread"] ** -2
    centre, spread = np.zeros(len(names)), np.ones(len(names))
    for _ in range(3):
        standard = rng.standard_normal((size, len(names)))
        z = centre + spread * standard
        effects = {
            name: (draws.get(f"{name}_mean", trained.pinned.get(name)) + draws[f"{name}_sd"] * own)[
                :, None
            ]
            for name, own in zip(names, z.T, strict=True)
        }
        sigma = draws["noise"] * np.sqrt(shape / rng.standard_gamma(shape))
        mean = trained.expected(latent, effects, columns)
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
