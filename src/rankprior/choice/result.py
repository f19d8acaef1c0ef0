"""A fitted choice model: predictions, and the saved form."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import pandas as pd
from scipy.special import erf, logsumexp

from rankprior.arrays import Flags, Floats, frozen, in_blocks
from rankprior.catalogue.reading.options import ReadOptions
from rankprior.choice.likelihood import Tally
from rankprior.choice.options import DISPLAYS, Display, PairOptions
from rankprior.choice.pairs import Pairs
from rankprior.choice.preference import VECTORS, Parameters, Structure
from rankprior.choice.reading import read_choices, read_pairs
from rankprior.inference.diagnostics import Diagnostics
from rankprior.inference.draws import as_tree
from rankprior.inference.storage import decoding, describe, read_json, write_json
from rankprior.tables.atomic import PathLike
from rankprior.tables.cells import beside
from rankprior.tables.errors import InputError, interval_tails
from rankprior.tables.scale import VOTES, Scale
from rankprior.tables.sources import Source

if TYPE_CHECKING:
    import pymc as pm
    import xarray as xr

    from rankprior.inference.fitting import Sampled

FORMAT, VERSION = "rankprior.choice", 1
PREDICTION_DRAWS, PAIRS_AT_ONCE = 400, 200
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
class ChoiceFit:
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
        rows = []
        for name, values in self.draws.items():
            labels = (
                [f"{name}[{label}]" for label in self.structure.coords[VECTORS[name]]]
                if name in VECTORS
                else [name]
            )
            for label, own in zip(labels, values.reshape(-1, len(labels)).T, strict=True):
                rows.append((label, own.mean(), *np.quantile(own, interval_tails(interval))))
        return pd.DataFrame(rows, columns=["parameter", "mean", "lower", "upper"])

    def __repr__(self) -> str:
        table = self.summary().to_string(index=False, float_format="{:.3f}".format)
        return f"Choice model fitted to {self.source}. {self.diagnostics}\n{table}"

    def predict(
        self, pairs: Source, interval: float = 0.9, **options: Unpack[PairOptions]
    ) -> pd.DataFrame:
        """Return the pairs with the share of people who pick A.

        `p_a` comes with `lower` and `upper`. `contention` runs from 0, where all agree, to 1 at
        an even split. `extrapolated` marks a pair unlike those that the model was fitted on.
        """
        table, read = read_pairs(pairs, options, self.assumed_scale)
        return beside(self.shares(read, interval), table, after=0)

    def shares(self, pairs: Pairs, interval: float = 0.9) -> pd.DataFrame:
        """Predict for pairs that are already read."""
        structure, tail = self.structure, interval_tails(interval)[0]
        if (
            structure.learns_utilities
            and pairs.above is not None
            and pairs.scale != structure.scale
        ):
            raise InputError(
                f"The model knows levels {structure.scale}, and the pairs have {pairs.scale}."
            )
        given = {
            name: own if name in VECTORS else own[:, None]
            for name, own in self._thinned(PREDICTION_DRAWS).items()
        }
        distinct, which = pairs.distinct()

        def summarise(at: slice) -> Floats:
            draws = np.sort(structure.share(given, distinct.take(at), erf).T.copy())
            edge = round(tail * (draws.shape[1] - 1))
            contention = 1 - np.abs(2 * draws - 1).mean(axis=1)
            return np.array([draws.mean(axis=1), draws[:, edge], draws[:, -1 - edge], contention])

        found = np.hstack(in_blocks(summarise, len(distinct), PAIRS_AT_ONCE))[:, which]
        known = [-1, *map(DISPLAYS.index, structure.displays)]
        unlike = pairs.scale.is_votes != structure.scale.is_votes or (
            structure.learns_utilities and pairs.above is None
        )
        table = pd.DataFrame(found.T, columns=["p_a", "lower", "upper", "contention"])
        return table.assign(
            extrapolated=self.coverage.misses(pairs) | ~np.isin(pairs.display, known) | unlike
        )

    def log_predictive(self, source: Source, **options: Unpack[PairOptions]) -> Floats:
        """Return the log probability of each new person's choices, or else of each row's."""
        tally = Tally.of(read_choices(source, options, self.assumed_scale))
        by_draw = self._log_likelihoods(tally, self._thinned(PREDICTION_DRAWS))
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

    @property
    def assumed_scale(self) -> Scale | None:
        return None if self.structure.scale.is_votes else self.structure.scale

    def with_log_likelihood(self) -> "xr.DataTree":
        assert self._tally is not None
        tree, values = self._posterior(), self._log_likelihoods(self._tally, self._thinned(None))
        shaped = values.reshape(*self.draws["lapse"].shape, -1)
        unit = "person" if self._tally.by_person else "row"
        tree["log_likelihood"] = as_tree({"choices": shaped}, {"choices": [unit]}, {})["posterior"]
        return tree

    def _posterior(self) -> "xr.DataTree":
        return as_tree(
            self.draws, {name: [dim] for name, dim in VECTORS.items()}, self.structure.coords
        )

    def _thinned(self, size: int | None) -> dict[str, Floats]:
        total = self.draws["lapse"].size
        at = np.linspace(0, total - 1, min(size or total, total)).astype(int)
        return {name: own.reshape(total, *own.shape[2:])[at] for name, own in self.draws.items()}

    def _log_likelihoods(self, tally: Tally, draws: Mapping[str, Floats]) -> Floats:
        nodes = tally.nodes_needed(self.structure, self.typical)

        def one(at: slice) -> Floats:
            given = {name: own[at.start] for name, own in draws.items()}
            return tally.log_likelihood(self.structure, given, nodes)

        return np.array(in_blocks(one, len(draws["lapse"]), 1))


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


def as_choice_fit(model: ChoiceFit | PathLike | None, scale: Scale) -> ChoiceFit:
    """Accept a fit, its path or its name. Without one, take the shipped model for the scale."""
    if isinstance(model, ChoiceFit):
        return model
    name = model or ("talton2019" if scale.is_votes else "powell2017")
    return load_choice(name, read_json(name))


def choose(
    pairs: Source,
    model: ChoiceFit | PathLike | None = None,
    interval: float = 0.9,
    **options: Unpack[PairOptions],
) -> pd.DataFrame:
    """Predict as `ChoiceFit.predict` does, by default with the shipped model for the pairs."""
    if model is not None:
        return as_choice_fit(model, VOTES).predict(pairs, interval, **options)
    table, read = read_pairs(pairs, options)
    return beside(as_choice_fit(None, read.scale).shares(read, interval), table, after=0)
