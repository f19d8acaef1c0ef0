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
from rankprior.inference.idata import as_dataset, parameter_table
from rankprior.io.atomic import PathLike
from rankprior.io.printing import Parts, Printable
from rankprior.raters import saturation
from rankprior.raters.checks import compare_on_held_out, predictive_check
from rankprior.raters.design import Design
from rankprior.raters.panel import shuffled
from rankprior.raters.storage import Fitted, load_parts, save_parts
from rankprior.raters.tables import draws_of

if TYPE_CHECKING:
    import pymc as pm
    import xarray as xr

TASKS_SHOWN = 5


@dataclass(frozen=True, eq=False, repr=False)
class RaterFit(Fitted, Printable):
    """The result of `fit_raters`.

    Attributes
    ----------
    tasks
        Each task's `score` with its interval, `n`, `raw_mean` and `latent` value.
    workers
        Each worker's `bias` and `reliability` with intervals, `n`, and a `flag`.
    shift
        The crowd's shift after the top and the bottom, then each worker's. None without an order.
    diagnostics
        The sampler and its convergence.
    notes
        What was read, and what the data could not tell.
    interval
        The probability within each interval.
    """

    @property
    def model(self) -> "pm.Model":
        """The PyMC model that `idata` holds draws of."""
        return self._model.value

    @cached_property
    def idata(self) -> "xr.DataTree":
        """The draws, with the model's observed and constant data, for PyMC and ArviZ."""
        tree, design = self._draws.copy(), self.design
        if "observed_data" not in tree:
            observed, inputs = {"rating": design.observations()}, design.inputs()
            dims, coords = dict.fromkeys([*observed, *inputs], ("row",)), design.coords()
            tree["observed_data"] = as_dataset(observed, dims, coords, ())
            tree["constant_data"] = as_dataset(
                {"centre": design.centre, **inputs}, dims, coords, ()
            )
        return tree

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
        """Summarise the hyperparameters, then any parameters that a changed model adds.

        Parameters
        ----------
        interval
            The probability within each interval.

        Returns
        -------
        pandas.DataFrame
            `parameter`, `mean`, `lower` and `upper`. Variables by task, worker or row are left out.
        """
        posterior = self._draws["posterior"]
        shared = [
            name
            for name in map(str, posterior.data_vars)
            if not {"task", "worker", "row"} & set(posterior.variables[name].dims)
        ]
        standard = [name for name in self.design.default_hyperpriors() if name in shared]
        return parameter_table(self._draws, dict.fromkeys([*standard, *shared]), interval)

    def _parts(self) -> Parts:
        best = self.tasks.nlargest(TASKS_SHOWN, "score").loc[:, "task":"raw_mean"]
        return [*self.notes, *self.findings, str(self.diagnostics), "The highest scores:", best]

    def by_position(self) -> pd.DataFrame:
        """Follow the ratings along each order of presentation.

        Returns
        -------
        pandas.DataFrame
            `n`, `mean` and `variance` across workers, for each `order` and `position`.
        """
        return saturation.by_position(self.design.panel, self.design.panel.rating)

    def divergence(self) -> pd.DataFrame:
        """Measure how differently each task is rated in different orders.

        Returns
        -------
        pandas.DataFrame
            `kl`, in nats, for each `task`, its `order` and `position`, and the order `against`.
        """
        return saturation.divergence_by_task(self.design.panel)

    def saturation_region(self) -> pd.DataFrame:
        """Find the positions at which the variance across workers collapses.

        Returns
        -------
        pandas.DataFrame
            The `first` and `last` such position, for each `order` and `end` that has one.
        """
        return saturation.regions(self.design.panel, self.design.panel.rating)

    def compare(self, folds: int = 4, seed: Seed = 0) -> pd.DataFrame:
        """Compare the models with and without a shift on held-out workers.

        Parameters
        ----------
        folds
            How many groups the workers are dealt into. Each costs two fits.
        seed
            Fixes every random choice.

        Returns
        -------
        pandas.DataFrame
            For each `model`, the log probability `elpd` of the ratings of so many `workers`, and
            its `gain` over no shift, with the standard error `gain_se`.
        """
        self._require_shift()
        return compare_on_held_out(self.design, self.sampling, folds, np.random.default_rng(seed))

    def placebo(self, seed: Seed = 0) -> pd.DataFrame:
        """Refit after shuffling each worker's order, where there can be no shift.

        Parameters
        ----------
        seed
            Fixes every random choice.

        Returns
        -------
        pandas.DataFrame
            The crowd's two rows of `shift`. Their intervals should include 0.
        """
        self._require_shift()
        rng = np.random.default_rng(seed)
        design = Design(shuffled(self.design.panel, rng), self.design.settings)
        return self.sampling.crowd_shifts(design, rng, self.interval)

    def predictive_check(self, draws: int = 200, seed: Seed = 0) -> pd.DataFrame:
        """Compare each worker's statistics with simulated ones, whose saturation is found anew.

        Parameters
        ----------
        draws
            How many panels to simulate.
        seed
            Fixes every random choice.

        Returns
        -------
        pandas.DataFrame
            The `observed` and `predicted` value for each `worker` and `statistic`. A `p_value` near
            0 or 1 marks a worker whom the model does not describe.
        """
        rng = np.random.default_rng(seed)
        return predictive_check(self.design, draws_of(self.design, self._draws), draws, rng)

    def save(self, path: PathLike) -> None:
        """Write the fit as NetCDF, for `load`.

        Parameters
        ----------
        path
            The file to write. It will hold every rating and worker id.
        """
        save_parts({None: self}, None, path)

    def _require_shift(self) -> None:
        if self.shift is None:
            raise InputError("This fit has no shift to check. Set `position=` or `time=`.")


@dataclass(frozen=True, eq=False, repr=False)
class SplitFit(Printable):
    """Separate fits for the values of a column. Its tables stack theirs, with that column added.

    Attributes
    ----------
    column
        The column that the ratings were split by.
    parts
        The `RaterFit` for each of its values.
    """

    column: str
    parts: Mapping[Any, RaterFit]

    @property
    def tasks(self) -> pd.DataFrame:
        """Every part's `tasks`."""
        return self.stack({part: fit.tasks for part, fit in self.parts.items()})

    @property
    def workers(self) -> pd.DataFrame:
        """Every part's `workers`."""
        return self.stack({part: fit.workers for part, fit in self.parts.items()})

    @property
    def shift(self) -> pd.DataFrame | None:
        """Every part's `shift`, or None if no part has one."""
        shifts = {part: fit.shift for part, fit in self.parts.items() if fit.shift is not None}
        return self.stack(shifts) if shifts else None

    def stack(self, tables: Mapping[Any, pd.DataFrame]) -> pd.DataFrame:
        """Join one table per part.

        Parameters
        ----------
        tables
            A table for each key of `parts`, or for some of them.

        Returns
        -------
        pandas.DataFrame
            All their rows, with a column that names the part.
        """
        name = self.column + "_input" * any(self.column in table for table in tables.values())
        labelled = (table.assign(**{name: part}) for part, table in tables.items())
        return pd.concat(labelled, ignore_index=True)

    def _parts(self) -> Parts:
        headed = ([f"{self.column} = {part}", *fit._parts()] for part, fit in self.parts.items())
        return list(chain.from_iterable(headed))

    def save(self, path: PathLike) -> None:
        """Write all the fits as one NetCDF file, for `load`.

        Parameters
        ----------
        path
            The file to write. It will hold every rating and worker id.
        """
        save_parts(self.parts, self.column, path)


def load_raters(path: PathLike) -> RaterFit | SplitFit:
    parts, column = load_parts(path, RaterFit)
    return parts[None] if column is None else SplitFit(column, parts)
