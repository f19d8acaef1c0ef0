"""A fitted choice model, and its saved form."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from rankprior.arrays import Flags, Floats, frozen, in_blocks
from rankprior.choice.likelihood import Tally
from rankprior.choice.options import Display, PairOptions
from rankprior.choice.pairs import Pairs
from rankprior.choice.preference import VECTORS, Parameters, Structure
from rankprior.choice.reading import read_choices
from rankprior.counts.reading.options import ReadOptions
from rankprior.inference.diagnostics import Diagnostics
from rankprior.inference.idata import as_tree, parameter_table
from rankprior.io.atomic import PathLike
from rankprior.io.printing import Parts, Printable
from rankprior.io.sources import Source
from rankprior.scale import Scale
from rankprior.storage import decoding, read_json, write_json

if TYPE_CHECKING:
    import pymc as pm
    import xarray as xr

    from rankprior.inference.fitting import Sampled

FORMAT, VERSION = "rankprior.choice", 1
PREDICTION_DRAWS = 400
MOST_LOG_LIKELIHOODS = 100_000_000


@dataclass(frozen=True)
class Coverage:
    """The least and greatest counts and shares that a model was fitted on."""

    counts: tuple[float, float]
    shares: tuple[float, float]

    @classmethod
    def of(cls, pairs: Pairs) -> "Coverage":
        return cls(*((float(each.min()), float(each.max())) for each in (pairs.n, pairs.share)))

    def misses(self, pairs: Pairs) -> Flags:
        spans = ((pairs.n, self.counts), (pairs.share, self.shares))
        return np.any(
            [(own < low - 1e-9) | (own > high + 1e-9) for own, (low, high) in spans], axis=(0, 1)
        )


@dataclass(frozen=True, eq=False, repr=False)
class ChoiceFit(Printable):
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

    structure: Structure
    draws: Mapping[str, Floats]
    diagnostics: Diagnostics
    hyperpriors: Mapping[str, str]
    coverage: Coverage
    source: str
    _model: "pm.Model | None" = None
    _tally: Tally | None = None

    @classmethod
    def of(
        cls,
        structure: Structure,
        sampled: "Sampled",
        hyperpriors: Mapping[str, Any],
        coverage: Coverage,
        source: str,
    ) -> "ChoiceFit":
        draws = {name: frozen(sampled.idata["posterior"][name].to_numpy()) for name in hyperpriors}
        from rankprior.inference.hyperpriors import describe

        described = {name: describe(given) for name, given in hyperpriors.items()}
        return cls(structure, draws, sampled.diagnostics, described, coverage, source)

    @cached_property
    def idata(self) -> "xr.DataTree":
        """The draws for ArviZ, with log likelihoods if the choices are at hand."""
        size = self._tally.counts.shape[0] * self.draws["lapse"].size if self._tally else np.inf
        return self.with_log_likelihood() if size <= MOST_LOG_LIKELIHOODS else self._posterior()

    @property
    def model(self) -> "pm.Model":
        """The PyMC model that was fitted."""
        if self._model is None:
            raise AttributeError("A saved fit holds no choices, and so no model. Fit it again.")
        return self._model

    @cached_property
    def typical(self) -> Parameters:
        """The posterior mean of each parameter."""
        return {name: values.mean(axis=(0, 1)) for name, values in self.draws.items()}

    @property
    def utilities(self) -> dict[float, float]:
        """What each level is worth, on the rating scale, as `rank(utilities=...)` takes it."""
        if not self.structure.learns_utilities:
            raise AttributeError("Utilities are learned only from pairs with a count per level.")
        levels = self.structure.scale.levels
        worth = levels[0] + np.ptp(levels) * np.cumsum([0, *self.typical["utility_steps"]])
        return dict(zip(levels, worth.round(12).tolist(), strict=True))

    def summary(self, interval: float = 0.9) -> pd.DataFrame:
        """Return each parameter's mean and interval."""
        return parameter_table(self._posterior(), self.draws, interval)

    def _parts(self) -> Parts:
        return [f"Choice model fitted to {self.source}. {self.diagnostics}", self.summary()]

    def predict(
        self, pairs: Source, interval: float = 0.9, **options: Unpack[PairOptions]
    ) -> pd.DataFrame:
        """Return the pairs with the share of people who pick A.

        `p_a` comes with `lower` and `upper`. `contention` runs from 0, where all agree, to 1 at
        an even split. `extrapolated` marks a pair unlike those that the model was fitted on.
        """
        from rankprior.choice.prediction import choose

        return choose(pairs, self, interval, **options)

    def log_predictive(self, source: Source, **options: Unpack[PairOptions]) -> Floats:
        """Return the log probability of each new person's choices, or else of each row's."""
        tally = Tally.of(read_choices(source, options, self.structure.scale_of_means))
        by_draw = self._log_likelihoods(tally, thinned(self.draws, PREDICTION_DRAWS))
        return logsumexp(by_draw, axis=0) - np.log(len(by_draw))

    def rank(
        self, source: Source, display: Display | None = None, **options: Unpack[ReadOptions]
    ) -> pd.DataFrame:
        """Rank a catalogue by the share of people who would pick each item over a random other."""
        from rankprior.choice.crowd_ranking import crowd_ranking

        return crowd_ranking(self, source, display, options)

    def inversions(
        self, ranking: Source, display: Display | None = None, **options: Unpack[ReadOptions]
    ) -> pd.DataFrame:
        """List a ranking's neighbours that most people would swap, worst first."""
        from rankprior.choice.crowd_ranking import inversions

        return inversions(self, ranking, display, options)

    def save(self, path: PathLike) -> None:
        """Write the model as JSON."""
        content = {
            "source": self.source,
            "structure": asdict(self.structure),
            "coverage": asdict(self.coverage),
            "diagnostics": asdict(self.diagnostics),
            "hyperpriors": dict(self.hyperpriors),
            "draws": {name: values.tolist() for name, values in self.draws.items()},
        }
        write_json(path, FORMAT, VERSION, content)

    def with_log_likelihood(self) -> "xr.DataTree":
        assert self._tally is not None
        tree = self._posterior()
        values = self._log_likelihoods(self._tally, thinned(self.draws, None))
        shaped = values.reshape(*self.draws["lapse"].shape, -1)
        unit = "person" if self._tally.by_person else "row"
        tree["log_likelihood"] = as_tree({"choices": shaped}, {"choices": [unit]}, {})["posterior"]
        return tree

    def _posterior(self) -> "xr.DataTree":
        return as_tree(
            self.draws, {name: [dim] for name, dim in VECTORS.items()}, self.structure.coords
        )

    def _log_likelihoods(self, tally: Tally, draws: Mapping[str, Floats]) -> Floats:
        nodes = tally.nodes_needed(self.structure, self.typical)

        def one(at: slice) -> Floats:
            given = {name: own[at.start] for name, own in draws.items()}
            return tally.log_likelihood(self.structure, given, nodes)

        return np.array(in_blocks(one, len(draws["lapse"]), 1))


def thinned(draws: Mapping[str, Floats], size: int | None) -> dict[str, Floats]:
    """Return evenly spaced draws, with chains and draws on one axis."""
    total = draws["lapse"].size
    at = np.linspace(0, total - 1, min(size or total, total)).astype(int)
    return {name: own.reshape(total, *own.shape[2:])[at] for name, own in draws.items()}


def load_choice(path: PathLike, document: Mapping[str, Any]) -> ChoiceFit:
    with decoding(path, document, FORMAT, VERSION):
        parts = document["structure"]
        scale = Scale(tuple(parts["scale"]["levels"]))
        structure = Structure(
            scale, tuple(parts["displays"]), parts["learns_utilities"], parts["rule"]
        )
        return ChoiceFit(
            structure,
            {name: frozen(document["draws"][name]) for name in structure.default_hyperpriors()},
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
