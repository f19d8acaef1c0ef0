"""NUTS through nutpie, run again with more care until it converges."""

import logging

import numpy as np
import nutpie
import pymc as pm
import xarray as xr

from rankprior.inference.diagnostics import CHAINS, Diagnostics, judge_chains
from rankprior.inference.graphs import building
from rankprior.inference.idata import with_data
from rankprior.progress import reporting

log = logging.getLogger(__name__)

# Draws per chain, and the target acceptance rate.
ATTEMPTS = ((1000, 0.85), (2500, 0.95), (5000, 0.99))


@reporting("NUTS")
def sample_nuts(model: pm.Model, rng: np.random.Generator) -> tuple[xr.DataTree, Diagnostics]:
    """Sample a model, and judge its free variables."""
    with building():
        # PyMC jitters in one precision only, and a user's variables may be single.
        double = {variable for variable in model.free_RVs if variable.dtype == "float64"}
        compiled = nutpie.compile_pymc_model(model, jitter_rvs=double)
    judged = [variable.name for variable in model.free_RVs]
    for draws, target_accept in ATTEMPTS:
        log.info("Sampling %d chains of %d draws with NUTS.", CHAINS, draws)
        idata = nutpie.sample(
            compiled,
            draws=draws,
            tune=1000,
            chains=CHAINS,
            target_accept=target_accept,
            seed=int(rng.integers(2**32)),
            save_warmup=False,
            progress_bar=False,
        )
        ess, r_hat = judge_chains(idata["posterior"].to_dataset()[judged])
        divergences = int(idata["sample_stats"]["diverging"].sum())
        diagnostics = Diagnostics("nuts", CHAINS * draws, ess, None, r_hat, divergences)
        if diagnostics.converged:
            break
    named = [name for name in idata["posterior"].data_vars if name in model.named_vars]
    groups = {"posterior": idata["posterior"].dataset[named], "sample_stats": idata["sample_stats"]}
    return with_data(xr.DataTree.from_dict(groups), model), diagnostics
