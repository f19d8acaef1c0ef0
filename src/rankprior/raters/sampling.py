"""Draw from the rater model, or say that it did not converge."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from rankprior.arrays import Seed
from rankprior.errors import InputError
from rankprior.inference.diagnostics import ConvergenceError, Diagnostics, judge_chains
from rankprior.inference.idata import Deferred
from rankprior.inference.importing import import_pymc
from rankprior.raters.design import Design
from rankprior.raters.options import MOST_SWEEPS, OPTIONAL_TERMS, Sampler
from rankprior.raters.placebo import SHUFFLES, Placebo

if TYPE_CHECKING:
    import pymc as pm
    import xarray as xr

    from rankprior.raters.gibbs.sampler import Gibbs

# Sweeps for one effective draw of a shift, where no Gibbs run has measured it.
UNKNOWN_MEMORY = 30.0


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
        hyperpriors = self.resolved(design)
        from rankprior.raters.model import build_model

        return build_model(design, hyperpriors)

    def resolved(self, design: Design) -> dict[str, Any]:
        import_pymc()
        from rankprior.inference.hyperpriors import resolve

        defaults = design.default_hyperpriors()
        chosen = {name: given for name, given in self.hyperpriors.value.items() if name in defaults}
        return resolve(defaults, chosen)


@dataclass(frozen=True, eq=False)
class Run:
    """The sampling of one design, and of its shuffles."""

    sampling: Sampling
    design: Design

    def sample(self, rng: np.random.Generator) -> tuple["xr.DataTree", Diagnostics]:
        sampling, design = self.sampling, self.design
        if sampling.changed:
            raise InputError(
                "This check refits on other data, which a changed model cannot follow. Run it on a "
                "fit without `model=`, or build your model for the other data and fit that."
            )
        if sampling.method == "nuts":
            model = sampling.model(design)
            from rankprior.inference.nuts import sample_nuts
            from rankprior.raters.model import started

            tree, diagnostics = sample_nuts(started(model, design), rng)
        else:
            tree, diagnostics = self._gibbs.sample(rng, sampling.most_sweeps)
        if not diagnostics.converged:
            raise ConvergenceError(diagnostics, tree, self._advice())
        return tree, diagnostics

    def placebos(
        self,
        tree: "xr.DataTree",
        fitted: Diagnostics,
        shuffles: int = SHUFFLES,
        seed: Seed = 0,
    ) -> dict[str, Placebo]:
        """Refit the standard model to shuffled orders, for each shift that the panel can show.

        A fit uses the same shuffles whatever its own seed, so that its verdict holds still.
        """
        if not (shifts := self.design.shown_shifts):
            return {}
        memory = UNKNOWN_MEMORY
        if fitted.method == "gibbs":
            means = tree["posterior"].to_dataset()[[f"{name}_mean" for name in shifts]]
            memory = float(np.nan_to_num(fitted.draws / judge_chains(means)[0]))
        return self._gibbs.placebos(shuffles, memory, np.random.default_rng(seed))

    @cached_property
    def _gibbs(self) -> "Gibbs":
        hyperpriors = self.sampling.resolved(self.design)
        from rankprior.raters.gibbs.sampler import Gibbs

        return Gibbs(self.design, hyperpriors)

    def _advice(self) -> str:
        """Suggest only what would change this fit."""
        sampling, design = self.sampling, self.design
        simpler = [f"`{name}=False`" for name in OPTIONAL_TERMS if name in design.effects]
        simpler += ['`saturation="none"`'] * bool(design.flags)
        simpler += ['`likelihood="normal"`'] * design.rounded
        first = 'Try `method="gibbs"`' if sampling.method == "nuts" else "Raise `most_sweeps=`"
        if not simpler:
            return f"{first}, or give that parameter a narrower prior with `hyperpriors=`."
        return f"{first}, or simplify the model with {' or '.join(simpler)}."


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
