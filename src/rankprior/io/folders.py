"""Folders and patterns: many files, read as one table."""

import re
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

import duckdb
import narwhals as nw
import pandas as pd
import pyarrow as pa

from rankprior.errors import InputError, listing
from rankprior.io.engine import FileTable, exact_path, literal, quoted
from rankprior.io.names import plain
from rankprior.io.table import Frame, Query, Row, Table

# Such a table's folder keeps deleted and rewritten rows. Only its log says which are current.
TABLE_LOGS = {"_delta_log": "Delta", ".hoodie": "Hudi", "metadata/*.metadata.json": "Iceberg"}
NO_VALUE = "__HIVE_DEFAULT_PARTITION__"

type Partitions = dict[str, list[str | None]]
"""Each partition column's value for each file."""


def found_name(path: Path) -> str:
    """Name a path that the user did not type, in quotes if part of it could pass for an option."""
    return repr(str(path)) if "`" in str(path) else str(path)


def refuse_versioned(name: str, files: Sequence[Path]) -> None:
    for folder in sorted({parent for file in files for parent in file.absolute().parents}):
        for pattern, kind in TABLE_LOGS.items():
            if any(folder.glob(pattern)):
                raise InputError(
                    f"{name} holds files of the {kind} table {found_name(folder)}, which may "
                    "include deleted rows. Load the table with Spark, Polars or DuckDB and pass "
                    "the data frame, or export it as Parquet."
                )


def partitions_of(source: object, files: Sequence[Path]) -> Partitions:
    """Read folder names such as `year=2024` below the path that was given."""
    given = Path(str(source)).expanduser()
    fixed = takewhile(lambda part: not set("*?[") & set(part), given.parts)
    depth = len(given.parts if given.is_dir() else list(fixed))
    found = [
        dict(unquote(part).split("=", 1) for part in file.parts[depth:-1] if part.find("=") > 0)
        for file in files
    ]
    return {
        key: [None if labels.get(key, NO_VALUE) == NO_VALUE else labels[key] for labels in found]
        for key in dict.fromkeys(key for labels in found for key in labels)
    }


def absent_from(columns: Sequence[str], partitions: Partitions) -> Partitions:
    """A file's own column is the finer one, as its date is beside a folder's."""
    taken = {name.casefold() for name in columns}
    return {key: values for key, values in partitions.items() if key.casefold() not in taken}


def read_parquet_files(
    name: str,
    files: Sequence[Path],
    partitions: Partitions,
    id_columns: Collection[str],
    connection: duckdb.DuckDBPyConnection,
) -> FileTable:
    _require_one_schema(files, id_columns)
    paths = ", ".join(literal(exact_path(file)) for file in files)
    scan = f"read_parquet([{paths}], union_by_name = true, hive_partitioning = false)"
    cells = ["*"]
    for key, values in absent_from(connection.sql(f"FROM {scan}").columns, partitions).items():
        whole = all(value is None or re.fullmatch(r"0|-?[1-9]\d{0,17}", value) for value in values)
        listed = ", ".join("NULL" if value is None else literal(value) for value in values)
        kind = "BIGINT" if whole else "VARCHAR"
        cells.append(f"([{listed}]::{kind}[])[file_index::BIGINT + 1] AS {quoted(key)}")
    return FileTable(name, connection.sql(f"SELECT {', '.join(cells)} FROM {scan}"))


def require_same_columns(parts: Sequence[tuple[object, Sequence[str]]]) -> None:
    """Take each file's name and columns."""
    first, expected = parts[0]
    for name, columns in parts:
        if sorted(map(plain, columns)) != sorted(map(plain, expected)):
            raise InputError(
                f"{name} has the columns {listing(columns)}, but {first} has "
                f"{listing(expected)}. Files that are read together need the same ones."
            )


def _require_one_schema(files: Sequence[Path], id_columns: Collection[str]) -> None:
    """DuckDB would fill a missing column with nulls, and turn long ids into floats."""
    import pyarrow.parquet as pq

    seen: dict[str, tuple[str, pa.Field]] = {}
    names = []
    for path in files:
        file = found_name(path)
        try:
            schema = pq.read_schema(path)
        except pa.ArrowException as error:
            raise InputError(f"{file} cannot be read: {error}") from error
        fields = [field for field in schema if not field.name.startswith("__index_level_")]
        names.append((file, [field.name for field in fields]))
        for field in (each for each in fields if each.type != pa.null()):
            other, earlier = seen.setdefault(plain(field.name), (file, field))
            kinds = {_kind(field.type), _kind(earlier.type)}
            is_id = plain(field.name) in id_columns or plain(field.name).endswith("id")
            if field.name.casefold() != earlier.name.casefold() or (
                len(kinds) > 1 and (is_id or kinds != {"integer", "float"})
            ):
                raise InputError(
                    f"{file} has the column {field.name!r} as {field.type}, but {other} has "
                    f"{earlier.name!r} as {earlier.type}. Save them with one name and type."
                )
    require_same_columns(names)


def _kind(kind: pa.DataType) -> str:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    families = {
        "integer": "int",
        "float": "float|double|decimal",
        "text": "string",
        "time": "time|date",
    }
    return next(
        (name for name, pattern in families.items() if re.search(pattern, str(kind))), str(kind)
    )


class SeveralTables(Table):
    """Each file keeps its own encoding, separator and order of columns."""

    def __init__(self, name: str, parts: Sequence[Table], partitions: Partitions) -> None:
        self._parts, self._names = parts, {plain(column): column for column in parts[0].columns}
        require_same_columns([(part.name, part.columns) for part in parts])
        self._partitions = absent_from(parts[0].columns, partitions)
        super().__init__(name, self._stacked(range(len(parts))), None)
        self.text_only = all(part.text_only for part in parts)
        self.comma_separated = all(part.comma_separated for part in parts)

    def row_at(self, position: int) -> Row:
        for part in self._parts:
            size = int(part.collect(lambda frame: frame.select(nw.len())).iloc[0, 0])
            if position < size:
                return f"{part.row_at(position)} of {part.name}"
            position -= size
        return None

    def first_row(self, condition: nw.Expr, prepare: Query = lambda frame: frame) -> Row:
        for at, part in enumerate(self._parts):
            if row := part.first_row(condition, lambda rows, at=at: prepare(self._whole(rows, at))):  # type: ignore[misc]
                return f"{row} of {part.name}"
        return None

    def _whole(self, frame: Frame, place: int) -> Frame:
        """Give a file's rows the first file's names, and the columns that its folders stand for."""
        names = {name: self._names.get(plain(name), name) for name in frame.collect_schema()}
        added = {key: nw.lit(each[place], nw.String) for key, each in self._partitions.items()}
        return frame.rename(names).with_columns(**added) if added else frame.rename(names)

    def _stacked(self, places: range) -> Frame:
        if len(places) == 1:
            frame = self._whole(self._parts[places[0]].frame, places[0])
            return frame.select(*self._names.values(), *self._partitions)
        # Halves keep the query shallow, however many files there are.
        half = len(places) // 2
        return nw.concat([self._stacked(places[:half]), self._stacked(places[half:])])

    def _run(self, build: Callable[[], Frame]) -> pd.DataFrame:
        with suppress(duckdb.Error):
            return super()._run(build)
        for part in self._parts:  # each mends itself or names its own fault
            part.collect(lambda frame: frame.select(nw.all().count()))
        self.frame = self._stacked(range(len(self._parts)))
        return super()._run(build)
