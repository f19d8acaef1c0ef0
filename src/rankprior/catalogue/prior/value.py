"""The prior as a value: an array of Dirichlets."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import gammaln

from rankprior.arrays import Floats, Ints, distinct_rows, frozen, in_blocks
from rankprior.catalogue.counts import Catalogue
from rankprior.catalogue.prior.evidence import Terms
from rankprior.catalogue.prior.grouping import Grouping
from rankprior.catalogue.weighting import Weighting
from rankprior.inference.storage import write_json
from rankprior.tables.atomic import PathLike
from rankprior.tables.errors import InputError
from rankprior.tables.numbers import VOTE_WORDS
from rankprior.tables.scale import Scale

FORMAT, VERSION = "rankprior.prior", 1


@dataclass(frozen=True, eq=False, repr=False)
class Prior:
    """What is believed about an item before any of its ratings are seen.

    Attributes
    ----------
    scale
        The rating levels.
    pseudo_counts
        Dirichlet parameters by point, node and level. Points are equally likely values of the
        hyperparameters; nodes are grades of hidden quality. A Beta prior has one of each.
    node_weights
        The probability of each node.
    grouping
        How groups and covariates change those probabilities, if they do.
    weighting
        The weights and decay that it was fitted with, and that ranking applies in turn.
    """

    scale: Scale
    pseudo_counts: Floats
    node_weights: Floats
    grouping: Grouping | None = None
    weighting: Weighting = field(default_factory=Weighting)

    def __post_init__(self) -> None:
        counts, weights = frozen(self.pseudo_counts), frozen(self.node_weights)
        object.__setattr__(self, "pseudo_counts", counts)
        object.__setattr__(self, "node_weights", weights)
        if counts.shape[1:] != (len(weights), len(self.scale)) or not counts.size:
            raise InputError("A prior needs one pseudo-count per point, node and level.")
        if not (np.isfinite(counts).all() and (counts > 0).all()):
            raise InputError("Every pseudo-count must be positive and finite.")
        if not ((weights > 0).all() and np.isclose(weights.sum(), 1)):
            raise InputError("The node weights must be positive and add up to 1.")

    @classmethod
    def from_counts(cls, pseudo_counts: Mapping[Any, float]) -> "Prior":
        """Make a prior from pretend ratings per level, such as `{"up": 4, "down": 10}`."""
        levels, counts = zip(*sorted(by_level(pseudo_counts).items()), strict=True)
        return cls(Scale(levels), np.array([[counts]]), np.ones(1))

    @property
    def shares(self) -> Floats:
        """The expected share of each level."""
        return self.node_weights @ self._node_shares.mean(axis=0)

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
        values = self.scale.values - self.mean
        means = self._node_shares @ values
        variances = self._node_shares @ values**2 - means**2
        from_shape = variances / (self.pseudo_counts.sum(axis=-1) + 1)
        from_quality = (means - (means @ self.node_weights)[:, None]) ** 2
        within = (variances - from_shape) @ self.node_weights
        return float(within.mean() / ((from_shape + from_quality) @ self.node_weights).mean())

    def with_strength(self, strength: float) -> "Prior":
        """Return one Dirichlet with the same expected shares, worth `strength` ratings.

        It has no groups, and its scores are damped means.
        """
        if not 0 < strength < np.inf:
            raise InputError(f"The strength must be positive and finite; got {strength}.")
        return Prior(
            self.scale, strength * self.shares[None, None], np.ones(1), None, self.weighting
        )

    def evidence(self, catalogue: Catalogue) -> Floats:
        """Return each item's counts and, under groups, its offset and that one's variance."""
        if self.grouping is None:
            return catalogue.counts
        return np.hstack([catalogue.counts, self.grouping.place(catalogue)])

    def bare_evidence(self, counts: Floats) -> Floats:
        """Return the evidence of items that have these counts and no other columns."""
        return self.evidence(Catalogue.bare(counts, self.scale))

    def unrated_evidence(self, catalogue: Catalogue) -> Floats:
        """Return each item's evidence with its ratings taken away."""
        rows = np.array(self.evidence(catalogue))
        rows[:, : len(self.scale)] = 0
        return rows

    def distinct_evidence(self, catalogue: Catalogue) -> tuple[Floats, Ints]:
        """Return the distinct rows of evidence, and which of them each item has."""
        if self.grouping is None:
            return catalogue.distinct
        rows = self.evidence(catalogue)
        first, which = distinct_rows(rows.T)
        return rows[first], which

    def at_point(self, point: int) -> "Prior":
        """Return the prior under one value of the hyperparameters."""
        if len(self.pseudo_counts) == 1:
            return self
        own = slice(point, point + 1)
        grouping = self.grouping and replace(self.grouping, spreads=self.grouping.spreads[own])
        return replace(self, pseudo_counts=self.pseudo_counts[own], grouping=grouping)

    def at_random_point(self, rng: np.random.Generator) -> "Prior":
        return (
            self if len(self.pseudo_counts) == 1 else self._points[rng.integers(len(self._points))]
        )

    @cached_property
    def _points(self) -> list["Prior"]:
        return [self.at_point(point) for point in range(len(self.pseudo_counts))]

    def predictive(self, rows: Floats) -> Floats:
        """Return, for each row of evidence, the chance that its next rating is of each level."""
        pseudo = self.pseudo_counts.reshape(-1, len(self.scale))

        def expected(at: slice) -> Floats:
            counts = rows[at, : len(self.scale)]
            weights = self.responsibilities(rows[at]) / (
                counts.sum(axis=1)[:, None] + pseudo.sum(axis=1)
            )
            return weights @ pseudo + weights.sum(axis=1)[:, None] * counts

        return np.concatenate(in_blocks(expected, len(rows), 500_000 // len(pseudo) + 1))

    def responsibilities(self, rows: Floats) -> Floats:
        """Return the posterior probability of each Dirichlet, flattened, for each row of evidence.

        Counts reweight the nodes within a point only. The points were learned from these same
        ratings, so reweighting them too would count each item twice.
        """
        points, nodes, levels = self.pseudo_counts.shape
        if nodes == 1:
            return np.full((len(rows), points), 1 / points)
        from scipy.sparse import coo_array

        terms = Terms.of(rows[:, :levels])
        entries = (np.ones(len(terms.row_of)), (terms.row_of, terms.pair_of))
        has_pair = coo_array(entries, (len(rows), len(terms.counts)))
        by_pair = terms.log_rising(self.pseudo_counts.reshape(-1, levels).T, gammaln)
        # A point's nodes share one total, so the Dirichlet's denominator cancels.
        weights: Floats = (has_pair.tocsr() @ by_pair).reshape(len(rows), points, nodes)
        weights += (
            self.grouping.log_weights(rows[:, levels:])
            if self.grouping
            else np.log(self.node_weights)
        )
        weights -= weights.max(axis=-1, keepdims=True)
        np.exp(weights.clip(min=-200), out=weights)  # subnormal numbers are very slow
        weights /= points * weights.sum(axis=-1, keepdims=True)
        return weights.reshape(len(rows), points * nodes)

    def save(self, path: PathLike) -> None:
        """Write the prior as JSON."""
        write_json(path, FORMAT, VERSION, self.to_dict())

    def to_dict(self) -> dict[str, Any]:
        return {
            "summary": str(self),
            "levels": list(self.scale.levels),
            "node_weights": self.node_weights.tolist(),
            "pseudo_counts": self.pseudo_counts.tolist(),
            "grouping": self.grouping and asdict(self.grouping),
            "weighting": asdict(self.weighting),
        }

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> "Prior":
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


def by_level(values: Mapping[Any, Any]) -> dict[float, float]:
    """Read a mapping whose keys are levels: numbers, or words such as up and down."""
    try:
        read = {
            float(VOTE_WORDS.get(str(level).strip().casefold(), level)): float(value)
            for level, value in values.items()
        }
    except (AttributeError, TypeError, ValueError):
        read = {}
    if not read or len(read) != len(values):
        raise InputError(f"Expected one number per level, as in {{1: 2, 2: 0.5}}; got {values!r}.")
    return read
