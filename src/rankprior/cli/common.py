"""Options and output that the commands share."""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter, validators

from rankprior.tables.errors import InputError
from rankprior.tables.options import FileOptions

if TYPE_CHECKING:
    import pandas as pd

File = Annotated[
    str, Parameter(help="A CSV, TSV, Parquet, JSON Lines or xlsx file, or - for standard input.")
]
FileFlags = Annotated[FileOptions | None, Parameter(name="*", group="Reading the file")]
Output = Annotated[
    Path | None,
    Parameter(alias="-o", help="Write here, as .csv, .tsv, .parquet, .jsonl or .xlsx."),
]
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
    list[str] | None,
    Parameter(name="--hyperprior", help="NAME=DISTRIBUTION or NAME=NUMBER. May be repeated."),
]


def merged(*groups: Mapping[str, object] | None) -> dict[str, Any]:
    """Join groups of options into keyword arguments."""
    return {name: value for group in groups for name, value in (group or {}).items()}


def pairs(assignments: list[str] | None, option: str) -> dict[str, str] | None:
    """Read `NAME=VALUE` items."""
    if not assignments:
        return None
    split = [item.partition("=") for item in assignments]
    read = {name.strip(): value.strip() for name, sign, value in split if sign}
    if len(read) != len(assignments):
        raise InputError(f"Write {option} as NAME=VALUE, each name once; got {assignments}.")
    return read


def check_output(output: Path | None, *inputs: object) -> None:
    """Refuse a table's destination before the work is done."""
    from rankprior.tables.atomic import check_target
    from rankprior.tables.writing import check_format

    if output is not None:
        check_target(output, inputs)
        check_format(output)


def emit(table: "pd.DataFrame", output: Path | None, top: int | None = None) -> None:
    """Write a table to a file, draw it on a terminal, or pipe it as CSV."""
    from rankprior.tables.writing import print_csv, write_table

    table = table if top is None else table.head(top)
    if output is not None:
        write_table(table, output)
    elif sys.stdout.isatty():
        from rankprior.present.terminal import draw_table

        draw_table(table, top)
    else:
        print_csv(table)
