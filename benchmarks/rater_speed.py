"""Speed of the rater model."""

import importlib
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import rankprior as rp
from benchmarks import data
from benchmarks.harness import (
    COMMAND,
    RELEASE,
    in_fresh_process,
    in_release,
    run_command,
    timed,
    worst_diagnostics,
)


def ours(likelihood, slope=False):
    for module in ("rankprior.raters.gibbs.sampler", "rankprior.raters.model", "arviz_stats"):
        importlib.import_module(module)
    ratings = data.insteval()
    seconds, fit = timed(lambda: rp.fit_raters(ratings, likelihood=likelihood, slope=slope))
    return seconds, *worst_diagnostics(fit.idata)


def by_hand(likelihood):
    import nutpie
    import pymc as pm
    from pymc.distributions.dist_math import log_diff_normal_cdf

    ratings = data.insteval()
    (worker, workers), (task, tasks) = pd.factorize(ratings.worker), pd.factorize(ratings.task)
    y = ratings.rating.to_numpy(float)
    unit = y.std()

    def fit():
        with pm.Model() as model:
            centre, task_sd = (
                pm.Normal("task_mean", y.mean(), 2 * unit),
                pm.HalfNormal("task_sd", 1.5 * unit),
            )
            latent = pm.Normal("latent", centre, task_sd, shape=len(tasks))
            bias = pm.Normal("bias", 0, pm.HalfNormal("bias_sd", unit / 2), shape=len(workers))
            noise, shape = (
                pm.LogNormal("noise", np.log(0.6 * unit), 1),
                1 + pm.HalfNormal("spread", 1) ** -2,
            )
            if likelihood == "normal":
                # Here the students' precisions hardly differ, and the centred form gets stuck.
                log_ratio = pm.Flat("z", shape=len(workers)) / pm.math.sqrt(shape)
                density = pm.logp(pm.Gamma.dist(shape, shape), pm.math.exp(log_ratio))
                pm.Potential("gamma", density + log_ratio - pm.math.log(shape) / 2)
                precision = pm.math.exp(log_ratio) / noise**2
            else:
                precision = pm.Gamma("precision", shape, shape * noise**2, shape=len(workers))
            mean, sigma = latent[task] + bias[worker], (precision**-0.5)[worker]
            if likelihood == "normal":
                pm.Normal("rating", mean, sigma, observed=y)
            else:
                low, high = np.where(y == 1, -100, y - 0.5), np.where(y == 5, 100, y + 0.5)
                pm.Potential("rating", log_diff_normal_cdf(mean, sigma, high, low).sum())
        compiled = nutpie.compile_pymc_model(model)
        return nutpie.sample(compiled, chains=4, seed=0, progress_bar=False, save_warmup=False)

    seconds, idata = timed(fit)
    return seconds, *worst_diagnostics(idata)


def race(likelihood):
    first = in_fresh_process(ours, likelihood, cold=True)[0]
    rp.fit_raters(rp.simulate.panel(4, 4).ratings)
    seconds, ess, r_hat = in_fresh_process(ours, likelihood)
    slow, slow_ess, slow_r_hat = in_fresh_process(by_hand, likelihood)
    return [
        {
            "Likelihood": likelihood,
            "rankprior, s": round(seconds, 1),
            "First fit, s": round(first, 1),
            "ESS, R-hat": f"{ess:.0f}, {r_hat:.3f}",
            "PyMC, s": round(slow, 1),
            "PyMC's ESS, R-hat": f"{slow_ess:.0f}, {slow_r_hat:.3f}",
            "Ratio": f"{slow / seconds:.0f}x",
        }
    ]


def against_pymc():
    """InstEval: 73,421 ratings of 1,128 lecturers by 2,972 students, in a fresh process with
    imports left out, and without slopes. The baseline is the same model in plain PyMC, with
    nutpie's default tuning and 4 chains of 1,000 draws. ESS and R-hat are ArviZ's worst over all
    parameters; where the baseline has not converged, the ratio is a lower bound. The first fit
    after installing also compiles the kernels, once.
    """
    return race("normal")


def default_fit():
    rp.fit_raters(rp.simulate.panel(4, 4).ratings)
    ratings = data.insteval()
    return timed(lambda: rp.fit_raters(ratings), repeats=3)[0]


def against_release():
    """The default fit of InstEval in a warm process, as the median of three. It has slopes and
    screening, which the last release's had not.
    """
    now, before = in_fresh_process(default_fit), in_release(default_fit)
    return [
        {"Now, s": round(now, 1), f"{RELEASE}, s": round(before, 1), "Ratio": f"{now / before:.2f}"}
    ]


def scaling():
    """The whole `raters` command on simulated sparse crowds, with 25 ratings per worker and 50 per
    task, on a 1 to 5 scale and without an order.
    """
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for size in [100_000, 1_000_000]:
            study = rp.simulate.panel(size // 25, size // 50, tasks_each=25, design="none")
            study.ratings.to_csv(Path(folder) / "in.csv", index=False)
            seconds, peak = run_command(COMMAND, "raters", Path(folder) / "in.csv", "-o", folder)
            rows.append({"Ratings": size, "Seconds": round(seconds, 1), "Peak GB": round(peak, 2)})
    return rows


TABLES = [against_pymc, against_release, scaling]
