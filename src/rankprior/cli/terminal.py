"""Tables on a terminal."""

import re

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from rankprior.io.printing import formatted

ROWS_SHOWN = 25
WIDEST_TEXT = 32


def draw_table(table: pd.DataFrame, rows: int | None = None) -> None:
    """Draw the first rows, with as many columns as fit."""
    console, shown = Console(), table.head(rows or ROWS_SHOWN)
    drawn = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, padding=(0, 0, 0, 1))
    columns: list[list[Text]] = []
    room = console.width
    for name, values in shown.items():
        cells = [_plain(text) for text in (str(name), *formatted(values))]
        room -= max(cell.cell_len for cell in cells) + 2
        if room < -2 and columns:
            break
        numeric = pd.api.types.is_numeric_dtype(values)
        drawn.add_column(cells[0], justify="right" if numeric else "left", no_wrap=True)
        columns.append(cells[1:])
    for row in zip(*columns, strict=True):
        drawn.add_row(*row)
    console.print(drawn)
    if (len(shown), len(columns)) != table.shape:
        Console(stderr=True).print(
            f"Showing {len(shown):,} of {len(table):,} rows and {len(columns)} of "
            f"{table.shape[1]} columns. Write them all with -o FILE.",
            highlight=False,
        )


def _plain(text: str) -> Text:
    """Keep a user's text from acting as markup or as a terminal's control codes."""
    cell = Text(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text))
    cell.truncate(WIDEST_TEXT, overflow="ellipsis")
    return cell
