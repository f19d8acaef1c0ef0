"""A fitted panel."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from rankprior.arrays import Seed
from rankprior.errors import InputError, interval_tails, require_at_least, require_choice
from rankprior.inference.idata import as_dataset, parameter_table
from rankprior.io.atomic import PathLike
from rankprior.io.printing import Parts, Printable
from rankprior.raters import saturation
from rankprior.raters.agreement import NO_SIGNAL, agreement_table
from rankprior.raters.checks import compare_on_held_out, predictive_check
from rankprior.raters.contrasts import condition_draws, contrast_table
from rankprior.raters.placebo import SHUFFLES, verdict
from rankprior.raters.sampling import Run
from rankprior.raters.scores import Scorer
from rankprior.raters.storage import Fitted, save_parts
from rankprior.raters.tables import COLUMNS_AT_ONCE, draws_of, shift_table

if TYPE_CHECKING:
    import pymc as pm
    import xarray as xr

TASKS_SHOWN, CONDITIONS_SHOWN = 5, 20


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
    conditions
        With `condition=`, each one's `score` and `rank` with their intervals.
    effects
        With `covariates=`, the `effect` of each on a rating, with its interval.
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
            by_task, coords = design.task_inputs(), design.coords()
            dims = dict.fromkeys([*observed, *inputs], ("row",)) | dict.fromkeys(by_task, ("task",))
            constants = {"centre": design.centre, **inputs, **by_task}
            tree["observed_data"] = as_dataset(observed, dims, coords, ())
            tree["constant_data"] = as_dataset(constants, dims, coords, ())
        return tree

    @property
    def verdict(self) -> str | None:
        """Whether workers shift once they have used up the scale, in words, given an order."""
        return None if self.shift is None else verdict(self.shift.head(2), self.interval)

    @property
    def findings(self) -> list[str]:
        """Any lack of signal, the verdict on saturation and the flagged workers, in words."""
        flags = self.workers["flag"].value_counts().drop("", errors="ignore")
        counted = ", ".join(f"{count:,} {flag}" for flag, count in flags.items())
        faint = (note for note in self.notes if note.startswith(NO_SIGNAL))
        return [*faint, *filter(None, [self.verdict]), f"Flagged workers: {counted or 'none'}."]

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
            if not {"row", *self.design.dims.values()} & set(posterior.variables[name].dims)
        ]
        standard = [name for name in self.design.default_hyperpriors() if name in shared]
        return parameter_table(self._draws, dict.fromkeys([*standard, *shared]), interval)

    def _parts(self) -> Parts:
        best = self.tasks.nlargest(TASKS_SHOWN, "score").loc[:, "task":"raw_mean"]
        parts: list[Any] = [*dict.fromkeys([*self.notes, *self.findings]), str(self.diagnostics)]
        if self.effects is not None:
            parts += ["Covariates:", self.effects]
        if self.conditions is not None:
            return [
                *parts,
                "Conditions:",
                self.conditions.sort_values("rank").head(CONDITIONS_SHOWN),
            ]
        return [*parts, "The highest scores:", best]

    def agreement(self, interval: float | None = None, everyone: bool = True) -> pd.DataFrame:
        """Measure how far the workers agree, from their ratings alone.

        Parameters
        ----------
        interval
            The probability within each interval. By default, the fit's.
        everyone
            Whether the workers who were set aside count too.

        Returns
        -------
        pandas.DataFrame
            The `estimate`, `lower`, `upper` and `meaning` of each `statistic`: Shrout and Fleiss's
            six intraclass correlations, and Krippendorff's alpha for three kinds of data.
        """
        panel = self.screened.whole if everyone else self.design.panel
        return agreement_table(
            panel, interval_tails(self.interval if interval is None else interval)
        )

    def contrasts(
        self,
        among: Any = None,
        against: Any = None,
        of: Literal["auto", "conditions", "tasks"] = "auto",
        interval: float | None = None,
    ) -> pd.DataFrame:
        """Compare the scores of conditions, or of tasks, in pairs.

        Parameters
        ----------
        among
            The ids to compare. By default, all.
        against
            One id to compare each of the others with, in place of every pair.
        of
            `"auto"` compares conditions if the fit has them, and else tasks.
        interval
            The probability within each interval. By default, the fit's.

        Returns
        -------
        pandas.DataFrame
            For `a` and `b`, the `difference` of their scores with `lower` and `upper`, the chance
            `prob_better` that `a` has the higher one, and the bounds of each one's rank among all.

        Examples
        --------
        >>> import rankprior as rp
        >>> fit = rp.fit_raters(rp.simulate.panel(workers=8, tasks=6, design="none").ratings)
        >>> len(fit.contrasts()), len(fit.contrasts(against="t1"))
        (15, 5)
        """
        require_choice("of", of, ("auto", "conditions", "tasks"))
        tails = interval_tails(self.interval if interval is None else interval)
        if of == "conditions" and self.conditions is None:
            raise InputError("This fit has no conditions. Name their column with `condition=`.")
        scorer = Scorer(self.design, draws_of(self.design, self._draws))
        if of != "tasks" and self.conditions is not None:
            labels, draws = self.conditions["condition"], condition_draws(scorer)
        else:
            labels, draws = self.tasks["task"], scorer.draws["latent"].astype(np.float32)
            for start in range(0, len(labels), COLUMNS_AT_ONCE):
                at = slice(start, start + COLUMNS_AT_ONCE)
                draws[:, at] = scorer(draws[:, at])
        return contrast_table(pd.Index(labels), draws, among, against, tails)

    def by_position(self) -> pd.DataFrame:
        """Follow the ratings along each order of presentation.

        Returns
        -------
        pandas.DataFrame
            `n`, `mean` and `variance` across workers, for each `order` and `position`.
        """
        return saturation.by_position(self.screened.whole, self.screened.whole.rating)

    def divergence(self) -> pd.DataFrame:
        """Measure how differently each task is rated in different orders.

        Returns
        -------
        pandas.DataFrame
            `kl`, in nats, for each `task`, its `order` and `position`, and the order `against`.
        """
        return saturation.divergence_by_task(self.screened.whole)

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

    def placebo(self, seed: Seed = 0, shuffles: int = SHUFFLES) -> pd.DataFrame:
        """Refit the standard model to shuffled orders, in which there can be no shift.

        The defaults give the shuffles that the fit's intervals and `verdict` already allow for.

        Parameters
        ----------
        seed
            Fixes the shuffles.
        shuffles
            How many times to shuffle each worker's order.

        Returns
        -------
        pandas.DataFrame
            For each `end`, the mean `shift` found in the shuffles, and the range `lower` to `upper`
            that holds most of them; then the `observed` shift and its `p_value`.
        """
        self._require_shift()
        require_at_least(10, shuffles=shuffles)
        design, tails = self.design, interval_tails(self.interval)
        placebos = Run(self.sampling, design).placebos(
            self._draws, self.diagnostics, shuffles, seed
        )
        draws = draws_of(design, self._draws)
        table: Any = shift_table(design, draws, placebos, design.panel.workers, tails)
        table = table.head(2).assign(observed=table["shift"], shuffles=0)
        for at, end in enumerate(table["end"]):
            if found := placebos.get(f"{end}_shift"):
                values = [found.means.mean(), *np.quantile(found.means, tails), len(found.means)]
                table.loc[at, ["shift", "lower", "upper", "shuffles"]] = values
        return table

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
