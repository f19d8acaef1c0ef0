"""A fitted choice model, its predictions, and its saved form."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from rankprior.arrays import Floats, frozen
from rankprior.choice.crowd_ranking import crowd_ranking, inversions
from rankprior.choice.likelihood import Tally
from rankprior.choice.options import Display, PairOptions
from rankprior.choice.pairs import Pairs
from rankprior.choice.prediction import PREDICTION_DRAWS, Coverage, Crowd, predicted_shares, thinned
from rankprior.choice.preference import VECTORS, Structure
from rankprior.choice.reading import read_choices, read_pairs
from rankprior.counts.catalogue import Catalogue
from rankprior.counts.reading.options import ReadOptions
from rankprior.counts.reading.read import Expected, read_expecting
from rankprior.inference.diagnostics import Diagnostics
from rankprior.inference.idata import Deferred, as_tree, parameter_table
from rankprior.io.atomic import PathLike
from rankprior.io.other_columns import beside
from rankprior.io.printing import Parts, Printable
from rankprior.io.sources import Source
from rankprior.scale import Scale
from rankprior.signatures import with_options
from rankprior.storage import decoding, read_json, write_json

if TYPE_CHECKING:
    import pymc as pm
    import xarray as xr

FORMAT, VERSION = "rankprior.choice", 1


@dataclass(frozen=True, eq=False, repr=False)
class ChoiceFit(Crowd, Printable):
    """The result of `fit_choice`, or a shipped model.

    Attributes
    ----------
    structure
        The scale, displays and parts of the model.
    draws
        Each parameter by chain and draw.
    diagnostics
        The sampler and its convergence.
    hyperpriors
        The hyperpriors that were used.
    coverage
        The range of options that it was fitted on.
    source
        What it was fitted to.
    """

    diagnostics: Diagnostics
    hyperpriors: Mapping[str, str]
    coverage: Coverage
    source: str
    _model: Deferred["pm.Model"] | None = None
    _idata: Deferred["xr.DataTree"] | None = None

    @property
    def idata(self) -> "xr.DataTree":
        """The draws and the data, for ArviZ and PyMC. A saved fit has the parameters alone.

        Each person's `taste` and log likelihood are computed when first read.
        """
        return self._idata.value if self._idata else self._posterior()

    @property
    def model(self) -> "pm.Model":
        """The PyMC model that was fitted."""
        if self._model is None:
            raise AttributeError("A saved fit holds no choices, and so no model. Fit it again.")
        return self._model.value

    @property
    def utilities(self) -> dict[float, float]:
        """What each level is worth, on the rating scale, as `rank(utilities=...)` takes it."""
        if not self.structure.learns_utilities:
            raise AttributeError("Utilities are learned only from pairs with a count per level.")
        levels = self.structure.scale.levels
        worth = levels[0] + np.ptp(levels) * np.cumsum([0, *self.typical["utility_steps"]])
        return dict(zip(levels, worth.round(12).tolist(), strict=True))

    def summary(self, interval: float = 0.9) -> pd.DataFrame:
        """Summarise the parameters.

        Parameters
        ----------
        interval
            The probability between `lower` and `upper`.

        Returns
        -------
        pandas.DataFrame
            Each `parameter` with its `mean`, `lower` and `upper`.
        """
        return parameter_table(self._posterior(), self.draws, interval)

    def _parts(self) -> Parts:
        return [f"Choice model fitted to {self.source}. {self.diagnostics}", self.summary()]

    @with_options
    def predict(
        self, pairs: Source, interval: float = 0.9, **options: Unpack[PairOptions]
    ) -> pd.DataFrame:
        """Predict the share of people who pick A.

        Parameters
        ----------
        pairs
            A path or a data frame of pairs.
        interval
            The probability between `lower` and `upper`.
        **options
            How to read the table.

        Returns
        -------
        pandas.DataFrame
            The columns of `choose`.
        """
        return choose(pairs, self, interval, **options)

    @with_options
    def log_predictive(self, source: Source, **options: Unpack[PairOptions]) -> Floats:
        """Score choices that the model was not fitted to.

        Parameters
        ----------
        source
            A path or a data frame of choices.
        **options
            How to read the table.

        Returns
        -------
        numpy.ndarray
            The log probability of each person's choices or, without people, of each row's.
        """
        tally = Tally.of(read_choices(source, options, self.structure.scale_of_means))
        nodes = tally.nodes_needed(self.structure, self.typical)
        draws = thinned(self.draws, PREDICTION_DRAWS)
        by_draw = tally.unit_draws(self.structure, draws, nodes, None)[1]
        return logsumexp(by_draw, axis=0) - np.log(len(by_draw))

    @with_options
    def rank(
        self, source: Source, display: Display | None = None, **options: Unpack[ReadOptions]
    ) -> pd.DataFrame:
        """Rank a catalogue by the share of people who would pick each item over a random other.

        Parameters
        ----------
        source
            A path, a data frame or a `Catalogue`.
        display
            How votes are shown to people.
        **options
            How to read the table.

        Returns
        -------
        pandas.DataFrame
            `item`, `rank`, `score`, `n`, `raw_mean` and `extrapolated`, best first.
        """
        return crowd_ranking(self, self.coverage, read_catalogue(source, self, options)[1], display)

    @with_options
    def inversions(
        self, ranking: Source, display: Display | None = None, **options: Unpack[ReadOptions]
    ) -> pd.DataFrame:
        """List a ranking's neighbours that most people would swap, worst first.

        Parameters
        ----------
        ranking
            A table with one row per item, in its order.
        display
            How votes are shown to people.
        **options
            How to read the table.

        Returns
        -------
        pandas.DataFrame
            The `rank` of the upper item, both items, and `p_next`, the share that picks the lower.
        """
        catalogue = read_catalogue(ranking, self, options, in_order=True)[1]
        return inversions(self, self.coverage, catalogue, display)

    def save(self, path: PathLike) -> None:
        """Write the model as JSON.

        Parameters
        ----------
        path
            The file to write.
        """
        content = {
            "source": self.source,
            "structure": asdict(self.structure),
            "coverage": asdict(self.coverage),
            "diagnostics": asdict(self.diagnostics),
            "hyperpriors": dict(self.hyperpriors),
            "draws": {name: values.tolist() for name, values in self.draws.items()},
        }
        write_json(path, FORMAT, VERSION, content)

    def _posterior(self) -> "xr.DataTree":
        return as_tree(
            self.draws, {name: [dim] for name, dim in VECTORS.items()}, self.structure.coords
        )


def load_choice(path: PathLike, document: Mapping[str, Any]) -> ChoiceFit:
    with decoding(path, document, FORMAT, VERSION):
        parts = document["structure"]
        scale = Scale(tuple(parts["scale"]["levels"]))
        structure = Structure(
            scale, tuple(parts["displays"]), parts["learns_utilities"], parts["rule"]
        )
        return ChoiceFit(
            structure,
            {
                name: frozen(document["draws"][name])
                for name in [*structure.shapes, *document["draws"]]
            },
            Diagnostics(**document["diagnostics"]),
            document["hyperpriors"],
            Coverage(*(tuple(document["coverage"][name]) for name in ("counts", "shares"))),
            document["source"],
        )


type Model = ChoiceFit | PathLike | None


def as_choice_fit(model: ChoiceFit | PathLike) -> ChoiceFit:
    """Accept a fit, its path or its name."""
    return model if isinstance(model, ChoiceFit) else load_choice(model, read_json(model))


def shipped_for(scale: Scale) -> ChoiceFit:
    return as_choice_fit("talton2019" if scale.is_votes else "powell2017")


@with_options
def choose(
    pairs: Source, model: Model = None, interval: float = 0.9, **options: Unpack[PairOptions]
) -> pd.DataFrame:
    """Predict the share of people who pick A from each pair.

    Parameters
    ----------
    pairs
        A path or a data frame of pairs.
    model
        A fit, its path or its name. By default the shipped model for these pairs.
    interval
        The probability between `lower` and `upper`.
    **options
        How to read the table.

    Returns
    -------
    pandas.DataFrame
        The pairs with `p_a`, `lower` and `upper`. `contention` runs from 0, where all agree, to 1
        at an even split. `extrapolated` marks a pair unlike those that the model was fitted on.

    Examples
    --------
    >>> import pandas as pd
    >>> import rankprior as rp
    >>> pairs = pd.DataFrame({"up_a": [90], "down_a": [10], "up_b": [60], "down_b": [40]})
    >>> bool(rp.choose(pairs).p_a.item() > 0.9)
    True
    """
    fit, table, read = read_for_model(pairs, model, options)
    return beside(predicted_shares(fit, fit.coverage, read, interval), table, after=0)


def read_for_model(
    source: Source, model: Model, options: PairOptions
) -> tuple[ChoiceFit, pd.DataFrame, Pairs]:
    """Read pairs on the given model's scale, or else choose the model by the pairs' scale."""
    given = None if model is None else as_choice_fit(model)
    table, pairs = read_pairs(source, options, given.structure.scale_of_means if given else None)
    return given or shipped_for(pairs.scale), table, pairs


def read_catalogue(
    source: Source, model: Model, options: ReadOptions, in_order: bool = False
) -> tuple[ChoiceFit, Catalogue]:
    """Read a catalogue for the given model, or else choose the model by its scale."""
    given = None if model is None else as_choice_fit(model)
    expected = Expected(scale_of_means=given.structure.scale if given else None, in_order=in_order)
    catalogue = read_expecting(source, expected, options)
    return given or shipped_for(catalogue.scale), catalogue
