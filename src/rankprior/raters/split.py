"""Separate fits for the values of a column."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import wraps
from itertools import chain
from typing import TYPE_CHECKING, Any

import pandas as pd

from rankprior.errors import InputError
from rankprior.inference.diagnostics import Diagnostics
from rankprior.io.atomic import PathLike
from rankprior.io.printing import Parts, Printable
from rankprior.raters.result import RaterFit
from rankprior.raters.storage import load_parts, save_parts

if TYPE_CHECKING:
    import pymc as pm
    import xarray as xr


def _stacked_table(name: str) -> Any:
    def table(self: "SplitFit") -> pd.DataFrame | None:
        found = {part: getattr(fit, name) for part, fit in self.parts.items()}
        found = {part: each for part, each in found.items() if each is not None}
        return self.stack(found) if found else None

    return property(table, doc=f"Every part's `{name}`, or None if no part has one.")


def _stacked_method(method: Callable[..., pd.DataFrame]) -> Callable[..., pd.DataFrame]:
    """Call a method on every part. One that lacks what it needs is left out, unless all do."""

    @wraps(method)
    def each(self: "SplitFit", *arguments: Any, **options: Any) -> pd.DataFrame:
        tables, errors = {}, []
        for part, fit in self.parts.items():
            try:
                tables[part] = method(fit, *arguments, **options)
            except InputError as error:
                errors.append(error)
        if not tables:
            raise errors[0]
        return self.stack(tables)

    return each


@dataclass(frozen=True, eq=False, repr=False)
class SplitFit(Printable):
    """Separate fits for the values of a column.

    It has the tables and methods of a `RaterFit`. They stack the parts', with that column added.

    Attributes
    ----------
    column
        The column that the ratings were split by.
    parts
        The `RaterFit` for each of its values.
    """

    column: str
    parts: Mapping[Any, RaterFit]

    tasks = _stacked_table("tasks")
    workers = _stacked_table("workers")
    shift = _stacked_table("shift")
    conditions = _stacked_table("conditions")
    effects = _stacked_table("effects")
    summary = _stacked_method(RaterFit.summary)
    agreement = _stacked_method(RaterFit.agreement)
    contrasts = _stacked_method(RaterFit.contrasts)
    by_position = _stacked_method(RaterFit.by_position)
    divergence = _stacked_method(RaterFit.divergence)
    saturation_region = _stacked_method(RaterFit.saturation_region)
    compare = _stacked_method(RaterFit.compare)
    placebo = _stacked_method(RaterFit.placebo)
    predictive_check = _stacked_method(RaterFit.predictive_check)

    @property
    def verdict(self) -> str | None:
        """Each part's verdict on saturation, a line each."""
        lines = (f"{part}: {fit.verdict}" for part, fit in self.parts.items() if fit.verdict)
        return "\n".join(lines) or None

    @property
    def findings(self) -> list[str]:
        """Every part's findings."""
        return [f"{part}: {line}" for part, fit in self.parts.items() for line in fit.findings]

    @property
    def notes(self) -> tuple[str, ...]:
        """Every part's notes."""
        return tuple(f"{part}: {note}" for part, fit in self.parts.items() for note in fit.notes)

    @property
    def interval(self) -> float:
        """The probability within each interval."""
        return next(iter(self.parts.values())).interval

    @property
    def diagnostics(self) -> dict[Any, Diagnostics]:
        """Each part's sampler and convergence."""
        return {part: fit.diagnostics for part, fit in self.parts.items()}

    @property
    def model(self) -> dict[Any, "pm.Model"]:
        """Each part's PyMC model."""
        return {part: fit.model for part, fit in self.parts.items()}

    @property
    def idata(self) -> dict[Any, "xr.DataTree"]:
        """Each part's draws."""
        return {part: fit.idata for part, fit in self.parts.items()}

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
