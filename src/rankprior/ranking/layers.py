"""A catalogue as a large base and a few small layers of changed items, which snapshots share."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import repeat
from typing import Any

import numpy as np
import pandas as pd

from rankprior.arrays import Floats, Ints
from rankprior.counts.catalogue import Catalogue, nameless
from rankprior.io.ids import id_text
from rankprior.ranking.interface import ItemModel
from rankprior.ranking.slates import SlateIndex

# A layer is merged into the one below once it reaches this share of its size. That keeps the
# layers few, and the average cost of an update in proportion to the change.
MERGE_AT = 1 / 32


@dataclass(frozen=True, eq=False)
class Layer:
    """Items with their current counts, which override those in the layers below."""

    catalogue: Catalogue
    prior: ItemModel
    utilities: Floats

    @cached_property
    def rows(self) -> Floats:
        return self.prior.statistics(self.catalogue)

    @cached_property
    def unrated(self) -> Floats:
        """The one row of statistics that an unknown item gets."""
        scale = self.prior.scale
        return self.prior.statistics(nameless(np.zeros((1, len(scale))), scale))

    @cached_property
    def index(self) -> SlateIndex:
        return SlateIndex(self.prior, self.rows, self.utilities)

    @cached_property
    def ids(self) -> list[Any]:
        return self.catalogue.items.tolist()

    @cached_property
    def _places(self) -> dict[Any, int]:
        return dict(zip(self.ids, range(len(self.ids)), strict=True))

    def positions(self, ids: Sequence[Any]) -> Ints:
        """Return where each id is, or -1. The integer 10 finds the item '10', and the reverse."""
        find = self._places.get
        places = np.fromiter(map(find, ids, repeat(-1)), np.int64, len(ids))
        if places.min(initial=0) < 0:
            missed = np.flatnonzero(places < 0)
            places[missed] = [find(self.native(ids[at]), -1) for at in missed.tolist()]
        return places

    def native(self, item: Any) -> Any:
        """Spell an id as this layer's ids are spelt, where that loses nothing."""
        if self._holds_text:
            return str(int(item) if isinstance(item, float) and item.is_integer() else item)
        with suppress(ValueError):
            if isinstance(item, str) and str(int(item)) == item:
                return int(item)
        return item

    @cached_property
    def _holds_text(self) -> bool:
        return bool(self.catalogue.items.dtype == "str")

    def under(self, newer: "Layer") -> "Layer":
        """Merge a newer layer into this one. Items keep their places, and new ones follow."""
        places = self.positions(newer.ids)
        both = stacked([self.catalogue, newer.catalogue])
        order = np.arange(len(self.ids))
        order[places[places >= 0]] = len(order) + np.flatnonzero(places >= 0)
        return replace(
            self, catalogue=both.take(np.append(order, len(order) + np.flatnonzero(places < 0)))
        )


def look_up(layers: Sequence[Layer], ids: list[Any], distinct: bool) -> tuple[list[Any], Floats]:
    """Return ids and their current statistics. With `distinct`, an item's repeats are dropped."""
    base = layers[0]
    places = base.positions(ids)
    if distinct:
        ids, places = _without_repeats(base, ids, places)
    rows = base.rows.take(places, axis=0) if len(base.rows) else base.unrated.repeat(len(ids), 0)
    if places.min(initial=0) < 0:
        rows[places < 0] = base.unrated
    for layer in layers[1:]:
        places = layer.positions(ids)
        rows[places >= 0] = layer.rows[places[places >= 0]]
    return ids, rows


def _without_repeats(base: Layer, ids: list[Any], places: Ints) -> tuple[list[Any], Ints]:
    ordered = np.sort(places)
    if ordered[:1].sum() >= 0 and (ordered[1:] != ordered[:-1]).all():
        return ids, places
    first: dict[Any, int] = {}
    for at, (item, place) in enumerate(zip(ids, places.tolist(), strict=True)):
        first.setdefault(place if place >= 0 else (base.native(item),), at)
    return [ids[at] for at in first.values()], places[list(first.values())]


def pushed(layers: tuple[Layer, ...], newest: Layer) -> tuple[Layer, ...]:
    while layers and len(newest.catalogue) >= MERGE_AT * len(layers[-1].catalogue):
        layers, newest = layers[:-1], layers[-1].under(newest)
    return (*layers, newest)


def stacked(catalogues: Sequence[Catalogue]) -> Catalogue:
    """Put catalogues one below another. Ids of mixed types all become text."""
    filled = [each for each in catalogues if len(each)] or catalogues[:1]
    ids = [each.items for each in filled]
    if len({each.dtype.kind for each in ids}) > 1 or any(each.dtype == object for each in ids):
        ids = list(map(id_text, ids))
    attributes = pd.concat([each.attributes for each in filled], ignore_index=True)
    counts = np.concatenate([each.counts for each in filled])
    return replace(
        catalogues[0], items=ids[0].append(ids[1:]), counts=counts, attributes=attributes
    )
