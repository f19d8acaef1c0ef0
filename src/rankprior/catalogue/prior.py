"""The prior as a value: an array of Dirichlets. To ranking it is an `ItemModel`."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, Self, Unpack

import numpy as np

from rankprior.arrays import Floats, Ints, distinct_rows, frozen, in_blocks, ratio
from rankprior.catalogue.condensing import read_draws
from rankprior.catalogue.dirichlets import mixture_betas, textbook_dirichlets
from rankprior.catalogue.groups.grouping import PLACED, Grouping
from rankprior.catalogue.migration import from_version_1
from rankprior.catalogue.quality import BLOCK, Quality
from rankprior.counts.attributes import SEPARATOR
from rankprior.counts.catalogue import Catalogue, expected_histograms, totals
from rankprior.counts.reading.options import PriorOptions
from rankprior.counts.weighting import Weighting
from rankprior.errors import InputError
from rankprior.io.atomic import PathLike
from rankprior.io.sources import Source
from rankprior.ranking.criteria import by_level
from rankprior.ranking.draws import BLOCK as SIMULATION_BLOCK
from rankprior.ranking.draws import at_random_draw, draw_gammas
from rankprior.scale import Scale
from rankprior.signatures import with_options
from rankprior.storage import write_json

FORMAT, VERSION = "rankprior.prior", 2
# Beyond these, the moments of a Dirichlet overflow.
LEAST_COUNT, MOST_COUNT = 1e-30, 1e30


@dataclass(frozen=True, eq=False, repr=False)
class Prior:
    """What is believed about an item before any of its ratings are seen.

    Attributes
    ----------
    scale
        The rating levels.
    pseudo_counts
        Dirichlet parameters by draw, node and level. Draws are equally likely values of the
        hyperparameters, and quadrature nodes are grades of quality. A Beta prior has one of each.
        Several nodes must be the grid of tilts that `fit_prior` makes.
    node_weights
        The probability of each node.
    grouping
        How groups and covariates shift an item's quality, if they do.
    weighting
        The weights and decay that it was fitted with, and that ranking applies in turn.
    """

    scale: Scale
    pseudo_counts: Floats
    node_weights: Floats
    grouping: Grouping | None = None
    weighting: Weighting = field(default_factory=Weighting)

    def __post_init__(self) -> None:
        try:
            counts, weights = (
                frozen(np.array(each, float)) for each in (self.pseudo_counts, self.node_weights)
            )
        except (TypeError, ValueError) as error:
            raise InputError(f"A prior needs arrays of numbers: {error}") from error
        object.__setattr__(self, "pseudo_counts", counts)
        object.__setattr__(self, "node_weights", weights)
        if (
            weights.ndim != 1
            or counts.shape[1:] != (len(weights), len(self.scale))
            or not counts.size
        ):
            raise InputError("A prior needs one pseudo-count per draw, node and level.")
        if not (np.isfinite(counts).all() and (counts > 0).all()):
            raise InputError("Every pseudo-count must be positive and finite.")
        if counts.max(axis=-1).min() < LEAST_COUNT or counts.max() > MOST_COUNT:
            raise InputError(
                f"A Dirichlet's largest pseudo-count must be from {LEAST_COUNT} to {MOST_COUNT}."
            )
        if not ((weights > 0).all() and np.isclose(weights.sum(), 1)):
            raise InputError("The node weights must be positive and add up to 1.")
        if (len(weights) > 1 or self.grouping) and self.quality is None:
            raise InputError(
                "These nodes are not one Dirichlet tilted along a grid of quality, so they cannot "
                "be scored. Give one node, or fit the mixture with fit_prior."
            )

    @cached_property
    def quality(self) -> Quality | None:
        """The mixture behind the nodes. The textbook prior has none."""
        reach = self.grouping.reach if self.grouping else 0.0
        return Quality.behind(self.pseudo_counts, self.node_weights, self.scale.places, reach)

    @classmethod
    def from_counts(cls, pseudo_counts: Mapping[Any, float]) -> "Prior":
        """Make a prior from pretend ratings per level, by hand.

        Parameters
        ----------
        pseudo_counts
            A positive number for each level, such as `{"up": 4, "down": 10}`.

        Returns
        -------
        Prior
            One Beta or Dirichlet.

        Examples
        --------
        >>> import rankprior as rp
        >>> rp.Prior.from_counts({"up": 4, "down": 10})
        Prior worth 14 votes at 29%
        """
        levels, counts = zip(*sorted(by_level(pseudo_counts).items()), strict=True)
        return cls(Scale(levels), np.array([[counts]]), np.ones(1))

    @classmethod
    @with_options
    def from_idata(
        cls, idata: Any, source: Source = None, **options: Unpack[PriorOptions]
    ) -> "Prior":
        """Make a prior from draws that you sampled yourself. Their convergence is not checked.

        Parameters
        ----------
        idata
            The result of `pm.sample` on a model that has the named variables of `prior_model`:
            `shares` and `concentration`, and perhaps `spread` and `offset`.
        source
            What the model was built from. It is needed for groups, covariates, weights and decay.
        **options
            Those that the model was built with.

        Returns
        -------
        Prior
            It ranks, saves and simulates like a fitted one.

        Examples
        --------
        >>> import rankprior as rp
        >>> idata = rp.fit_prior("examples/thermoses.csv").idata
        >>> round(rp.Prior.from_idata(idata).mean, 1)
        4.6
        """
        return read_draws(idata, source, options).condensed(cls)

    @cached_property
    def shares(self) -> Floats:
        """The expected share of each level."""
        unrated = np.zeros((1, len(self.scale) + PLACED * bool(self.grouping)))
        return frozen(self.predictive(unrated)[0])

    @property
    def mean(self) -> float:
        """The expected rating of an item that has none yet."""
        return float(self.shares @ self.scale.values)

    @property
    def strength(self) -> float:
        """How many ratings the prior is worth.

        It is the variance of ratings within an item over the variance of true means between
        items, which for one Dirichlet is the sum of its pseudo-counts.
        """
        within, between = self._variances
        return float(within.mean() / between.mean())

    @cached_property
    def strengths(self) -> Floats:
        """The strength under each draw alone."""
        return ratio(*self._variances, np.inf)

    @property
    def _variances(self) -> tuple[Floats, Floats]:
        """The variance of ratings within an item and of true means between items, by draw."""
        values = self.scale.values - self.mean
        means = self._node_shares @ values
        variances = self._node_shares @ values**2 - means**2
        from_shape = variances / (self.pseudo_counts.sum(axis=-1) + 1)
        from_quality = (means - (means @ self.node_weights)[:, None]) ** 2
        return (
            (variances - from_shape) @ self.node_weights,
            (from_shape + from_quality) @ self.node_weights,
        )

    def with_strength(self, strength: float) -> "Prior":
        """Return one Dirichlet with the same expected shares, worth `strength` ratings.

        Parameters
        ----------
        strength
            The sum of its pseudo-counts.

        Returns
        -------
        Prior
            It has no groups, and its scores are damped means.
        """
        if not 0 < strength < np.inf:
            raise InputError(f"The strength must be positive and finite; got {strength}.")
        return Prior(
            self.scale, strength * self.shares[None, None], np.ones(1), None, self.weighting
        )

    def place(self, catalogue: Catalogue) -> Floats:
        """Return `Grouping.place`, or no columns without groups."""
        return self.grouping.place(catalogue) if self.grouping else np.empty((len(catalogue), 0))

    def stages(self, item: Catalogue) -> tuple[list[tuple[str, str]], Floats]:
        terms = self.grouping.terms if self.grouping else []
        parts = [(name, term.shown(item, name, self.separator)) for name, term in terms]
        placed = [
            self.grouping.place(item, [term for _, term in terms[at:]])
            if self.grouping
            else self.place(item)
            for at in range(len(terms) + 1)
        ]
        return parts, np.hstack([np.zeros((len(placed), len(self.scale))), np.vstack(placed)])

    @property
    def separator(self) -> str:
        return self.grouping.separator if self.grouping else SEPARATOR

    def histograms(self, catalogue: Catalogue) -> Floats:
        if not catalogue.means_only:
            return catalogue.counts
        shares = self.quality.shares.mean(axis=0) if self.quality else self.shares
        return expected_histograms(catalogue.counts, shares, self.scale)

    def statistics(self, catalogue: Catalogue) -> Floats:
        """Return each item's counts and, under groups, where they place it."""
        counts = self.histograms(catalogue)
        return np.hstack([counts, self.place(catalogue)]) if self.grouping else counts

    def distinct_statistics(self, catalogue: Catalogue) -> tuple[Floats, Ints]:
        if self.grouping is None:
            rows, which = catalogue.distinct
            distinct = replace(Catalogue.bare(rows, self.scale), means_only=catalogue.means_only)
            return self.statistics(distinct), which
        rows = self.statistics(catalogue)
        first, which = distinct_rows(rows.T)
        return rows[first], which

    def unrated_means(self, rows: Floats) -> Floats:
        if self.grouping is None:
            return np.full(len(rows), self.mean)
        placed = rows[:, len(self.scale) :]
        first, which = distinct_rows(placed.T)
        unrated = np.hstack([np.zeros((len(first), len(self.scale))), placed[first]])
        return self.expected(unrated, self.scale.values)[which]

    def expected(self, rows: Floats, values: Floats) -> Floats:
        columns, quality = values.reshape(len(values), -1), self.quality
        by_node = (quality.node_shares if quality else self._node_shares) @ columns

        def block(at: slice) -> Floats:
            counts, usual = rows[at, : len(values)], by_node[:, 0]
            concentrations = self.pseudo_counts[:, 0].sum(axis=-1)
            if quality:
                usual = quality.averages(*quality.statistics(rows[at]), by_node)
                concentrations = quality.of_items(rows[at, len(values) :])[2]
            weights = 1 / (concentrations + totals(counts)[:, None]) / self.n_draws
            from_ratings = weights.sum(axis=1)[:, None] * (counts @ columns)
            return from_ratings + ((weights * concentrations)[:, None] @ usual)[:, 0]

        found = np.concatenate(in_blocks(block, len(rows), BLOCK // by_node[:, 0].size + 1))
        return found.reshape(len(rows), *values.shape[1:])

    def predictive(self, rows: Floats) -> Floats:
        """Return, for each row of statistics, the chance that its next rating is of each level."""
        return self.expected(rows, np.eye(len(self.scale)))

    def dirichlets(self, rows: Floats, utilities: Floats) -> tuple[Floats, Floats]:
        if self.quality is None:
            return textbook_dirichlets(self.pseudo_counts[:, 0], rows, utilities)
        return mixture_betas(self.quality, self.strengths, rows, utilities)

    @property
    def n_draws(self) -> int:
        return len(self.pseudo_counts)

    @property
    def n_outcomes(self) -> int:
        return 2 if self.quality else len(self.scale)

    @cached_property
    def by_draw(self) -> list[Self]:
        return [replace(self, pseudo_counts=draw[None]) for draw in self.pseudo_counts]

    def draw_shares(self, placed: Floats, rng: np.random.Generator) -> Floats:
        """Draw the true shares of the levels for new items, from the model itself."""
        prior, step = at_random_draw(self, rng), SIMULATION_BLOCK // len(self.scale)

        def block(part: Floats) -> Floats:
            if (quality := prior.quality) is None:
                return draw_gammas(prior.pseudo_counts[0].repeat(len(part), axis=0), rng)
            offsets, variances, concentrations = quality.of_items(part)
            shifts = rng.normal(offsets, np.sqrt(variances), (len(part), 1))
            return draw_gammas(concentrations * quality.at(shifts.T)[0], rng)

        gammas = np.vstack([block(placed[at : at + step]) for at in range(0, len(placed), step)])
        return gammas / gammas.sum(axis=1, keepdims=True)

    def save(self, path: PathLike) -> None:
        """Write the prior as JSON.

        Parameters
        ----------
        path
            The file to write.
        """
        write_json(path, FORMAT, VERSION, self.to_dict())

    def to_dict(self) -> dict[str, Any]:
        return {
            "summary": str(self),
            "levels": list(self.scale.levels),
            "node_weights": self.node_weights.tolist(),
            "pseudo_counts": self.pseudo_counts.tolist(),
            "grouping": self.grouping and self.grouping.to_dict(),
            "weighting": asdict(self.weighting),
        }

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any], version: int) -> "Prior":
        if version == 1:
            fields = from_version_1(fields)
        scale = Scale(tuple(map(float, fields["levels"])))
        grouping = fields["grouping"] and Grouping.from_dict(fields["grouping"])
        return cls(
            scale,
            fields["pseudo_counts"],
            fields["node_weights"],
            grouping,
            Weighting(**fields["weighting"]),
        )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Prior) and self.to_dict() == other.to_dict()

    def __repr__(self) -> str:
        worth = f"{self.strength:,.0f}" if self.strength >= 100 else f"{self.strength:#.2g}"
        worth = worth.removesuffix(".")
        text = (
            f"votes at {_percent(self.mean)}"
            if self.scale.is_votes
            else f"ratings at {self.mean:.2f}, on the scale {self.scale}"
        )
        moved = (
            f", moved by {', '.join([*self.grouping.groups, *self.grouping.covariates])}"
            if self.grouping
            else ""
        )
        return f"Prior worth {worth} {text}{moved}"

    @property
    def _node_shares(self) -> Floats:
        return self.pseudo_counts / self.pseudo_counts.sum(axis=-1, keepdims=True)


def _percent(share: float) -> str:
    """Show enough digits that a rare event does not read as 0% or 100%."""
    digits = int(np.clip(-np.log10(max(min(share, 1 - share), 1e-9)), 0, 6))
    return f"{share:.{digits}%}"
