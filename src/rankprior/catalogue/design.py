"""Which groups and covariates a prior depends on, and where each rated item stands in them."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from rankprior.arrays import Floats, Ints, distinct_rows
from rankprior.catalogue.grouping import (
    COUNT,
    GroupEffects,
    Grouping,
    Slope,
    attribute,
    covariate,
    memberships,
    require_attributes,
)
from rankprior.counts.catalogue import Catalogue, totals
from rankprior.counts.reading.options import GroupOptions, PriorOptions
from rankprior.counts.reading.read import Expected, read_expecting
from rankprior.errors import InputError
from rankprior.io.options import given_options, split_list
from rankprior.io.sources import Source

MOST_GROUPS = 1000
LEAST_IN_COMPANY = 0.05
MOST_ITEMS, FEWEST_PER_GROUP = 20_000, 100
TAKEN_NAMES = """chain draw item rated_item level shares location sharpness concentration spread
quality offset n up counts mean ratings""".split()


@dataclass(frozen=True, eq=False)
class GroupColumn:
    """Which rated items (rows) are in which groups (columns)."""

    name: str
    labels: list[str]
    kinds: Ints
    members: Any

    @property
    def dim(self) -> str:
        return _plain(self.name)

    @property
    def shares(self) -> Floats:
        return self.members.mean(axis=0)


class GroupedDesign:
    """A catalogue's rated items with their groups and covariates."""

    def __init__(self, catalogue: Catalogue, options: GroupOptions) -> None:
        groups, numbers = (split_list(options.get(kind, ())) for kind in ("group", "covariates"))  # type: ignore[arg-type]
        require_attributes(catalogue, [*groups, *numbers])
        self.catalogue = catalogue = catalogue.take(np.flatnonzero(totals(catalogue.counts) > 0))
        self.separator = options.get("group_separator") or "|"
        self.groups = [self._group_column(name) for name in groups]
        self.covariates = {
            name: covariate(catalogue, name)
            for name in numbers + [COUNT] * bool(options.get("by_count"))
        }
        for name, values in self.covariates.items():
            if len(np.unique(values[~np.isnan(values)])) < 2:
                raise InputError(f"The covariate {name!r} does not vary among the rated items.")
        if (size := sum(len(column.labels) for column in self.groups)) > MOST_GROUPS:
            raise InputError(
                f"The rated items fall into {size:,} groups, and the limit is {MOST_GROUPS:,}. "
                "Blank out or merge the smallest."
            )

    def _group_column(self, name: str) -> GroupColumn:
        which, kind_of, entries = memberships(attribute(self.catalogue, name), self.separator)
        at, labels = pd.factorize(pd.Index(entries), sort=True)
        members = csr_array((np.ones(len(at)), (kind_of, at)))[which]
        if np.mean(members @ (members.sum(axis=0) > 1) > 0) < LEAST_IN_COMPANY:
            raise InputError(
                f"Nearly every rated item has its own {name!r}, so a group cannot be told from "
                "its item. Set `group=` to a column whose labels items share."
            )
        return GroupColumn(name, list(labels), which, members)

    def default_hyperpriors(self) -> dict[str, str]:
        """Return hyperpriors in logits; a covariate's is per standard deviation."""
        spreads = {f"{column.dim}_sd": "HalfNormal(sigma=1)" for column in self.groups}
        return spreads | {
            f"{_plain(name)}_slope": "Normal(mu=0, sigma=1)" for name in self.covariates
        }

    def sample(self, rng: np.random.Generator | None) -> Ints:
        """Return the items to fit to. Large groups are thinned first."""
        keys = [*self.catalogue.counts.T, *self._design_keys()]
        items = np.argsort(distinct_rows(keys)[1], kind="stable")  # an order that ignores the rows'
        if rng is None or len(items) <= MOST_ITEMS:
            return items
        rarity = np.full(len(items), 1 / len(items))
        for column in self.groups:
            rarity = np.maximum(
                rarity, (column.members / column.members.sum(axis=0)).max(axis=1).toarray()
            )
        chance = np.minimum(rarity * max(MOST_ITEMS / rarity.sum(), FEWEST_PER_GROUP), 1)[items]
        return items[np.diff(np.floor(np.cumsum(chance) + rng.random()), prepend=0) > 0]

    def _design_keys(self) -> list[Any]:
        return [column.kinds for column in self.groups] + list(self.standardised.values())

    def distinct(self, items: Ints) -> tuple[Ints, Ints]:
        """Return one of these items for each distinct design, and which design each has."""
        first, which = distinct_rows([key[items] for key in self._design_keys()])
        return items[first], which

    def shift(self, given: Mapping[str, Any], items: Ints, product: Callable[..., Any]) -> Any:
        """Return what groups and covariates add to items' quality, in NumPy or PyTensor.

        `product` multiplies a sparse matrix of memberships by a vector of effects.
        """
        total = np.zeros(len(items))
        for column in self.groups:
            effects = given[f"{column.dim}_effect"]
            shares = given.get(f"{column.dim}_item_share", column.shares)
            total = total + product(column.members[items], effects) - shares @ effects
        for name, values in self.standardised.items():
            values = given.get(f"{name}_standardised", values)
            total = total + given[f"{name}_slope"] * values[items]
        return total

    @cached_property
    def standardised(self) -> dict[str, Floats]:
        """Each covariate in standard deviations, by its name in the model."""
        return {_plain(name): _standardised(values) for name, values in self.covariates.items()}

    @property
    def coords(self) -> dict[str, list[str]]:
        return {column.dim: column.labels for column in self.groups}

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """The variables that a model with these groups and covariates must have."""
        effects = {f"{dim}_effect": (len(labels),) for dim, labels in self.coords.items()}
        return effects | {f"{name}_slope": () for name in self.standardised}

    def grouping(self, draws: Mapping[str, Floats], weights: Floats) -> Grouping:
        """Summarise the effects."""
        groups = {}
        for column in self.groups:
            effects = draws[f"{column.dim}_effect"]
            # Each of an item's groups carries an even part of the baseline.
            relative = effects - (effects @ column.shares / column.shares.sum())[:, None]
            mean = weights @ effects
            variances = weights @ (relative - weights @ relative) ** 2
            unseen = float(weights @ (relative**2 @ column.shares))
            groups[column.name] = GroupEffects(
                tuple(column.labels),
                tuple(mean.tolist()),
                tuple(variances.tolist()),
                float(-mean @ column.shares),
                unseen,
            )
        covariates = {}
        for name, values in self.covariates.items():
            per_unit = weights @ draws[f"{_plain(name)}_slope"] / np.nanstd(values)
            span = (np.nanmean(values), np.nanmin(values), np.nanmax(values))
            covariates[name] = Slope(*map(float, (*span, per_unit)))
        return Grouping(groups, covariates, self.separator)


def read_for_fit(
    source: Source, options: PriorOptions, remote: bool = False
) -> tuple[Catalogue, GroupOptions]:
    """Read a catalogue, and return the options that are about the prior instead."""
    reading, grouping = split_options(options)
    columns = [
        name for kind in ("group", "covariates") for name in split_list(grouping.get(kind, ()))
    ]
    return read_expecting(source, Expected(remote=columns if remote else None), reading), grouping


def split_options(options: PriorOptions) -> tuple[Any, Any]:
    """Return the options for reading, and those for grouping if any of them asks for it."""
    reading = given_options(options, PriorOptions)
    grouping = {name: reading.pop(name) for name in GroupOptions.__annotations__ if name in reading}
    asked = any(grouping.get(name) for name in ("group", "covariates", "by_count"))
    return reading, grouping if asked else {}


def grouping_among(names: Collection[str], catalogue: Catalogue) -> Any:
    """Return the options for grouping that would give a model these variables and data."""
    columns = {_plain(name).casefold(): name for name in (COUNT, *catalogue.attributes)}
    groups, numbers = (
        [columns.get(stem.casefold(), stem) for stem in stems] for stems in grouped_stems(names)
    )
    found = {
        "group": groups,
        "covariates": [name for name in numbers if name != COUNT],
        "by_count": COUNT in numbers,
    }
    return {option: value for option, value in found.items() if value}


def grouped_stems(names: Collection[str]) -> tuple[list[str], list[str]]:
    """Return the groups and the covariates that `prior_model` would have given these names."""
    groups, covariates = (
        [name.removesuffix(end) for name in names if name.endswith(end)]
        for end in ("_item_share", "_standardised")
    )
    return groups, covariates


def _standardised(values: Floats) -> Floats:
    ordered = np.sort(values)  # so that rounding does not depend on row order
    return np.nan_to_num((values - np.nanmean(ordered)) / np.nanstd(ordered))


def _plain(name: str) -> str:
    """Return a name that PyMC accepts and that none of the model's own variables has."""
    plain = "count" if name == COUNT else re.sub(r"\W+", "_", name).strip("_")
    return f"{plain}_group" if plain in TAKEN_NAMES or not plain else plain
