"""Item columns, read as labels or as numbers."""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rankprior.arrays import Flags, Floats, Ints
from rankprior.counts.catalogue import Catalogue, totals
from rankprior.errors import InputError, listing
from rankprior.io.ids import id_text
from rankprior.io.names import named
from rankprior.io.numbers import BLANKS, read_measurements

COUNT = "log(1 + n)"
# In place of a column's name, for the items' ids.
ITEM = "(item)"
NESTING, SEPARATOR = "/", "|"


def nesting_of(name: str, columns: Collection[str]) -> list[str]:
    """Return the columns in a name such as `category/brand`, unless one column has that name."""
    whole = [each for each in named(list(columns), name) if NESTING in each]
    return [name] if whole else [part.strip() for part in name.split(NESTING)]


def require_attributes(catalogue: Catalogue, names: Sequence[str], user: str = "The prior") -> None:
    for name in names:
        if len(named(list(catalogue.attributes), name)) != 1:
            raise InputError(
                f"{user} needs the item column {name!r}, and the items have "
                f"{listing(catalogue.attributes) or 'no other columns'}. In a list of ratings it "
                "must be the same on all of an item's rows; or give a table of items with `items=`."
            )


def attribute(catalogue: Catalogue, name: str) -> pd.Series:
    """Return an item column, or blanks for items that came without it."""
    found = named(list(catalogue.attributes), name)
    return catalogue.attributes[found[0]] if found else pd.Series(np.full(len(catalogue), np.nan))


def memberships(
    catalogue: Catalogue, nesting: Sequence[str], separator: str
) -> tuple[Ints, pd.Index]:
    """Return the item and the label of each membership. A blank cell has none.

    A nested label begins with its parents', so one brand's name in two categories makes two groups.
    """
    if list(nesting) == [ITEM]:
        return np.arange(len(catalogue)), id_text(catalogue.items)
    *parents, cells = (_text(attribute(catalogue, name), separator) for name in nesting)
    lists = pc.split_pattern(cells, separator)
    items, labels = pc.list_parent_indices(lists), pc.utf8_trim_whitespace(pc.list_flatten(lists))
    filled = pc.not_equal(labels, "")
    items, labels = items.filter(filled), labels.filter(filled)
    if parents:
        above = (pc.utf8_trim_whitespace(each).take(items) for each in parents)
        labels = pc.binary_join_element_wise(*above, labels, pa.scalar(NESTING, labels.type))
    return np.asarray(items), pd.Index(pd.array(labels, "str"))


def folded(labels: pd.Index) -> pd.Index:
    """Reduce labels so that `Acme` and `ACME` agree."""
    text = pc.utf8_lower(pc.utf8_normalize(pa.array(labels, pa.large_string()), "NFKC"))
    return pd.Index(pd.array(text, "str"))


def distinct_labels(entries: pd.Index) -> tuple[Ints, pd.Index]:
    """Return each entry's group, and the groups' labels in order, as each is most often spelt."""
    codes, spellings = pd.factorize(entries, sort=True)
    group = pd.factorize(folded(spellings))[0]
    commonest = np.argsort(-np.bincount(codes), kind="stable")
    chosen = commonest[np.unique(group[commonest], return_index=True)[1]]
    kept, places = np.unique(chosen, return_inverse=True)
    return places[group[codes]], spellings[kept]


def stand_for_blanks(labels: pd.Index, nested: bool) -> Flags:
    """Mark labels such as NULL, which exports write for a blank. Among codes, NA is a place."""
    own = labels.str.replace("(?i)^.*?/(#?n/a|[^/]*)$", r"\1", regex=True) if nested else labels
    codes = np.sum(own.str.fullmatch("[A-Z]{2,5}")) > len(own) / 2
    return np.asarray(own.str.lower().isin(BLANKS - {"none", *["na"] * int(codes)}))


def _text(values: pd.Series, separator: str) -> pa.Array:
    if values.dtype == object:
        values = values.map(
            lambda cell: separator.join(map(str, cell)) if pd.api.types.is_list_like(cell) else cell
        )
    which, cells = pd.factorize(values, use_na_sentinel=False)
    return pa.array(id_text(cells).fillna("").take(which), pa.large_string())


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
