"""How an item's groups and covariates move its prior."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rankprior.arrays import Floats, Ints
from rankprior.counts.catalogue import Catalogue, totals
from rankprior.errors import InputError, listing
from rankprior.io.ids import id_text
from rankprior.io.names import named
from rankprior.io.numbers import read_measurements

COUNT = "log(1 + n)"
NO_GROUP = "(none)"
# In place of a column's name, for shifts that belong to single items and are found by id.
ITEM = "(item)"


@dataclass(frozen=True)
class GroupEffects:
    """One column's groups. `shifts` add up, and `baseline` puts the average item at zero."""

    labels: tuple[str, ...]
    shifts: tuple[float, ...]
    variances: tuple[float, ...]
    baseline: float
    unseen_variance: float


@dataclass(frozen=True)
class Slope:
    """A covariate's shift per unit from `centre`, held level outside its fitted range."""

    centre: float
    low: float
    high: float
    per_unit: float


@dataclass(frozen=True)
class Grouping:
    """An item's hidden quality is normal around an offset, in logits."""

    groups: Mapping[str, GroupEffects]
    covariates: Mapping[str, Slope]
    separator: str

    @property
    def columns(self) -> list[str]:
        return [name for name in (*self.groups, *self.covariates) if name not in (COUNT, ITEM)]

    @property
    def reach(self) -> float:
        """About the largest offset, doubt included, of an item with one label in each column."""
        by_group = (
            np.abs(np.add(effects.shifts, effects.baseline)).max()
            + 3 * max(*effects.variances, effects.unseen_variance) ** 0.5
            for effects in self.groups.values()
        )
        by_slope = (
            abs(slope.per_unit) * max(slope.high - slope.centre, slope.centre - slope.low)
            for slope in self.covariates.values()
        )
        return float(sum(by_group) + sum(by_slope))

    def place(self, catalogue: Catalogue) -> Floats:
        """Return each item's offset, and the variance that doubt about that offset adds."""
        placed = np.zeros((len(catalogue), 2))
        for name, effects in self.groups.items():
            if name == ITEM:
                which = kind_of = np.arange(len(catalogue))
                labels = list(id_text(catalogue.items))
            else:
                which, kind_of, labels = memberships(attribute(catalogue, name), self.separator)
            at = pd.Index(effects.labels).get_indexer(labels)
            shifts = np.append(effects.shifts, 0)[at]
            variances = np.append(effects.variances, effects.unseen_variance)[at]
            # An item with no known group stays with the whole catalogue.
            offset = np.bincount(kind_of, shifts) + effects.baseline * (
                np.bincount(kind_of, at >= 0) > 0
            )
            placed += np.column_stack([offset, np.bincount(kind_of, variances)])[which]
        for name, slope in self.covariates.items():
            values = covariate(catalogue, name).clip(slope.low, slope.high)
            placed[:, 0] += slope.per_unit * np.nan_to_num(values - slope.centre)
        return placed

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> "Grouping":
        def tupled(saved: Mapping[str, Any]) -> dict[str, Any]:
            return {
                name: tuple(value) if isinstance(value, list) else value
                for name, value in saved.items()
            }

        groups = {name: GroupEffects(**tupled(saved)) for name, saved in fields["groups"].items()}
        covariates = {name: Slope(**saved) for name, saved in fields["covariates"].items()}
        return cls(groups, covariates, fields["separator"])


def require_attributes(catalogue: Catalogue, names: list[str]) -> None:
    for name in names:
        if len(named(list(catalogue.attributes), name)) != 1:
            raise InputError(
                f"The prior needs the item column {name!r}, and the items have "
                f"{listing(catalogue.attributes) or 'no other columns'}. In a list of ratings it "
                "must be the same on all of an item's rows; or give a table of items with `items=`."
            )


def attribute(catalogue: Catalogue, name: str) -> pd.Series:
    """Return an item column, or blanks for items that came without it."""
    found = named(list(catalogue.attributes), name)
    return catalogue.attributes[found[0]] if found else pd.Series(np.full(len(catalogue), np.nan))


def memberships(values: pd.Series, separator: str) -> tuple[Ints, Ints, list[str]]:
    """Return each item's kind, which is its cell, and one (kind, label) entry per membership."""
    if values.dtype == object:
        values = values.map(
            lambda cell: separator.join(map(str, cell)) if pd.api.types.is_list_like(cell) else cell
        )
    which, kinds = pd.factorize(id_text(values).fillna(""), sort=True)
    split = [
        sorted({label.strip() for label in kind.split(separator)} - {""}) or [NO_GROUP]
        for kind in kinds
    ]
    kind_of = np.repeat(np.arange(len(kinds)), [len(labels) for labels in split])
    return which, kind_of, [label for labels in split for label in labels]


def covariate(catalogue: Catalogue, name: str) -> Floats:
    """Return a numeric item column, with NaN for blanks."""
    if name == COUNT:
        return np.log1p(totals(catalogue.counts))
    values = attribute(catalogue, name)
    numbers, ambiguous = read_measurements(values)
    for bad, problem in (
        (np.isinf(numbers), "is not a number. Correct it, or use `group=` for labels."),
        (ambiguous, "could hold a decimal mark or a thousands separator. Write plain numbers."),
    ):
        if bad.any():
            item, value = str(catalogue.items[bad][0]), str(values[bad].iloc[0])
            raise InputError(f"The covariate {name!r} of item {item!r}: {value!r} {problem}")
    return numbers
