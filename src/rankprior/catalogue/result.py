"""A fitted prior with its diagnostics, and its saved form."""

import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import pandas as pd

from rankprior.catalogue.effects import curves_table, effects_table, explained_table
from rankprior.catalogue.prior import FORMAT, VERSION, Prior
from rankprior.errors import InputError
from rankprior.inference.diagnostics import Diagnostics
from rankprior.inference.idata import Deferred, as_tree, parameter_table
from rankprior.io.atomic import PathLike
from rankprior.io.printing import Parts, Printable
from rankprior.storage import decoding, read_json, write_json

if TYPE_CHECKING:
    import pymc as pm
    import xarray as xr

INDISTINGUISHABLE = (
    "The items differ no more than chance would make them: they cannot be told apart."
)

type PriorLike = Prior | PriorFit | PathLike


@dataclass(frozen=True, eq=False, repr=False)
class PriorFit(Printable):
    """The result of `fit_prior`.

    Attributes
    ----------
    prior
        The prior, for ranking.
    diagnostics
        The sampler and its convergence.
    hyperpriors
        The hyperpriors that were used.
    items, items_used
        How many rated items there were, and how many the hyperparameters were fitted to.
    distinguishable
        Whether the items' means differ by more than chance.
    """

    prior: Prior
    diagnostics: Diagnostics
    hyperpriors: Mapping[str, str]
    items: int
    items_used: int
    distinguishable: bool
    _shared: Deferred["xr.DataTree"]
    _idata: Deferred["xr.DataTree"] | None = None
    _model: Deferred["pm.Model"] | None = None

    @property
    def idata(self) -> "xr.DataTree":
        """The draws and the data, for ArviZ and PyMC. A saved fit has the hyperparameters alone.

        Each item's `quality` and log likelihood are computed when first read.
        """
        return (self._idata or self._shared).value

    @property
    def model(self) -> "pm.Model":
        """The PyMC model that was fitted."""
        if self._model is None:
            raise AttributeError("A saved fit holds no ratings, and so no model. Fit it again.")
        return self._model.value

    @property
    def effects(self) -> pd.DataFrame:
        """Each group's `shift` in logits with its `sd`, and each covariate's slope per unit.

        A group also has the `score` of an unrated item that is average in every other way, its
        `width` as a multiple of the usual spread among items, and its number of rated `items`.
        """
        return effects_table(self.prior)

    @property
    def curves(self) -> pd.DataFrame:
        """Each covariate's `shift`, `sd` and unrated `score` at the values where it bends."""
        return curves_table(self.prior)

    @property
    def explained(self) -> pd.DataFrame:
        """How far each column moves items, as an `sd` in logits and a `share` of their variance."""
        return explained_table(self.prior)

    @property
    def description(self) -> str:
        """The prior, its source and its convergence, in a line."""
        sample = f"a balanced sample of {self.items_used:,} of " * (self.items_used < self.items)
        return f"{self.prior}, learned from {sample}{self.items:,} rated items. {self.diagnostics}"

    def summary(self, interval: float = 0.9) -> pd.DataFrame:
        """Summarise the hyperparameters.

        Parameters
        ----------
        interval
            The probability between `lower` and `upper`.

        Returns
        -------
        pandas.DataFrame
            Each `parameter` with its `mean`, `lower` and `upper`.
        """
        return parameter_table(self._shared.value, self.hyperpriors, interval)

    def _parts(self) -> Parts:
        notes = [self.description, *[INDISTINGUISHABLE] * (not self.distinguishable)]
        return [*notes, self.summary(), *([self.explained] if self.prior.grouping else [])]

    def save(self, path: PathLike) -> None:
        """Write the prior, the diagnostics and the hyperparameters' draws as JSON.

        Parameters
        ----------
        path
            The file to write.
        """
        draws: Any = self._shared.value["posterior"].data_vars
        fit = {
            "diagnostics": asdict(self.diagnostics),
            "hyperpriors": dict(self.hyperpriors),
            "items": self.items,
            "items_used": self.items_used,
            "distinguishable": self.distinguishable,
        }
        posterior = {
            "coords": {
                str(dim): values[dim].to_numpy().tolist()
                for values in draws.values()
                for dim in values.dims[2:]
            },
            "dims": {name: values.dims[2:] for name, values in draws.items()},
            "draws": {name: values.to_numpy().tolist() for name, values in draws.items()},
        }
        write_json(
            path, FORMAT, VERSION, {**self.prior.to_dict(), "fit": fit, "posterior": posterior}
        )


def load_prior(path: PathLike, document: Mapping[str, Any]) -> Prior | PriorFit:
    """Rebuild whichever of the two was saved."""
    with decoding(path, document, FORMAT, VERSION):
        prior = Prior.from_dict(document, document["version"])
        if "fit" not in document:
            return prior
        fit = {**document["fit"], "diagnostics": Diagnostics(**document["fit"]["diagnostics"])}
        draws, dims = document["posterior"]["draws"], document["posterior"]["dims"]
        coords = document["posterior"]["coords"]
        return PriorFit(prior, **fit, _shared=Deferred(partial(as_tree, draws, dims, coords)))


def as_prior(given: PriorLike) -> Prior:
    found = opened_prior(given)
    return found if isinstance(found, Prior) else found.prior


def opened_prior(given: PriorLike) -> Prior | PriorFit:
    """Accept a prior, a fit, or the path of either."""
    if isinstance(given, str | os.PathLike):
        given = load_prior(given, read_json(given))
    if not isinstance(given, Prior | PriorFit):
        raise InputError(
            f"Expected a Prior, a PriorFit or a path, got {type(given).__name__}. "
            "For pseudo-counts, use Prior.from_counts."
        )
    return given
