"""A fitted panel."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from rankprior.arrays import Seed
from rankprior.errors import InputError
from rankprior.inference.diagnostics import Diagnostics
from rankprior.inference.idata import parameter_table
from rankprior.io.atomic import PathLike
from rankprior.io.printing import Parts, Printable
from rankprior.raters import saturation
from rankprior.raters.design import Design
from rankprior.raters.divergence import divergence_by_task
from rankprior.raters.held_out import compare_on_held_out
from rankprior.raters.panel import shuffled
from rankprior.raters.predictive import predictive_check
from rankprior.raters.sampling import Recipe, flat_draws

if TYPE_CHECKING:
    import pymc as pm
    import xarray as xr

TASKS_SHOWN = 5


@dataclass(frozen=True, eq=False, repr=False)
class RaterFit(Printable):
    """The result of `fit_raters`.

    Attributes
    ----------
    tasks
        Each task's `score` with its interval, `n`, `raw_mean` and `latent` value.
    workers
        Each worker's `bias` and `reliability` with intervals, `n`, and a `flag`.
    shift
        The crowd's shift after the top and the bottom, then each worker's. None without an order.
    idata
        The draws, for ArviZ.
    diagnostics
        The sampler and its convergence.
    notes
        What was read, and what the data could not tell.
    interval
        The probability within each interval.
    """

    tasks: pd.DataFrame
    workers: pd.DataFrame
    shift: pd.DataFrame | None
    idata: "xr.DataTree"
    diagnostics: Diagnostics
    notes: tuple[str, ...]
    interval: float
    design: Design
    recipe: Recipe

    @cached_property
    def model(self) -> "pm.Model":
        """The PyMC model."""
        return self.recipe.model(self.design)

    @property
    def findings(self) -> list[str]:
        """The crowd's shifts and the flagged workers, in words."""
        lines = []
        for row in [] if self.shift is None else self.shift.head(2).dropna().to_dict("records"):
            verdict = (
                "workers shift by" if row["lower"] * row["upper"] > 0 else "no shift is clear:"
            )
            lines.append(
                f"After using the {row['end']} of the scale, {verdict} {row['shift']:+.2f} "
                f"({self.interval:.0%} interval {row['lower']:+.2f} to {row['upper']:+.2f})."
            )
        flags = self.workers["flag"].value_counts().drop("", errors="ignore")
        counted = ", ".join(f"{count:,} {flag}" for flag, count in flags.items())
        return [*lines, f"Flagged workers: {counted or 'none'}."]

    def summary(self, interval: float = 0.9) -> pd.DataFrame:
        """Return each hyperparameter's mean and interval."""
        return parameter_table(self.idata, self.design.default_hyperpriors(), interval)

    def _parts(self) -> Parts:
        best = self.tasks.nlargest(TASKS_SHOWN, "score").loc[:, "task":"raw_mean"]
        return [*self.notes, *self.findings, str(self.diagnostics), "The highest scores:", best]

    def by_position(self) -> pd.DataFrame:
        """Return the mean and variance of the ratings for each order and position."""
        return saturation.by_position(self.design.panel, self.design.panel.rating)

    def divergence(self) -> pd.DataFrame:
        """Return the KL divergence between orders for each task."""
        return divergence_by_task(self.design.panel)

    def saturation_region(self) -> pd.DataFrame:
        """Return the positions at which the variance across workers collapses, per order."""
        return saturation.regions(self.design.panel, self.design.panel.rating)

    def compare(self, folds: int = 4, seed: Seed = 0) -> pd.DataFrame:
        """Compare the models with and without a shift on held-out workers. Costs `2 * folds` fits.

        `elpd` is the log probability of their ratings, and `gain` its rise over no shift.
        """
        self._require_shift()
        rng = np.random.default_rng(seed)
        return compare_on_held_out(
            self.design, lambda design: flat_draws(self.recipe.sample(design, rng)[0]), folds, rng
        )

    def placebo(self, seed: Seed = 0) -> pd.DataFrame:
        """Return the crowd's shifts after shuffling each worker's order. They should be near 0."""
        self._require_shift()
        rng = np.random.default_rng(seed)
        design = Design(shuffled(self.design.panel, rng), self.design.settings)
        return self.recipe.crowd_shifts(design, rng, self.interval)

    def predictive_check(self, draws: int = 200, seed: Seed = 0) -> pd.DataFrame:
        """Compare each worker's statistics with simulated ones, whose saturation is found anew.

        A `p_value` near 0 or 1 marks a worker whom the model does not describe.
        """
        rng = np.random.default_rng(seed)
        return predictive_check(self.design, flat_draws(self.idata), draws, rng)

    def save(self, path: PathLike) -> None:
        """Write the fit as NetCDF."""
        _save({None: self}, None, path)

    def _require_shift(self) -> None:
        if self.shift is None:
            raise InputError("This fit has no shift to check. Set --position or --time.")


@dataclass(frozen=True, eq=False, repr=False)
class SplitFit(Printable):
    """Separate fits for the values of a column. Its tables stack theirs, with that column added."""

    column: str
    parts: Mapping[Any, RaterFit]

    @property
    def tasks(self) -> pd.DataFrame:
        return self.stack({part: fit.tasks for part, fit in self.parts.items()})

    @property
    def workers(self) -> pd.DataFrame:
        return self.stack({part: fit.workers for part, fit in self.parts.items()})

    @property
    def shift(self) -> pd.DataFrame | None:
        shifts = {part: fit.shift for part, fit in self.parts.items() if fit.shift is not None}
        return self.stack(shifts) if shifts else None

    def stack(self, tables: Mapping[Any, pd.DataFrame]) -> pd.DataFrame:
        """Join one table per part."""
        name = self.column + "_input" * any(self.column in table for table in tables.values())
        labelled = (table.assign(**{name: part}) for part, table in tables.items())
        return pd.concat(labelled, ignore_index=True)

    def _parts(self) -> Parts:
        headed = ([f"{self.column} = {part}", *fit._parts()] for part, fit in self.parts.items())
        return list(chain.from_iterable(headed))

    def save(self, path: PathLike) -> None:
        """Write all the fits as one NetCDF file."""
        _save(self.parts, self.column, path)


def _save(parts: Mapping[Any, RaterFit], column: str | None, path: PathLike) -> None:
    from rankprior.raters.storage import save_parts

    save_parts(parts, column, path)
