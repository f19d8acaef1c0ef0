"""The terms that groups and covariates add to the model of a catalogue's rated items."""

from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import ndtr

from rankprior.arrays import Floats, Ints, distinct_rows
from rankprior.catalogue.groups.options import stem_of
from rankprior.catalogue.groups.rows import blank, knot_rows, label_rows
from rankprior.counts.attributes import (
    COUNT,
    NESTING,
    SEPARATOR,
    covariate,
    distinct_labels,
    memberships,
    nesting_of,
    require_attributes,
    stand_for_blanks,
)
from rankprior.counts.catalogue import Catalogue, totals
from rankprior.counts.reading.options import GroupOptions
from rankprior.errors import InputError, listing
from rankprior.inference.sparse import distinct_sparse_rows, side_by_side
from rankprior.io.ids import sort_order
from rankprior.io.options import split_list

MOST_GROUPS = 1_000_000
LEAST_IN_COMPANY = 0.05
# The hyperparameters are fitted to this many items. A large group is sampled in runs, so that it
# keeps its share of them.
MOST_ITEMS, LONGEST_RUN = 100_000, 20
# The smallest columns keep a full covariance, while they have no more groups than this in all.
FEW_GROUPS = 64
# A column's groups have their own widths if most items are in a group of this many.
ITEMS_FOR_WIDTH = 20
# Curves bend at these quantiles, which crowd the tails, as a skewed covariate needs.
KNOTS = np.r_[0, ndtr(np.linspace(-2.4, 2.4, 11)), 1]
OUTLIERS = 4
# Further covariates are straight, as time grows with the cube of the number of curves.
MOST_CURVES = 8
# In logits: by default, a slope's prior sd between neighbouring quantiles is no more than this.
WIDEST_STEP = 2.0


class Variable(NamedTuple):
    """A model's variable. Unless it has a hyperprior of its own, it is normal with the sd `sd`."""

    name: str
    dim: str | None
    size: int
    sd: str | None


@dataclass(frozen=True, eq=False)
class GroupTerm:
    """A column of labels. `rows` has the rated items' labels, and whether they have any."""

    nesting: list[str]
    labels: pd.Index
    rows: Any
    kind: str = "effect"

    @property
    def name(self) -> str:
        return NESTING.join(self.nesting)

    @property
    def dim(self) -> str:
        return stem_of(self.name)

    @property
    def variables(self) -> list[Variable]:
        sd = f"{self.dim}_sd" if self.kind == "effect" else f"{self.dim}_{self.kind}_sd"
        return [Variable(f"{self.dim}_{self.kind}", self.dim, len(self.labels), sd)]

    @cached_property
    def sizes(self) -> Ints:
        return np.bincount(self.rows.indices, minlength=self.rows.shape[1])[:-1]

    @cached_property
    def lacking(self) -> Floats:
        return blank(self.rows)

    @cached_property
    def shares(self) -> Floats:
        """The share of the labelled items that is in each group."""
        return self.sizes / np.maximum(np.sum(1 - self.lacking), 1)

    @cached_property
    def basis(self) -> Any:
        """From the effects to the columns of `rows`. The last puts the average item at zero."""
        return sparse.vstack([sparse.eye_array(len(self.labels)), -self.shares[None]], "csr")

    @property
    def company(self) -> Floats:
        """The size of each labelled item's largest group."""
        largest = (self.rows[:, :-1] * self.sizes).max(axis=1).toarray()
        return largest[largest > 0]

    def shift(self, given: Mapping[str, Any], items: Ints, product: Callable[..., Any]) -> Any:
        effects, rows = given[self.variables[0].name], self.rows[items]
        average = given.get(f"{self.dim}_item_share", self.shares) @ effects
        return product(rows[:, :-1], effects) - average * (1 - self.lacking[items])


@dataclass(frozen=True, eq=False)
class CurveTerm:
    """A covariate: a slope, and a random walk over the knots with its straight part taken out.

    `known` are the values that set the knots, in order.
    """

    name: str
    values: Floats
    known: Floats
    bends: bool

    @classmethod
    def of(cls, name: str, values: Floats, bends: bool) -> "CurveTerm":
        """Draw in the few furthest values, or each of their items would set its own prior."""
        known = np.sort(values[~np.isnan(values)])
        inner = known[(few := min(OUTLIERS, len(known) // 20)) : len(known) - few]
        varies = len(np.unique(inner)) > 1
        return cls(name, values, known.clip(inner[0], inner[-1]) if varies else known, bends)

    @property
    def dim(self) -> str:
        return stem_of(self.name)

    @property
    def variables(self) -> list[Variable]:
        slope, steps = Variable(f"{self.dim}_slope", None, 1, None), len(self.knots) - 1
        curve = Variable(f"{self.dim}_curve", f"{self.dim}_step", steps, f"{self.dim}_curve_sd")
        return [slope, curve] if steps > 1 else [slope]

    @cached_property
    def knots(self) -> Floats:
        distinct = np.unique(self.known)
        quantiles = KNOTS if self.bends else [0, 1]
        if len(distinct) <= len(quantiles):
            return distinct
        return np.unique(np.quantile(self.known, quantiles, method="inverted_cdf"))

    @property
    def slope_sigma(self) -> float:
        """1, unless a rare flag or a long tail would then be free to leap by many logits."""
        gaps = np.diff(np.quantile(self.known, KNOTS, method="inverted_cdf"))
        return float(min(1, WIDEST_STEP * self.known.std() / gaps.max()))

    @cached_property
    def rows(self) -> Any:
        return knot_rows(self.values, self.knots)

    @cached_property
    def basis(self) -> Any:
        """From the slope, per standard deviation, and the steps to the shift at each knot."""
        size, rows = len(self.knots), knot_rows(self.known, self.knots)
        line = np.column_stack([np.ones(size), (self.knots - self.known.mean()) / self.known.std()])
        walk = np.tri(size, size - 1, -1)[:, : (size - 1) * (size > 2)]
        walk -= line @ line.T @ (rows.T @ rows / len(self.known)) @ walk
        return sparse.csr_array(np.column_stack([line[:, 1], walk]))

    @cached_property
    def columns(self) -> Floats:
        return self.rows @ self.basis.toarray()

    def shift(self, given: Mapping[str, Any], items: Ints, product: Callable[..., Any]) -> Any:
        slope, *curve = (given[variable.name] for variable in self.variables)
        total = slope * given.get(f"{self.dim}_standardised", self.columns[:, 0])[items]
        return total + curve[0] @ self.columns[items, 1:].T if curve else total


type Term = GroupTerm | CurveTerm


class GroupedDesign:
    """A catalogue's rated items with their groups and covariates."""

    def __init__(self, catalogue: Catalogue, options: GroupOptions) -> None:
        groups, numbers = (split_list(options.get(kind, ())) for kind in ("group", "covariates"))  # type: ignore[arg-type]
        paths = [nesting_of(name, catalogue.attributes) for name in groups]
        require_attributes(catalogue, [*(name for path in paths for name in path), *numbers])
        self.catalogue = catalogue = catalogue.take(np.flatnonzero(totals(catalogue.counts) > 0))
        self.separator = options.get("group_separator") or SEPARATOR
        levels = dict.fromkeys(tuple(path[: at + 1]) for path in paths for at in range(len(path)))
        self.groups, self.widths = [], []
        for nesting in levels:
            term = self._group_term(list(nesting))
            self.groups.append(term)
            if np.median(term.company) >= ITEMS_FOR_WIDTH and not catalogue.means_only:
                self.widths.append(replace(term, kind="width"))
        names = dict.fromkeys(numbers + [COUNT] * bool(options.get("by_count")))
        self.curves = [
            CurveTerm.of(name, covariate(catalogue, name), at < MOST_CURVES)
            for at, name in enumerate(names)
        ]
        for curve in self.curves:
            if len(curve.knots) < 2:
                raise InputError(
                    f"The covariate {curve.name!r} does not vary among the rated items."
                )
        for terms in (self.groups, self.curves):
            if len({term.dim.casefold() for term in terms}) < len(terms):
                raise InputError(
                    f"Two of {listing(term.name for term in terms)} differ only in case or "
                    "punctuation, so the model cannot name them apart. Drop or rename one."
                )

    def _group_term(self, nesting: list[str]) -> GroupTerm:
        items, entries = memberships(self.catalogue, nesting, self.separator)
        codes, labels = distinct_labels(entries)
        name, real = NESTING.join(nesting), ~stand_for_blanks(labels, len(nesting) > 1)
        kept, labels = real[codes], labels[real]
        items, codes = items[kept], real.cumsum()[codes[kept]] - 1
        if not 0 < len(labels) <= MOST_GROUPS:
            raise InputError(
                f"The rated items fall into {len(labels):,} groups of {name!r}, and there must be "
                f"from 1 to {MOST_GROUPS:,}."
            )
        term = GroupTerm(
            nesting, labels, label_rows(items, codes, len(self.catalogue), len(labels))
        )
        if np.mean(term.company > 1) < LEAST_IN_COMPANY:
            raise InputError(
                f"Nearly every rated item has its own {name!r}, so a group cannot be told from "
                "its item. Set `group=` to a column whose labels items share."
            )
        return term

    @property
    def terms(self) -> list[Term]:
        """The terms of an item's shift."""
        return [*self.groups, *self.curves]

    @property
    def variables(self) -> list[Variable]:
        return [variable for term in [*self.terms, *self.widths] for variable in term.variables]

    def default_hyperpriors(self) -> dict[str, str]:
        """Return hyperpriors in logits; a slope's is per standard deviation."""
        sds = {"effect": 1, "curve": 0.25, "width": 0.5}
        sigmas = {each.variables[0].name: each.slope_sigma for each in self.curves}
        return {
            sd or name: f"HalfNormal(sigma={sds[name.rpartition('_')[2]]})"
            if sd
            else f"Normal(mu=0, sigma={sigmas[name]:.2g})"
            for name, _, _, sd in self.variables
        }

    @property
    def coords(self) -> dict[str, Any]:
        steps = {dim: range(size) for _, dim, size, _ in self.variables if dim}
        return steps | {term.dim: term.labels for term in self.groups}

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """The variables that a model with these groups and covariates must have."""
        needed = (term.variables[0] for term in self.terms)
        return {name: (size,) if dim else () for name, dim, size, _ in needed}

    @property
    def blanks(self) -> dict[str, Floats]:
        """Which items lack a label, by the name of the sd that their unknown effect has."""
        return {f"{term.dim}_sd": term.lacking for term in self.groups if term.lacking.any()}

    def sample(self, rng: np.random.Generator) -> "GroupedDesign":
        """Return the same terms on about `MOST_ITEMS` items, or all if there are no more.

        Only items that share a group show how groups vary, so small ones are kept or dropped whole.
        """
        size = len(self.catalogue)
        if size <= MOST_ITEMS:
            return self
        order, group = sort_order(self.catalogue.items), np.arange(size)  # not the rows' order
        if self.groups:
            rows = max(self.groups, key=lambda term: len(term.labels)).rows[order]
            group = distinct_sparse_rows(rows)[1]
        place = pd.Series(group).groupby(group).cumcount().to_numpy()
        runs = distinct_rows([group, place // LONGEST_RUN])[1]
        items = np.sort(order[rng.random(runs.max() + 1)[runs] < MOST_ITEMS / size])
        part = copy(self)
        part.catalogue = self.catalogue.take(items)
        part.curves = [replace(term, values=term.values[items]) for term in self.curves]
        part.groups, part.widths = (
            [replace(term, rows=term.rows[items]) for term in terms]
            for terms in (self.groups, self.widths)
        )
        return part

    def distinct(self) -> tuple[Ints, Ints]:
        """Return one item for each distinct design, and which design each item has."""
        rows = side_by_side([term.rows for term in self.terms], len(self.catalogue))
        return distinct_sparse_rows(rows)

    def parts(
        self, given: Mapping[str, Any], items: Ints, product: Callable[..., Any]
    ) -> tuple[Any, Any, Any]:
        """Return items' shifts, log widths and `unknown_variance`, in NumPy or PyTensor.

        `product` multiplies a sparse matrix of memberships by a vector of effects.
        """
        shifts, widths = (
            sum((term.shift(given, items, product) for term in terms), np.zeros(len(items)))
            for terms in (self.terms, self.widths)
        )
        return shifts, widths, self.unknown_variance(given, items)

    def unknown_variance(self, given: Mapping[str, Any], items: Ints | slice) -> Any:
        """Return the variance of the effects of the labels that items lack."""
        return sum(given[name] ** 2 * lacking[items] for name, lacking in self.blanks.items())


def by_size(groups: list[GroupTerm]) -> tuple[list[GroupTerm], list[GroupTerm]]:
    """Return the columns of few groups, and the others in an order that makes a small trie.

    Columns that go together then come first, and outer ones before those nested in them.
    """
    ordered = sorted(groups, key=lambda term: (len(term.labels), term.dim))
    few = int(np.sum(np.cumsum([len(term.labels) for term in ordered]) <= FEW_GROUPS))
    small, left = ordered[:few], ordered[few:]
    large: list[GroupTerm] = []

    def cells(terms: tuple[GroupTerm, ...]) -> int:
        rows = side_by_side([term.rows for term in (*large, *terms)], groups[0].rows.shape[0])
        return len(distinct_sparse_rows(rows)[0])

    while len(left) > (taken := 1 if large else 2):
        large += min(combinations(left, taken), key=cells)
        left = [term for term in left if term not in large]
    return small, large + left
