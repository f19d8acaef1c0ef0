"""From thousands of draws of the hyperparameters to the few that scoring needs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy.special import softmax

from rankprior.arrays import Floats
from rankprior.catalogue.groups.design import GroupedDesign
from rankprior.catalogue.groups.grouping import Doubt, GroupEffects, Grouping
from rankprior.catalogue.groups.options import grouped_stems, grouping_among, read_for_fit
from rankprior.catalogue.quality import (
    LEAST_SHARE,
    NODES,
    Quality,
    levelled_off,
    tilt_per_logit,
    tilted_logs,
)
from rankprior.counts.attributes import ITEM
from rankprior.counts.catalogue import Catalogue, nameless, totals
from rankprior.counts.reading.options import PriorOptions
from rankprior.counts.weighting import Weighting
from rankprior.errors import InputError, listing, reject_unknown
from rankprior.inference.idata import flat_draws
from rankprior.inference.quadrature import normal_nodes
from rankprior.io.ids import id_text
from rankprior.io.sources import Source
from rankprior.ranking.interface import ItemModel
from rankprior.ranking.summary import Summary
from rankprior.scale import VOTES, Scale, declared_scale

KEPT_DRAWS = 48
# One draw serves if more would move no score or bound by this share of its interval's width.
NEGLIGIBLE = 0.004


@dataclass(frozen=True, eq=False)
class WeightedDraws:
    """The posterior of `shares`, `concentration` and perhaps `spread`, and the rest of a prior."""

    draws: Mapping[str, Floats]
    weights: Floats
    scale: Scale
    nodes: int
    grouping: Grouping | None = None
    weighting: Weighting = field(default_factory=Weighting)

    @property
    def coordinates(self) -> Floats:
        """Log concentration, spread and log shares, in which scores are nearly linear."""
        concentration, shares = self.draws["concentration"], self.draws["shares"]
        spread = self.draws.get("spread", 0 * concentration)
        return np.column_stack([np.log(concentration), spread, np.log(shares.clip(LEAST_SHARE))])

    def prior_at[P](self, make: Callable[..., P], at: Floats) -> P:
        """Return the prior whose draws have these coordinates. `make` is the prior's class."""
        shares = softmax(at[:, 2:], axis=-1).clip(min=LEAST_SHARE)
        concentrations = levelled_off(np.exp(at[:, 0]))
        quality = Quality(shares, concentrations, np.abs(at[:, 1]), self.scale.places)
        nodes = self.nodes | 1  # so that one of them has average quality
        weights = normal_nodes(nodes)[1]
        return make(
            self.scale, quality.pseudo_counts(nodes), weights, self.grouping, self.weighting
        )

    def condensed[P: ItemModel](self, make: Callable[..., P], rows: Floats | None = None) -> P:
        """Return a prior that scores like the whole posterior. `rows` are counts to check it on."""
        scale, logs = self.scale, self.coordinates
        many = self.prior_at(make, _matching_draws(logs, self.weights))
        one = self.prior_at(make, (self.weights @ logs)[None])
        probes = np.vstack([np.zeros(len(scale)), np.eye(len(scale))[[0, -1]]])
        if rows is not None:
            probes = np.vstack([probes, rows[:: len(rows) // 40 + 1]])
        probes = one.statistics(nameless(probes, scale))
        full, brief = (Summary.of(each, probes, scale.values, (0.05, 0.95)) for each in (many, one))
        moved = np.maximum(
            np.abs(full.quantiles - brief.quantiles).max(axis=0), np.abs(full.mean - brief.mean)
        )
        return one if (moved <= NEGLIGIBLE * np.ptp(full.quantiles, axis=0)).all() else many


def _matching_draws(draws: Floats, weights: Floats) -> Floats:
    """Pick draws at even steps of concentration, then give them the mean and covariance of all."""
    order = np.argsort(draws[:, 0], kind="stable")
    steps = (np.arange(KEPT_DRAWS) + 0.5) / KEPT_DRAWS
    picked = draws[order[np.searchsorted(np.cumsum(weights[order]), steps)]]
    centre = weights @ draws
    _, sizes, axes = np.linalg.svd(
        np.sqrt(weights)[:, None] * (draws - centre), full_matrices=False
    )
    kept = min(int((sizes > 1e-7 * sizes[0]).sum()), KEPT_DRAWS - 1)
    sizes, axes = sizes[:kept], axes[:kept]
    # The nearest set of draws with unit covariance, in standardised coordinates.
    left, _, right = np.linalg.svd(
        (picked - picked.mean(axis=0)) @ axes.T / sizes, full_matrices=False
    )
    return centre + np.sqrt(KEPT_DRAWS) * (left @ right * sizes) @ axes


def read_draws(idata: Any, source: Source, options: PriorOptions) -> WeightedDraws:
    """Take a user's own draws, with or without the ratings behind them."""
    if "posterior" not in getattr(idata, "children", ()):
        raise InputError("Expected the result of pm.sample, which has a group 'posterior'.")
    names = [str(name) for group in idata.children.values() for name in group.data_vars]
    if source is None:
        reject_unknown(options, ["scale"], "option without a source")
        if any(grouped_stems(names)):
            raise InputError("This model has groups or covariates, so give its `source=` as well.")
        return draws_of(idata, _scale_of(idata["posterior"], options))
    catalogue, grouping = read_for_fit(source, options)
    grouping = grouping_among(names, catalogue) | grouping
    design = GroupedDesign(catalogue, grouping) if grouping else None
    return draws_of(idata, catalogue.scale, catalogue, design)


def _scale_of(posterior: Any, options: PriorOptions) -> Scale:
    if options.get("scale") is not None:
        return declared_scale(options["scale"])
    if "level" in posterior.coords:
        return Scale(tuple(map(float, posterior["level"])))
    if "shares" in posterior and posterior["shares"].shape[-1] > 2:
        raise InputError("The draws do not name the levels. Set `scale=`, or give the `source=`.")
    return VOTES


def draws_of(
    idata: Any,
    scale: Scale,
    catalogue: Catalogue | None = None,
    design: GroupedDesign | None = None,
) -> WeightedDraws:
    """Read a model's named variables from its draws."""
    shapes = {"shares": (len(scale),), "concentration": ()} | (design.shapes if design else {})
    terms = [
        each for name, *_, sd in (design.variables if design else ()) for each in (name, sd) if each
    ]
    draws = flat_draws(idata, [*shapes, *terms, "spread", "offset", "do_offset"])
    if missing := [name for name in shapes if name not in draws]:
        raise InputError(f"The draws have no variable {listing(missing)}, which a prior needs.")
    for name, shape in ({"spread": ()} | shapes).items():
        if name in draws and (draws[name].shape[1:] != shape or not np.isfinite(draws[name]).all()):
            raise InputError(f"Each draw of {name!r} must be finite and have the shape {shape}.")
    if draws["concentration"].min() <= 0 or not np.allclose(draws["shares"].clip(0).sum(axis=1), 1):
        raise InputError("'concentration' must be positive, and 'shares' must add up to 1.")
    weights = np.full(len(draws["shares"]), 1 / len(draws["shares"]))
    by_item, name = None, "do_offset" if "do_offset" in draws else "offset"
    if name in draws and draws[name].any():
        draws = _centred(draws, name, scale, [each for each in terms if "_width" not in each])
        by_item = _item_effects(draws[name], _ids(idata, draws[name].shape[1], catalogue))
    grouping = None
    if design and catalogue:
        from rankprior.catalogue.propagation.summarising import grouping_of_draws

        offsets = by_item.shifts[:-1][totals(catalogue.counts) > 0] if by_item else 0.0
        grouping = grouping_of_draws(design, draws, offsets)
    if by_item:
        grouping = grouping or Grouping({}, {}, Doubt.independent([]))
        doubt = replace(grouping.doubt, large=[*grouping.doubt.large, ITEM])
        grouping = replace(grouping, groups={**grouping.groups, ITEM: by_item}, doubt=doubt)
    nodes = NODES if grouping or np.any(draws.get("spread", 0)) else 1
    weighting = catalogue.weighting if catalogue else Weighting()
    return WeightedDraws(draws, weights, scale, nodes, grouping, weighting)


def _centred(
    draws: Mapping[str, Floats], name: str, scale: Scale, effects: list[str]
) -> dict[str, Floats]:
    """Move the items' mean offset into the shares, which then describe an unknown item."""
    offsets = draws[name].reshape(len(draws[name]), -1)
    mean, before = offsets.mean(axis=1, keepdims=True), draws["shares"]
    shares = softmax(tilted_logs(before, mean, scale.places, np.log), axis=1)
    # A logit is another tilt at the new shares.
    unit = (tilt_per_logit(before, scale.places) / tilt_per_logit(shares, scale.places))[:, 0]
    shifts = {each: draws[each] for each in (*effects, "spread") if each in draws}
    shifts[name] = offsets - mean
    return {**draws, "shares": shares} | {each: (unit * by.T).T for each, by in shifts.items()}


def _ids(idata: Any, size: int, catalogue: Catalogue | None) -> Any:
    labelled = [group["item"].data for group in idata.children.values() if "item" in group.coords]
    for ids in (*labelled, *([catalogue.items] if catalogue else [])):
        if len(ids) == size:
            return ids
    raise InputError("'offset' needs one value for each item, along the dimension 'item'.")


def _item_effects(offsets: Floats, ids: Any) -> GroupEffects:
    shifts, square = np.append(offsets.mean(axis=0), 0), float(np.mean(offsets**2))
    return GroupEffects([ITEM], id_text(ids).tolist(), shifts, offsets.var(axis=0), square, square)
