"""Embedded DuckDB, which reads files without loading them."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

import duckdb
import narwhals as nw
import pandas as pd

from rankprior.errors import InputError
from rankprior.io.table import ROW, Frame, Table

type Relation = duckdb.DuckDBPyRelation

# Most cells are bare ASCII, and testing for that costs half as much as tidying them.
TIDY = """nullif(if(prefix({0}, ' ') OR suffix({0}, ' ') OR strlen({0}) != length({0}),
    nfc_normalize(trim(replace({0}, chr(160), ' '))), {0}), '')"""


def connect(scratch: Path | None = None) -> duckdb.DuckDBPyConnection:
    """Open a private in-memory database that spills to `scratch` and downloads nothing."""
    spill = str(scratch / "spill") if scratch else ""
    connection = duckdb.connect(
        config={"temp_directory": spill, "autoinstall_known_extensions": False}
    )
    connection.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
    return connection


def quoted(name: str) -> str:
    """Quote a column name for SQL."""
    return '"' + name.replace('"', '""') + '"'


def literal(text: object) -> str:
    """Quote text for SQL."""
    return "'" + str(text).replace("'", "''") + "'"


def exact_path(path: Path) -> str:
    """Write a path so that DuckDB does not take its brackets or stars for a pattern."""
    return re.sub(r"([*?\[])", r"[\1]", str(path.absolute()))


def tidy_text(relation: Relation, keep: Sequence[str] = ()) -> Relation:
    """Trim cells, unify spaces and accents, and drop the rows in which every cell is blank."""
    names = [quoted(name) for name in relation.columns if name not in keep]
    cells = [f"{TIDY.format(name)} AS {name}" for name in names]
    return relation.project(", ".join([*cells, *map(quoted, keep)])).filter(
        f"coalesce({', '.join(names)}) IS NOT NULL"
    )


def with_row_numbers(frame: Frame, name: str) -> Frame:
    """Add numbers from 1 up that follow the rows' order, which Narwhals cannot do lazily."""
    native, engine = frame.to_native(), frame.implementation
    if engine.is_duckdb():
        return nw.from_native(native.project(f"*, row_number() OVER () AS {quoted(name)}"))
    if engine.is_spark_like():
        return nw.from_native(
            native.selectExpr("*", f"monotonically_increasing_id() + 1 AS {name}")
        )
    return frame.collect().with_row_index(name).with_columns(nw.col(name).cast(nw.Int64) + 1).lazy()


class FileTable(Table):
    """A table that DuckDB reads from a file."""

    def __init__(self, name: str, relation: Relation) -> None:
        """A `ROW` column in the relation holds the file's own row numbers."""
        super().__init__(name, nw.from_native(relation), None)
        self._use(relation)

    def _use(self, relation: Relation) -> None:
        rows: Frame = nw.from_native(relation)
        self.frame = rows.drop(ROW, strict=False)
        if ROW not in relation.columns:
            rows = with_row_numbers(rows, ROW)
        self._numbered = lambda: rows

    def _run(self, build: Callable[[], Frame]) -> pd.DataFrame:
        try:
            return super()._run(build)
        except duckdb.Error as error:
            raise unreadable(self.name, error) from error


def unreadable(name: str, error: Exception) -> InputError:
    """Pass on a library's complaint about a file, without its advice on its own options."""
    reason = str(error).strip().splitlines()[0] if str(error).strip() else type(error).__name__
    reason = re.sub(r'^[\w ]+ Error: | in file ".*?"', "", reason)
    return InputError(f"{name} cannot be read: {reason}")
