"""Open a path, standard input or a data frame as a table."""

import os
import shutil
import sys
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any
from zipfile import BadZipFile

import duckdb
import narwhals as nw

from rankprior.errors import InputError, listing, require_choice
from rankprior.io.engine import FileTable, connect, exact_path, unreadable, with_row_numbers
from rankprior.io.folders import (
    SeveralTables,
    found_name,
    partitions_of,
    read_parquet_files,
    refuse_versioned,
)
from rankprior.io.formats import EXTENSIONS, files_of, format_of, unzipped
from rankprior.io.names import IsHeader, plain
from rankprior.io.options import FileOptions
from rankprior.io.table import ROW, Table, plain_frame
from rankprior.io.text import DelimitedTable, read_json_lines
from rankprior.io.vocabulary import ITEM_TIERS, USER_NAMES
from rankprior.io.workbook import read_workbook

type Source = Any
"""A file, folder or pattern, `-` for standard input, or a data frame that Narwhals knows."""

ID_ROLES = ("item", "user", "task", "worker")


@contextmanager
def open_table(source: Source, is_header: IsHeader, options: FileOptions) -> Iterator[Table]:
    """Open a source. `is_header` recognises the wanted columns below titles and notes."""
    require_choice("decimal mark", options.get("decimal", "."), ".,")
    if not isinstance(source, str | os.PathLike):
        table = _frame_table(source)
        table.decimal = options.get("decimal")
        yield table
        return
    name = "standard input" if str(source) == "-" else str(source)
    with (
        rereadable(source) as source,
        TemporaryDirectory(prefix="rankprior-") as folder,
        connect(Path(folder)) as connection,
    ):
        try:
            table = _path_table(name, source, is_header, options, connection, Path(folder))
            table.decimal, table.connection = options.get("decimal"), connection
            yield table
        except (duckdb.Error, OSError, EOFError, UnicodeError, zlib.error, BadZipFile) as error:
            raise unreadable(name, error) from error


def _path_table(
    name: str,
    source: Source,
    is_header: IsHeader,
    options: FileOptions,
    connection: duckdb.DuckDBPyConnection,
    scratch: Path,
) -> Table:
    files = files_of(source)
    if not files:
        raise InputError(f"{name} holds or matches no files of ratings.")
    if files == [Path(source).expanduser()]:
        return _file_table(name, files[0], is_header, options, connection, scratch)
    refuse_versioned(name, files)
    kinds = {options.get("format") or format_of(file) for file in files}
    if len(kinds) > 1:
        raise InputError(
            f"{name} mixes {listing(sorted(kinds))} files. Choose some with a "
            f"pattern, as in '*.csv'."
        )
    partitions = partitions_of(source, files)
    if kinds == {"parquet"}:
        chosen: Mapping[str, Any] = options
        ids = {plain(str(chosen[role])) for role in ID_ROLES if role in chosen}
        return read_parquet_files(
            name, files, partitions, ids.union(*ITEM_TIERS, USER_NAMES), connection
        )
    parts = [
        _file_table(
            found_name(file), file, is_header, options, connection, Path(mkdtemp(dir=scratch))
        )
        for file in files
    ]
    return SeveralTables(name, parts, partitions)


def _file_table(
    name: str,
    path: Path,
    is_header: IsHeader,
    options: FileOptions,
    connection: duckdb.DuckDBPyConnection,
    scratch: Path,
) -> Table:
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    path = unzipped(path, name, scratch)
    kind = options.get("format") or format_of(path)
    require_choice("format", kind, set(EXTENSIONS.values()))
    try:
        "".encode(options.get("encoding", "utf-8"))
    except LookupError as error:
        raise InputError(f"Unknown encoding {options['encoding']!r}.") from error
    if kind == "parquet":
        return FileTable(name, connection.read_parquet(exact_path(path), hive_partitioning=False))
    if kind == "jsonl":
        return read_json_lines(name, path, options, connection, scratch)
    if kind == "xlsx":
        return read_workbook(name, path, is_header, options, connection)
    return DelimitedTable(name, path, is_header, options, connection, scratch)


@contextmanager
def rereadable(source: Source) -> Iterator[Source]:
    """Yield a source as it is or, since a pipe can be read only once, a file with its bytes."""
    is_path = isinstance(source, str | os.PathLike)
    if not is_path or not (
        str(source) == "-" or Path(source).is_fifo() or Path(source).is_char_device()
    ):
        yield source
        return
    with TemporaryDirectory(prefix="rankprior-") as folder:
        copy = Path(folder) / "piped"
        with (
            copy.open("wb") as target,
            nullcontext(sys.stdin.buffer)
            if str(source) == "-"
            else Path(source).open("rb") as pipe,
        ):
            shutil.copyfileobj(pipe, target)
        yield copy


def _frame_table(native: Source) -> Table:
    frame = nw.from_native(plain_frame(native), pass_through=True)
    if isinstance(frame, nw.DataFrame):
        return Table("The data frame", frame.lazy(), lambda: with_row_numbers(frame.lazy(), ROW))
    if isinstance(frame, nw.LazyFrame):
        return Table("The data frame", frame, None)
    raise InputError(f"Expected a path or a data frame, got {type(native).__name__}.")
