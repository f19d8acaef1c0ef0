"""Where a command's result goes."""

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rankprior.cli.flags import CatalogueFlags, merged

if TYPE_CHECKING:
    import pandas as pd


def checked_options(
    output: Path | None,
    inputs: Sequence[object] = (),
    *flags: Mapping[str, object] | CatalogueFlags | None,
    is_table: bool = True,
) -> dict[str, Any]:
    """Merge a command's flags, refusing a bad destination before any work is done."""
    from rankprior.io.atomic import check_target
    from rankprior.io.writing import check_format

    options = merged(*flags)
    if output is not None:
        check_target(output, (*inputs, options.get("items")))
        if is_table:
            check_format(output)
    return options


def emit(table: "pd.DataFrame", output: Path | None, top: int | None = None) -> None:
    """Write a table to a file, draw it on a terminal, or pipe it as CSV."""
    from rankprior.io.writing import print_csv, write_table

    table = table if top is None else table.head(top)
    if output is not None:
        write_table(table, output)
    elif sys.stdout.isatty():
        from rankprior.cli.terminal import draw_table

        draw_table(table, top)
    else:
        print_csv(table)
