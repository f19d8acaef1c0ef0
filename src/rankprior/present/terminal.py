"""Tables on a terminal."""

import re

import numpy as np
import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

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


def formatted(values: pd.Series, grouped: bool = False) -> list[str]:
    """Return a column as text, with as many decimals as its numbers need."""
    spec = "," * (grouped and pd.api.types.is_integer_dtype(values))
    if pd.api.types.is_float_dtype(values):
        largest = np.nan_to_num(values[np.isfinite(values)].abs().max(), nan=1, posinf=1) or 1
        spec = f".{int(np.clip(3 - np.log10(largest), 3 if largest < 100 else 0, 8))}f"
    return ["" if pd.isna(value) is True else format(value, spec) for value in values.tolist()]


def _plain(text: str) -> Text:
    """Keep a user's text from acting as markup or as a terminal's control codes."""
    cell = Text(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text))
    cell.truncate(WIDEST_TEXT, overflow="ellipsis")
    return cell
