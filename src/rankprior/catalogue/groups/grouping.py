"""How an item's groups and covariates move its prior: what a fit learned, as it is saved."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, fields, is_dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from rankprior.arrays import Floats, Ints
from rankprior.catalogue.groups.rows import blank, knot_rows, label_rows
from rankprior.counts.attributes import COUNT, ITEM, SEPARATOR, covariate, folded, memberships
from rankprior.counts.catalogue import Catalogue, nameless
from rankprior.inference.sparse import side_by_side, variances_of, with_entries
from rankprior.inference.trie import Trie
from rankprior.io.ids import id_text

# The columns of `Grouping.place`: an item's offset, that one's variance, and its log width.
PLACED = 3
BLANK = "(blank)"


@dataclass(frozen=True, eq=False)
class GroupEffects:
    """One column's groups, in logits.

    An item adds up the `shifts` of its labels and, if any is known, the last entry, which puts the
    average item at zero. Log `widths` add up likewise. `explained` is the variance of the items'
    shifts. `sizes` count each group's rated items, and `inherited` is the shift of the groups that
    it is nested in. The last three may be empty.
    """

    nesting: list[str]
    labels: list[str]
    shifts: Floats
    variances: Floats
    unseen_variance: float
    explained: float
    widths: Floats = field(default_factory=lambda: np.zeros(0))
    sizes: Ints = field(default_factory=lambda: np.zeros(0, int))
    inherited: Floats = field(default_factory=lambda: np.zeros(0))

    def rows(self, catalogue: Catalogue, separator: str) -> tuple[Any, Floats]:
        """Return the items' known labels, and how many unknown effects each item has."""
        items, labels = memberships(catalogue, self.nesting, separator)
        codes, size = self._codes(labels), len(catalogue)
        rows = label_rows(items[codes >= 0], codes[codes >= 0], size, len(self.labels))
        return rows, np.maximum(np.bincount(items[codes < 0], minlength=size), blank(rows))

    def shown(self, item: Catalogue, name: str, separator: str) -> str:
        labels = memberships(item, self.nesting, separator)[1]
        marked = (
            label + " (unseen)" * (code < 0)
            for label, code in zip(labels, self._codes(labels).tolist(), strict=True)
        )
        return separator.join(marked) or BLANK

    def _codes(self, labels: pd.Index) -> Ints:
        codes = self._index.get_indexer(labels)
        if (missed := codes < 0).any():
            codes[missed] = self._by_folded.reindex(folded(labels[missed]), fill_value=-1)
        return np.asarray(codes)

    @cached_property
    def _by_folded(self) -> pd.Series:
        codes = pd.Series(np.arange(len(self.labels)), folded(self._index).astype(object))
        return codes[~codes.index.duplicated()] if self.nesting != [ITEM] else codes[:0]

    @cached_property
    def _index(self) -> pd.Index:
        return pd.Index(self.labels, object)  # which looks up far faster than Arrow's text


@dataclass(frozen=True, eq=False)
class Curve:
    """A covariate's shifts at its knots, joined by straight lines and held level beyond them."""

    knots: Floats
    shifts: Floats
    variances: Floats
    per_unit: float
    explained: float | None  # which format version 1 did not save

    def shown(self, item: Catalogue, name: str, separator: str) -> str:
        (value,) = covariate(item, name)
        return BLANK if np.isnan(value) else f"{value:g}"


@dataclass(frozen=True, eq=False)
class Doubt:
    """How effects vary together, since the variances of nested or confounded ones do not add.

    `covariance` is that of the covariates' shifts and then the `small` columns'. The other
    columns' labels make paths in a trie, taken in the order of `large`. Each node has the variance
    of its sum, and that sum's correlation with the rest of an item's offset.
    """

    small: list[str]
    large: list[str]
    covariance: Floats
    parents: Ints
    effects: Ints
    variances: Floats
    correlations: Floats

    @classmethod
    def independent(cls, large: list[str], knots: int = 0) -> "Doubt":
        """Add up the variances of these columns' labels, and take covariates as exactly known."""
        root = np.array([-1]), np.array([0]), np.zeros(1), np.zeros(1)
        return cls([], large, np.zeros((knots, knots)), *root)

    def of(self, small: Any, large: Any, by_label: Floats) -> Floats:
        """Return the variance of each item's offset. Labels not seen together are independent."""
        ends, nodes = self._trie.follow(large)
        few, many = variances_of(small, self.covariance), self.variances[ends]
        apart = with_entries(large, 1.0 * (nodes == 0)) @ by_label
        return (few + many + 2 * self.correlations[ends] * np.sqrt(few * many) + apart).clip(min=0)

    @cached_property
    def _trie(self) -> Trie:
        return Trie(self.parents, self.effects)


@dataclass(frozen=True, eq=False)
class OwnPulls:
    """How far each fitted item's own ratings pulled its effects, so that they can count once.

    A sparse matrix has a row for each id, over `Doubt`'s small and then large columns. Without its
    own ratings, an item whose entries add up to `x` has its offset less `x` times its residual,
    and its variance plus `x**2`. Entries lapse for labels that it no longer has.
    """

    items: list[str]
    residuals: Floats
    starts: Ints
    columns: Ints
    values: Floats

    def undoing(self, ids: pd.Index, rows: Any) -> Floats:
        """Return what to add to the items' offsets and, below that, to their variances."""
        at = self._index.get_indexer(id_text(ids))
        found, known = np.zeros((2, len(ids))), np.flatnonzero(at >= 0)
        own = self._matrix[at[known]]
        own.resize(len(known), rows.shape[1])
        pulls = (own * rows[known]).sum(axis=1)
        found[:, known] = -pulls * self.residuals[at[known]], pulls**2
        return found

    @cached_property
    def _matrix(self) -> Any:
        shape = (len(self.items), self.columns.max(initial=0) + 1)
        return csr_array((self.values, self.columns, self.starts), shape)

    @cached_property
    def _index(self) -> pd.Index:
        return pd.Index(self.items, object)


@dataclass(frozen=True, eq=False)
class Grouping:
    """An item's hidden quality is normal around an offset, in logits."""

    groups: Mapping[str, GroupEffects]
    covariates: Mapping[str, Curve]
    doubt: Doubt
    own: OwnPulls | None = None
    separator: str = SEPARATOR

    @property
    def columns(self) -> list[str]:
        names = [
            *(name for each in self.groups.values() for name in each.nesting),
            *self.covariates,
        ]
        return [name for name in dict.fromkeys(names) if name not in (COUNT, ITEM)]

    @property
    def terms(self) -> list[tuple[str, GroupEffects | Curve]]:
        return [*self.groups.items(), *self.covariates.items()]

    @cached_property
    def reach(self) -> float:
        """About the largest offset, doubt included, of an item with one label in each column."""
        shifts = [np.abs(term.shifts).max() for _, term in self.terms]
        variances = [each.unseen_variance for each in self.groups.values()]
        variances += [each.variances.max() for each in self.covariates.values()]
        return float(np.linalg.norm(shifts) + 3 * np.sqrt(sum(variances)))

    def place(self, catalogue: Catalogue, hidden: Collection[GroupEffects | Curve] = ()) -> Floats:
        """Return each item's offset, its variance and its log width. `hidden` terms are blank."""
        size = len(catalogue)
        offsets, variances, widths = placed = np.zeros((PLACED, size))
        labelled, knots = {}, []
        for name, effects in self.groups.items():
            shown = nameless(catalogue.counts, catalogue.scale) if effects in hidden else catalogue
            labelled[name], unknown = effects.rows(shown, self.separator)
            offsets += labelled[name] @ effects.shifts
            variances += unknown * effects.unseen_variance
            widths += labelled[name] @ effects.widths if len(effects.widths) else 0
        for name, curve in self.covariates.items():
            values = np.full(size, np.nan) if curve in hidden else covariate(catalogue, name)
            knots.append(knot_rows(values, curve.knots))
            offsets += knots[-1] @ curve.shifts
            variances += np.isnan(values) * (curve.explained or 0)
        small = side_by_side([*knots, *(labelled[name] for name in self.doubt.small)], size)
        large = side_by_side([labelled[name][:, :-1] for name in self.doubt.large], size)
        variances += self.doubt.of(small, large, self._large_variances)
        if self.own:
            placed[:2] += self.own.undoing(catalogue.items, side_by_side([small, large], size))
        return placed.T

    @cached_property
    def _large_variances(self) -> Floats:
        return np.concatenate([[], *(self.groups[name].variances for name in self.doubt.large)])

    def to_dict(self) -> dict[str, Any]:
        return dict(_plain(self))

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> "Grouping":
        return cls(
            {name: _revived(GroupEffects, each) for name, each in saved["groups"].items()},
            {name: _revived(Curve, each) for name, each in saved["covariates"].items()},
            _revived(Doubt, saved["doubt"]),
            saved["own"] and _revived(OwnPulls, saved["own"]),
            saved["separator"],
        )


def _plain(value: Any) -> Any:
    if is_dataclass(value):
        value = {each.name: getattr(value, each.name) for each in fields(value)}
    if isinstance(value, Mapping):
        return {name: _plain(each) for name, each in value.items()}
    return value.tolist() if isinstance(value, np.ndarray) else value


def _revived(kind: Any, saved: Mapping[str, Any]) -> Any:
    arrays: dict[Any, type] = {Floats: float, Ints: int}
    types = {each.name: arrays.get(each.type) for each in fields(kind)}
    return kind(
        **{
            name: np.array(each, types[name]) if types[name] else each
            for name, each in saved.items()
        }
    )
