"""Spreadsheet workbooks."""

from itertools import zip_longest
from pathlib import Path

import duckdb
import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, CellError

from rankprior.errors import InputError, listing, require_choice
from rankprior.io.engine import FileTable, tidy_text, unreadable
from rankprior.io.names import (
    ROWS_SEARCHED,
    IsHeader,
    column_names,
    find_header,
    likely_header,
)
from rankprior.io.options import FileOptions, split_list
from rankprior.io.table import ROW, Table


def read_workbook(
    name: str,
    path: Path,
    is_header: IsHeader,
    options: FileOptions,
    connection: duckdb.DuckDBPyConnection,
) -> Table:
    """Read the one sheet that holds the wanted columns, wherever on it the table starts."""
    sheets = _read_sheets(name, path, options.get("sheet"))
    headers = {
        title: find_header(rows[:ROWS_SEARCHED], is_header) for title, rows in sheets.items()
    }
    matching = [title for title, at in headers.items() if at is not None]
    if len(matching) > 1:
        raise InputError(f"{name}: sheets {listing(matching)} could all be meant. Set `sheet=`.")
    title = matching[0] if matching else next(iter(sheets))
    rows, at = sheets[title], headers[title]
    if "names" in options:
        at, names = -1, column_names(split_list(options["names"]))
    else:
        at = likely_header(rows) if at is None else at
        names = column_names(rows[at])
    if len(names) != len(rows[0]):
        raise InputError(f"{name} has {len(rows[0])} columns, but `names=` gives {len(names)}.")
    cells = zip_longest(names, zip(*rows[at + 1 :], strict=True), fillvalue=())
    columns = {str(column): pa.array(values, pa.string()) for column, values in cells}
    columns[ROW] = pa.array(range(at + 2, len(rows) + 1), pa.int64())
    table = FileTable(name, tidy_text(connection.from_arrow(pa.table(columns)), keep=[ROW]))
    # Stored numbers are written below with a decimal point, as in a comma-separated file.
    table.text_only = table.comma_separated = True
    return table


def _read_sheets(name: str, path: Path, wanted: str | None) -> dict[str, list[list[str]]]:
    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            if wanted is not None:
                require_choice("sheet", wanted, book.sheet_names)
            cells = {
                title: book.get_sheet_by_name(title, load_merged_cells=False).to_python(
                    skip_empty_area=False, preserve_errors=True
                )
                for title in ([wanted] if wanted else book.sheet_names)
            }
    except CalamineError as error:
        raise unreadable(name, error) from error
    sheets = {title: [list(map(_as_text, row)) for row in rows] for title, rows in cells.items()}
    sheets = {title: rows for title, rows in sheets.items() if any(map(any, rows))}
    if not sheets:
        raise InputError(f"{name} is empty.")
    return sheets


def _as_text(cell: object) -> str:
    if isinstance(cell, CellError):
        return cell.value
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
