"""The options that several commands share, each described once."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Group, Parameter, validators

from rankprior.choice.options import ChoiceColumns, Display, DisplayOptions
from rankprior.counts.reading.options import ColumnOptions, GroupOptions
from rankprior.errors import InputError
from rankprior.io.options import FileOptions, RatingColumns
from rankprior.raters.options import WorkerColumns

File = Annotated[
    str, Parameter(help="A CSV, TSV, Parquet, JSON Lines or xlsx file, or - for standard input.")
]
Output = Annotated[
    Path | None,
    Parameter(alias="-o", help="Write here, as .csv, .tsv, .parquet, .jsonl or .xlsx."),
]
Destination = Annotated[Path, Parameter(alias="-o")]
Top = Annotated[
    int | None, Parameter(help="Keep only this many rows.", validator=validators.Number(gte=1))
]
Interval = Annotated[float, Parameter(help="The probability between lower and upper.")]
Seed = Annotated[
    int, Parameter(help="Fixes every random choice.", validator=validators.Number(gte=0))
]
Method = Annotated[
    Literal["auto", "importance", "nuts"],
    Parameter(help="The sampler. auto tries importance sampling, then NUTS."),
]
Hyperpriors = Annotated[
    list[str] | None, Parameter(help="NAME=DISTRIBUTION or NAME=NUMBER. May be repeated.")
]
SavedPrior = Annotated[
    str | None, Parameter(help="A saved or shipped prior. By default one is fitted.")
]
Utilities = Annotated[
    str | None, Parameter(help="What each level is worth, as in 1=-2,2=-1,3=0,4=1,5=3.")
]
Model = Annotated[
    str | None,
    Parameter(help="A saved or shipped model. By default talton2019, or powell2017 for stars."),
]
Shown = Annotated[Display | None, Parameter(help="How votes are shown to people.")]
Gold = Annotated[
    str | None,
    Parameter(help="A column of known task scores, or TASK=SCORE pairs separated by commas."),
]
Split = Annotated[
    str | None,
    Parameter(help="A column whose values are fitted as separate panels, each on its own scale."),
]

WORKERS, PAIRS, COLUMNS, GROUPS, FILE = (
    Group(title, sort_key=place)
    for place, title in enumerate(["Workers", "Pairs", "Columns", "Groups", "Reading the file"])
)
FileFlags = Annotated[FileOptions | None, Parameter(name="*", group=FILE)]
RatingFlags = Annotated[RatingColumns | None, Parameter(name="*", group=COLUMNS)]
GroupFlags = Annotated[GroupOptions | None, Parameter(name="*", group=GROUPS)]
WorkerFlags = Annotated[WorkerColumns | None, Parameter(name="*", group=WORKERS)]
DisplayFlags = Annotated[DisplayOptions | None, Parameter(name="*", group=PAIRS)]
ChoiceFlags = Annotated[ChoiceColumns | None, Parameter(name="*", group=PAIRS)]


@Parameter(name="*")
@dataclass(frozen=True)
class CatalogueFlags:
    ratings: RatingFlags = None
    columns: Annotated[ColumnOptions | None, Parameter(name="*", group=COLUMNS)] = None
    layout: FileFlags = None


def refuse_flag(kind: object, value: object) -> None:
    """A value may start with one hyphen, as the scale -2:2 does, but with two it was left out."""
    if isinstance(value, str | Path) and re.fullmatch(r"--[a-z][a-z-]*", str(value)):
        raise ValueError(f"{value} is an option, so the one before it lacks its value.")


def merged(*groups: Mapping[str, object] | CatalogueFlags | None) -> dict[str, Any]:
    """Join groups of options into keyword arguments."""
    options: dict[str, Any] = {}
    for group in filter(None, groups):
        options |= merged(*vars(group).values()) if isinstance(group, CatalogueFlags) else group
    return options


def read_assignments(assignments: list[str] | None, option: str) -> dict[str, str] | None:
    """Read `NAME=VALUE` items."""
    if not assignments:
        return None
    split = [item.partition("=") for item in assignments]
    read = {name.strip(): value.strip() for name, sign, value in split if sign}
    if len(read) != len(assignments):
        raise InputError(f"Write {option} as NAME=VALUE, each name once; got {assignments}.")
    return read


def read_utilities(text: str | None) -> Any:
    if text and "=" in text:
        return read_assignments(text.split(","), "--utilities")
    return text and text.split(",")


def read_gold(text: str | None) -> Any:
    return read_assignments(text.split(","), "--gold") if text and "=" in text else text


def read_numbers[T](text: str, kind: Callable[[str], T], option: str) -> list[T]:
    try:
        return [kind(part) for part in text.split(",")]
    except ValueError:
        raise InputError(f"Write {option} as numbers separated by commas; got {text!r}.") from None
