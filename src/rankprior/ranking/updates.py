"""Add and withdraw ratings at a cost in proportion to the change."""

from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from rankprior.arrays import Floats, ratio
from rankprior.counts.catalogue import Catalogue, as_counts, totals
from rankprior.counts.reading.options import ReadOptions
from rankprior.counts.reading.read import Expected, read_expecting
from rankprior.errors import InputError
from rankprior.io.options import given_options
from rankprior.io.sources import Source
from rankprior.ranking.layers import Layer, pushed, stacked

ROUNDING = 1e-9


def updated(
    layers: tuple[Layer, ...], add: Source, remove: Source, options: ReadOptions
) -> tuple[Layer, ...]:
    reading: Any = given_options(options, ReadOptions)
    if {"half_life", "weight"} & set(reading):
        raise InputError(
            "An update keeps the posterior's weighting. To change it, build a new posterior."
        )
    if "as_of" in reading:
        layers = _aged(layers, reading.pop("as_of"))
    base = layers[0].catalogue
    expected = Expected(base.scale, replace(base.weighting, latest=False))
    for source, sign in ((add, 1), (remove, -1)):
        if source is not None and len(change := read_expecting(source, expected, reading)):
            layers = pushed(layers, replace(layers[0], catalogue=_changed(layers, change, sign)))
    return layers


def _changed(layers: tuple[Layer, ...], change: Catalogue, sign: int) -> Catalogue:
    """Return the changed items with their new counts. Known items keep their attributes."""
    base = layers[0]
    if not base.catalogue.means_only:
        change = replace(change, counts=base.prior.histograms(change))
    ids, unseen, parts, deltas = change.items.tolist(), np.ones(len(change), bool), [], []
    for layer in reversed(layers):
        places = layer.positions(ids)
        here = unseen & (places >= 0)
        parts.append(layer.catalogue.take(places[here]))
        deltas.append(change.counts[here])
        unseen &= ~here
    new = change.take(np.flatnonzero(unseen))
    spelt = pd.Index([base.native(item) for item in new.items.tolist()])
    both = stacked([*parts[::-1], replace(new, items=spelt, counts=0 * new.counts)])
    delta = np.concatenate([*deltas[::-1], new.counts])
    counts = both.counts + sign * delta
    if base.catalogue.means_only:
        return _changed_means(both, counts, totals(delta))
    if (short := np.argwhere(counts < -ROUNDING * np.maximum(delta, 1))).size:
        item, level = short[0]
        raise InputError(
            f"Item {str(both.items[item])!r} has {both.counts[item, level]:g} ratings of "
            f"{both.scale.levels[level]:g}, so {delta[item, level]:g} cannot be withdrawn."
        )
    return replace(both, counts=np.where(counts > ROUNDING * delta, counts, 0))


def _changed_means(before: Catalogue, counts: Floats, moved: Floats) -> Catalogue:
    """Only counts and sums are known, so a withdrawn rating need not match a level."""
    n = counts.sum(axis=1)
    if (short := np.flatnonzero(n < -ROUNDING * np.maximum(moved, 1))).size:
        item = short[0]
        raise InputError(
            f"Item {str(before.items[item])!r} has {before.counts[item].sum():g} ratings, so "
            f"{moved[item]:g} cannot be withdrawn."
        )
    n = np.where(n > ROUNDING * moved, n, 0)
    counts = as_counts(ratio(counts @ before.scale.values, n), n, before.scale)
    return replace(before, counts=counts)


def _aged(layers: tuple[Layer, ...], as_of: Any) -> tuple[Layer, ...]:
    then = layers[0].catalogue.weighting
    now = then.updated({"as_of": as_of})
    if then.as_of is None or now.as_of is None or now.as_of < then.as_of:
        raise InputError(
            "`as_of=` must be a time no earlier than that of a posterior built with one."
        )
    if now.as_of == then.as_of:
        return layers
    whole = reduce(Layer.under, layers)
    factor = 0.5 ** ((now.as_of - then.as_of) / then.half_life) if then.half_life else 1
    aged = replace(whole.catalogue, counts=factor * whole.catalogue.counts, weighting=now)
    return (replace(whole, catalogue=aged),)
