"""The PyMC model of a prior that depends on groups and covariates."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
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
from rankprior.catalogue.lattice import blurred, logit_scale
from rankprior.catalogue.model import base_dirichlet, log_terms, means_log_likelihood, tilted
from rankprior.catalogue.prior import Prior
from rankprior.catalogue.sample import LOG_GAMMA_WORK, MEANS_WORK, Sample
from rankprior.counts.catalogue import Catalogue, raw_means, totals
from rankprior.counts.reading.options import GroupOptions
from rankprior.errors import InputError
from rankprior.inference.graphs import add_rows, building, log_sum_exp
from rankprior.inference.hyperpriors import add_variable
from rankprior.io.options import split_list

MOST_GROUPS = 1000
LEAST_IN_COMPANY = 0.05
MOST_ITEMS, FEWEST_PER_GROUP = 20_000, 100
TAKEN_NAMES = "level shares spread concentration ratings chain draw location sharpness".split()


@dataclass(frozen=True, eq=False)
class GroupColumn:
    """Which rated items (rows) are in which groups (columns)."""

    name: str
    labels: list[str]
    kinds: Ints
    members: Any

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
                "its item. Set --group to a column whose labels items share."
            )
        return GroupColumn(name, list(labels), which, members)

    def default_hyperpriors(self) -> dict[str, str]:
        """Return hyperpriors in logits; a covariate's is per standard deviation."""
        spreads = {f"{_plain(column.name)}_sd": "HalfNormal(sigma=1)" for column in self.groups}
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
        return [column.kinds for column in self.groups] + list(
            map(_standardised, self.covariates.values())
        )

    def build(
        self, items: Ints, pilot: Prior, lattice: Floats, hyperpriors: Mapping[str, Any]
    ) -> tuple[pm.Model, Sample, int]:
        """Return the model, its distinct rows of counts, and the work of one evaluation."""
        counts = self.catalogue.counts[items]
        sample, row = Sample.of_rows(counts, self.catalogue.means_only)
        first, design = distinct_rows([key[items] for key in self._design_keys()])
        cases, case = distinct_rows([row, design])
        scale = pilot.scale
        coords = {"level": scale.levels} | {
            _plain(column.name): column.labels for column in self.groups
        }
        with building(), pm.Model(coords=coords, model=None) as model:
            shares, concentration = base_dirichlet(sample, scale, hyperpriors)
            spread = add_variable("spread", hyperpriors.get("spread", 0))
            offset = pt.zeros((len(first), 1))
            for column in self.groups:
                effects = self._effects(column, items, pilot, hyperpriors)
                entries = column.members[items[first]].tocoo()
                offset += (
                    add_rows(effects[:, None], entries.col, entries.row) - column.shares @ effects
                )
            for name, values in self.covariates.items():
                slope = add_variable(f"{_plain(name)}_slope", hyperpriors[f"{_plain(name)}_slope"])
                offset += slope * _standardised(values)[items[first], None]
            by_design = -((lattice - offset) ** 2) / (2 * blurred(spread, lattice) ** 2)
            by_design = pt.specify_shape(by_design, (len(first), len(lattice)))
            shares = tilted(shares, lattice, scale)
            normalisers = log_sum_exp(by_design)
            if sample.means_only:
                by_case = Sample(
                    sample.rows[row[cases]], np.bincount(case).astype(np.float64), True
                )
                node_weights = pt.exp(by_design - normalisers[:, None])
                total = means_log_likelihood(
                    by_case, design[cases], node_weights, shares, concentration, scale
                )
                work = MEANS_WORK * len(cases)
            else:
                by_pair, denominators = log_terms(sample, shares, concentration)
                by_row = add_rows(by_pair, sample.terms.pair_of, sample.terms.row_of)
                by_case = log_sum_exp(by_row[row[cases]] + by_design[design[cases]])
                total = (np.bincount(case) * by_case).sum() - denominators
                total -= (np.bincount(design) * normalisers).sum()
                work = len(lattice) * (LOG_GAMMA_WORK * len(sample.terms.counts) + 8 * len(cases))
            pm.Potential("ratings", total)
        return model, sample, work + 8 * len(first) * len(lattice)

    def _effects(
        self, column: GroupColumn, items: Ints, pilot: Prior, hyperpriors: Mapping[str, Any]
    ) -> Any:
        """Return effects that are Normal(0, sd), in coordinates whose posterior is nearly standard.

        Neither the centred nor the non-centred form suits groups of all sizes at once. A rough
        linear model of the item means says where each effect lies for any sd, and only the rest
        is left to sample. The Jacobian keeps the posterior exact however rough that model is.
        """
        name, counts = _plain(column.name), self.catalogue.counts[items]
        sd = add_variable(f"{name}_sd", hyperpriors[f"{name}_sd"], positive=True)
        per_logit, logit_sd = logit_scale(pilot)
        weight = 1 / (logit_sd**2 * (1 + pilot.strength / totals(counts)))
        residual = raw_means(counts, pilot.scale.values) / per_logit
        residual -= np.average(residual, weights=weight)
        members = column.members[items]
        mass = members.T @ weight
        information = (members.T @ (members * weight[:, None])).toarray() - np.outer(
            mass, mass
        ) / weight.sum()
        known, axes = np.linalg.eigh(information)
        precision = known.clip(min=0) + sd**-2
        standard = pm.Flat(f"{name}_z", shape=len(known))
        rotated = (members.T @ (weight * residual)) @ axes / precision + standard / pt.sqrt(
            precision
        )
        pm.Potential(
            f"{name}_pooling",
            (-((rotated / sd) ** 2) / 2 - pt.log(sd) - pt.log(precision) / 2).sum(),
        )
        return pm.Deterministic(
            f"{name}_effect", pt.specify_shape(rotated @ axes.T, len(known)), dims=name
        )

    def grouping(self, draws: Mapping[str, Floats], weights: Floats) -> Grouping:
        """Summarise the effects."""
        groups = {}
        for column in self.groups:
            effects = draws[f"{_plain(column.name)}_effect"]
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


def _standardised(values: Floats) -> Floats:
    ordered = np.sort(values)  # so that rounding does not depend on row order
    return np.nan_to_num((values - np.nanmean(ordered)) / np.nanstd(ordered))


def _plain(name: str) -> str:
    """Return a name that PyMC accepts and that none of the model's own variables has."""
    plain = "count" if name == COUNT else re.sub(r"\W+", "_", name).strip("_")
    return f"{plain}_group" if plain in TAKEN_NAMES or not plain else plain
