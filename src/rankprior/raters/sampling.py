"""Draw from the rater model, or say that it did not converge."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from rankprior.errors import InputError, interval_tails
from rankprior.inference.diagnostics import ConvergenceError, Diagnostics
from rankprior.raters.design import Design
from rankprior.raters.options import MOST_SWEEPS, Sampler
from rankprior.raters.tables import MOST_DRAWS, Draws, shift_table

if TYPE_CHECKING:
    import pymc as pm
    import xarray as xr


@dataclass(frozen=True)
class Recipe:
    """How a fit was sampled, so that its checks can refit the same way."""

    method: Sampler = "auto"
    hyperpriors: Mapping[str, Any] | None = None
    most_sweeps: int = MOST_SWEEPS

    def model(self, design: Design) -> "pm.Model":
        from rankprior.inference.hyperpriors import resolve
        from rankprior.raters.model import build_model

        defaults = design.default_hyperpriors()
        chosen = {
            name: given for name, given in (self.hyperpriors or {}).items() if name in defaults
        }
        return build_model(design, resolve(defaults, chosen))

    def sample(self, design: Design, rng: np.random.Generator) -> tuple["xr.DataTree", Diagnostics]:
        model = self.model(design)
        if self.method == "nuts":
            from rankprior.inference.nuts import sample_nuts

            idata, diagnostics = sample_nuts(model, rng)
            advice = "Try --method gibbs, or narrower --hyperpriors."
        else:
            from rankprior.raters.gibbs.sampler import sample_gibbs

            idata, diagnostics = sample_gibbs(design, model, rng, self.most_sweeps)
            advice = "Raise --most-sweeps, or try a simpler model, such as one with --no-slope."
        if not diagnostics.converged:
            raise ConvergenceError(diagnostics, idata, advice)
        return idata, diagnostics

    def crowd_shifts(
        self, design: Design, rng: np.random.Generator, interval: float
    ) -> pd.DataFrame:
        """Fit a panel for its crowd's two shifts alone."""
        if not design.flags:
            raise InputError("A shift needs the order of presentation.")
        draws = flat_draws(self.sample(design, rng)[0])
        table: Any = shift_table(design, draws, interval_tails(interval))
        return table.head(2)


def flat_draws(idata: "xr.DataTree") -> Draws:
    """Return each variable with chains and draws on one axis, as a view where possible."""
    posterior = idata["posterior"]
    step = max(posterior.sizes["chain"] * posterior.sizes["draw"] // MOST_DRAWS, 1)
    return {
        str(name): values.to_numpy().reshape(-1, *values.shape[2:])[::step]
        for name, values in posterior.data_vars.items()
    }
