"""Which groups and covariates were asked for, by options or by a model's variables."""

import re
from collections.abc import Collection
from typing import Any

from rankprior.counts.attributes import COUNT, ITEM, NESTING
from rankprior.counts.catalogue import Catalogue
from rankprior.counts.reading.options import GroupOptions, PriorOptions
from rankprior.counts.reading.read import Expected, read_expecting
from rankprior.io.options import given_options, split_list
from rankprior.io.sources import Source

TAKEN_NAMES = """chain draw item rated_item level shares location sharpness concentration spread
quality offset n up counts mean ratings""".split()


def read_for_fit(
    source: Source, options: PriorOptions, remote: list[str] | None = None
) -> tuple[Catalogue, GroupOptions]:
    """Read a catalogue, and return the options that are about the prior instead.

    With `remote`, items may stay on Spark, and those columns are fetched beside the prior's.
    """
    reading, grouping = split_options(options)
    if remote is not None and grouping:
        remote = [*remote, ITEM, *column_names(grouping.get("group"), grouping.get("covariates"))]
    return read_expecting(source, Expected(remote=remote), reading), grouping


def column_names(*options: Any) -> list[str]:
    """Return every name that these options could mean as a column."""
    names = [name for option in options for name in split_list(option or ())]
    return [*names, *(part.strip() for name in names for part in name.split(NESTING))]


def split_options(options: PriorOptions) -> tuple[Any, Any]:
    """Return the options for reading, and those for grouping if any of them asks for it."""
    reading = given_options(options, PriorOptions)
    grouping = {name: reading.pop(name) for name in GroupOptions.__annotations__ if name in reading}
    asked = any(grouping.get(name) for name in ("group", "covariates", "by_count"))
    return reading, grouping if asked else {}


def grouping_among(names: Collection[str], catalogue: Catalogue) -> Any:
    """Return the options for grouping that would give a model these variables and data."""
    columns = {stem_of(name).casefold(): name for name in (COUNT, *catalogue.attributes)}
    group_stems, number_stems = grouped_stems(names)
    groups: list[str] = []
    for stem in sorted(group_stems, key=len):
        nested = (
            NESTING.join([outer, inner]) for outer in groups for inner in catalogue.attributes
        )
        columns = {stem_of(name).casefold(): name for name in nested} | columns
        groups.append(columns.get(stem.casefold(), stem))
    numbers = [columns.get(stem.casefold(), stem) for stem in number_stems]
    found = {
        "group": [columns.get(stem.casefold(), stem) for stem in group_stems],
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


def stem_of(name: str) -> str:
    """Return a name that PyMC accepts and that none of the model's own variables has."""
    plain = "count" if name == COUNT else re.sub(r"\W+", "_", name).strip("_")
    return f"{plain}_group" if plain in TAKEN_NAMES or not plain else plain
