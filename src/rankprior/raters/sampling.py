"""Draw from the rater model, or say that it did not converge."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from rankprior.errors import InputError, interval_tails
from rankprior.inference.diagnostics import ConvergenceError, Diagnostics
from rankprior.inference.idata import Deferred
from rankprior.inference.importing import import_pymc
from rankprior.raters.design import Design
from rankprior.raters.options import MOST_SWEEPS, Sampler
from rankprior.raters.tables import draws_of, shift_table

if TYPE_CHECKING:
    import pymc as pm
    import xarray as xr


def held(hyperpriors: Mapping[str, Any] | None) -> Deferred[dict[str, Any]]:
    """Hold hyperpriors so that they pickle, which some PyMC objects do not."""
    return Deferred(partial(dict, dict(hyperpriors or {})))


@dataclass(frozen=True)
class Sampling:
    """How a fit was sampled, so that its checks can refit the same way.

    `changed` marks a user's model, which differs from the standard one in more than hyperpriors.
    """

    method: Sampler = "auto"
    hyperpriors: Deferred[dict[str, Any]] = field(default_factory=partial(held, None))
    most_sweeps: int = MOST_SWEEPS
    changed: bool = False

    def model(self, design: Design) -> "pm.Model":
        if self.changed:
            raise InputError(
                "This fit was made with a changed model, and a file holds no code. Build the model "
                "again, and use it with the fit's `.idata`."
            )
        hyperpriors = self._resolved(design)
        from rankprior.raters.model import build_model

        return build_model(design, hyperpriors)

    def sample(self, design: Design, rng: np.random.Generator) -> tuple["xr.DataTree", Diagnostics]:
        if self.changed:
            raise InputError(
                "This check refits on other data, which a changed model cannot follow. Run it on a "
                "fit without `model=`, or build your model for the other data and fit that."
            )
        hyperpriors = self._resolved(design)
        if self.method == "nuts":
            from rankprior.inference.nuts import sample_nuts
            from rankprior.raters.model import started

            tree, diagnostics = sample_nuts(started(self.model(design), design), rng)
            advice = 'Try `method="gibbs"`, or narrower `hyperpriors=`.'
        else:
            from rankprior.raters.gibbs.sampler import sample_gibbs

            tree, diagnostics = sample_gibbs(design, hyperpriors, rng, self.most_sweeps)
            advice = "Raise `most_sweeps=`, or try a simpler model, such as one with `slope=False`."
        if not diagnostics.converged:
            raise ConvergenceError(diagnostics, tree, advice)
        return tree, diagnostics

    def crowd_shifts(
        self, design: Design, rng: np.random.Generator, interval: float
    ) -> pd.DataFrame:
        """Fit a panel for its crowd's two shifts alone."""
        if not design.flags:
            raise InputError("A shift needs the order of presentation.")
        draws = draws_of(design, self.sample(design, rng)[0])
        table: Any = shift_table(design, draws, interval_tails(interval))
        return table.head(2)

    def _resolved(self, design: Design) -> dict[str, Any]:
        import_pymc()
        from rankprior.inference.hyperpriors import resolve

        defaults = design.default_hyperpriors()
        chosen = {name: given for name, given in self.hyperpriors.value.items() if name in defaults}
        return resolve(defaults, chosen)


def sample_changed(
    model: "pm.Model", design: Design, rng: np.random.Generator
) -> tuple["xr.DataTree", Diagnostics]:
    """Sample a user's model. Its offsets go in a separate group, out of ArviZ's summaries."""
    from rankprior.inference.fitting import fit_by_nuts
    from rankprior.raters.model import started

    tree, diagnostics = fit_by_nuts(started(model, design), rng)
    if "offset" in (variable.name for variable in model.deterministics):
        posterior = tree["posterior"].to_dataset()
        tree["offsets"] = posterior[["offset"]].astype(np.float32)
        tree["posterior"] = posterior.drop_vars("offset")
    return tree, diagnostics
