"""Speed of fitting a prior.

Times run from counts in memory to draws, in a fresh process, with imports left out.
"""

import importlib

import numpy as np

import rankprior as rp
from benchmarks import data
from benchmarks.harness import in_fresh_process, timed
from rankprior.scale import Scale


def ours(name):
    for module in ("rankprior.catalogue.fit", "rankprior.catalogue.learner"):
        importlib.import_module(module)
    if isinstance(name, int):
        catalogue = rp.Catalogue.bare(data.long_tailed(5000, name + 1), Scale.spanning(0, name, 1))
    else:
        catalogue = data.catalogue(name)
    seconds, fit = timed(lambda: rp.fit_prior(catalogue))
    return seconds, fit.diagnostics.ess, fit.diagnostics.method


def textbook(name, rows=None):
    import arviz_stats
    import nutpie  # noqa: F401
    import pymc as pm

    counts = data.catalogue(name).counts.astype(np.int64)
    counts = counts[counts.sum(axis=1) > 0][:rows]
    n = counts.sum(axis=1)

    def fit():
        with pm.Model():
            concentration = pm.LogNormal("concentration", 2.3, 2.5)
            if counts.shape[1] == 2:
                share = pm.Beta("share", 1, 1)
                alpha, beta = concentration * share, concentration * (1 - share)
                pm.BetaBinomial("up", n=n, alpha=alpha, beta=beta, observed=counts[:, 1])
            else:
                shares = pm.Dirichlet("shares", np.ones(counts.shape[1]))
                pm.DirichletMultinomial("counts", n=n, a=concentration * shares, observed=counts)
            return pm.sample(
                chains=4, cores=2, nuts_sampler="nutpie", progressbar=False, random_seed=0
            )

    seconds, idata = timed(fit)
    return seconds, min(float(values.min()) for values in arviz_stats.ess(idata).data_vars.values())


def against_pymc():
    """The baseline is `pm.BetaBinomial` or `pm.DirichletMultinomial` under the same hyperpriors,
    with nutpie's 4 chains of 1,000 + 1,000 draws and a compiler cache warmed on 200 items.
    rankprior runs with empty caches, and on stars it fits the larger mixture model.
    """
    rows = []
    for name in ["Steam", "WordPress"]:
        seconds, ess, _ = in_fresh_process(ours, name, cold=True)
        in_fresh_process(textbook, name, 200)
        slow, slow_ess = in_fresh_process(textbook, name)
        rows.append(
            {
                "Catalogue": name,
                "rankprior, s": round(seconds, 2),
                "ESS": round(ess),
                "PyMC, s": round(slow, 1),
                "PyMC's ESS": round(slow_ess),
                "Ratio": f"{slow / seconds:.0f}x",
            }
        )
    return rows


def other_catalogues():
    """The default fit on other catalogues, and on 5,000 made-up items on two scales."""
    rows = []
    for name in ["thermoses", "InstEval", "MovieTweetings", "goodbooks", 10, 100]:
        seconds, ess, method = in_fresh_process(ours, name, cold=True)
        label = f"0 to {name}" if isinstance(name, int) else name
        rows.append(
            {"Catalogue": label, "Seconds": round(seconds, 2), "ESS": round(ess), "Sampler": method}
        )
    return rows


TABLES = [against_pymc, other_catalogues]
