"""One ranking for each group of items."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from rankprior.arrays import Ints
from rankprior.counts.attributes import (
    attribute,
    distinct_labels,
    memberships,
    nesting_of,
    require_attributes,
)
from rankprior.counts.catalogue import Catalogue
from rankprior.io.names import named
from rankprior.io.options import Names, split_list

PLACE = "_rankprior_place"


class Lists(NamedTuple):
    """By row: its place in the whole ranking, its list's number, and that list's labels."""

    places: Ints
    numbers: Ints
    labels: pd.DataFrame


def within_columns(catalogue: Catalogue, within: Names | None) -> list[str]:
    """Return the item columns that `within=` names, as the catalogue spells them."""
    columns = list(catalogue.attributes)
    names = [part for name in split_list(within or ()) for part in nesting_of(name, columns)]
    require_attributes(catalogue, names, "`within=`")
    return list(dict.fromkeys(named(columns, name)[0] for name in names))


def split_into_lists(ranked: Catalogue, names: list[str], separator: str) -> Lists:
    """Split ranked items by their labels. An item joins each of its groups. Blanks come last."""
    rows = pd.DataFrame({PLACE: np.arange(len(ranked))})
    for name in names:
        values = attribute(ranked, name)
        if values.dtype.kind in "biufmM":
            labelled = pd.DataFrame({PLACE: np.arange(len(ranked)), name: values})
        else:
            places, entries = memberships(ranked, [name], separator)
            codes, labels = distinct_labels(entries)
            labelled = pd.DataFrame({PLACE: places, name: labels[codes]}).drop_duplicates()
        rows = rows.merge(labelled, "left", PLACE)
    numbers = rows.groupby(names, dropna=False).ngroup().to_numpy()
    order = np.argsort(numbers, kind="stable")
    rows = rows.take(order).reset_index(drop=True)
    return Lists(rows.pop(PLACE).to_numpy(), numbers[order], rows)
