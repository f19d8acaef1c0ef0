"""Write result tables."""

import logging
import re
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rankprior.errors import InputError, require_choice
from rankprior.io.atomic import PathLike, replacing
from rankprior.io.engine import Relation, connect, literal, quoted
from rankprior.io.formats import extension
from rankprior.io.ids import FORMULA
from rankprior.io.table import is_long
from rankprior.progress import reporting

log = logging.getLogger(__name__)

COPY_OPTIONS = {
    ".csv": "FORMAT csv",
    ".tsv": "FORMAT csv, DELIMITER '\t'",
    ".parquet": "FORMAT parquet",
    ".jsonl": "FORMAT json",
    ".ndjson": "FORMAT json",
    ".json": "FORMAT json, ARRAY true",
}
BATCH = 50_000
ID_COLUMNS = ("item", "task", "worker")
XLSX_ROWS = 1_048_575


def check_format(path: PathLike) -> None:
    """Refuse an output whose extension names no format."""
    require_choice("output format", extension(Path(path)) or ".csv", [*COPY_OPTIONS, ".xlsx"])


def write_table(table: pd.DataFrame, path: PathLike) -> None:
    """Write a table atomically, in the format that the extension names."""
    check_format(path)
    with reporting(f"Writing {path}"), replacing(path) as draft:
        if extension(Path(path)) == ".xlsx":
            _write_workbook(table, draft)
        else:
            _copy(table, draft, extension(Path(path)) or ".csv")


def print_csv(table: pd.DataFrame) -> None:
    """Write a table to standard output as UTF-8 CSV."""
    with TemporaryDirectory(prefix="rankprior-") as folder:
        path = Path(folder) / "table.csv"
        _copy(table, path, ".csv")
        with path.open("rb") as file:
            shutil.copyfileobj(file, sys.stdout.buffer)
    sys.stdout.buffer.flush()


def _copy(table: pd.DataFrame, path: Path, suffix: str) -> None:
    with connect(path.parent) as connection:
        arrow = pa.Table.from_pandas(table, preserve_index=False)
        if suffix in (".csv", ".tsv"):
            texts = [field.name for field in arrow.schema if _is_text(field.type)]
            _note_changed_ids(arrow, [name for name in texts if name in ID_COLUMNS])
            rows = _defuse_formulas(connection.from_arrow(_spelt_batches(arrow)), texts)
        else:
            rows = connection.from_arrow(
                pa.Table.from_batches(arrow.to_batches(BATCH), arrow.schema)
            )
        rows.create_view("result")
        try:
            connection.execute(f"COPY result TO {literal(path)} ({COPY_OPTIONS[suffix]})")
        except duckdb.IOException as error:
            raise OSError(str(error).rpartition(": ")[2]) from error


def _is_text(kind: pa.DataType) -> bool:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def _spelt_batches(table: pa.Table) -> pa.RecordBatchReader:
    def spelt(batch: pa.RecordBatch) -> pa.RecordBatch:
        return pa.record_batch(list(map(_spell_runs, batch.columns)), names=batch.column_names)

    schema = spelt(pa.RecordBatch.from_pylist([], table.schema)).schema
    return pa.RecordBatchReader.from_batches(schema, map(spelt, table.to_batches(BATCH)))


def _spell_runs(column: pa.Array) -> pa.Array:
    """Spell a run of equal numbers once. A ranking has long runs, and spelling is the slow part."""
    if column.type != pa.float64():
        return column
    runs = pc.run_end_encode(column)
    lengths = np.diff(runs.run_ends, prepend=0)
    which = np.repeat(np.arange(len(lengths), dtype=np.int32), lengths)
    return pa.DictionaryArray.from_arrays(which, runs.values.cast(pa.string()))


def _note_changed_ids(table: pa.Table, names: list[str]) -> None:
    changed = 0
    for name in names:
        ids = table[name].cast(pa.large_string())
        # The first character rules out nearly every id, far faster than the pattern does.
        first = pc.binary_slice(ids.cast(pa.large_binary()), 0, 1)
        likely = ids.filter(pc.is_in(first, pa.array(list("=-+@ \t\n\r"), pa.large_binary())))
        changed += pc.sum(pc.match_substring_regex(likely, "(?s)" + FORMULA)).as_py() or 0
    if changed:
        log.warning(
            "Ids that gained a leading apostrophe, so that no spreadsheet runs them: %s. "
            "For a join, write .parquet, .jsonl or .xlsx, which keep them exactly.",
            f"{changed:,}",
        )


def _defuse_formulas(rows: Relation, texts: list[str]) -> Relation:
    """Put an apostrophe before text that a spreadsheet would take for a formula."""
    cells = []
    for name in rows.columns:
        cell = quoted(name)
        if name in texts:
            cell = (
                f"if(regexp_matches({cell}, {literal('(?s)' + FORMULA)}), '''' || {cell}, {cell})"
            )
        cells.append(f"{cell} AS {quoted(re.sub(f'(?={FORMULA})', "'", name))}")
    return rows.project(", ".join(cells))


def _write_workbook(table: pd.DataFrame, path: Path) -> None:
    from xlsxwriter.exceptions import FileCreateError

    if len(table) > XLSX_ROWS:
        raise InputError(
            f"A sheet holds {XLSX_ROWS:,} rows and the result has {len(table):,}. "
            "Write CSV or Parquet."
        )
    # A sheet has no time zones, and keeps 15 digits of a number.
    as_text = [
        *table.select_dtypes("datetimetz"),
        *(
            name
            for name, column in table.select_dtypes("integer").items()
            if is_long(column, 1e15).any()
        ),
    ]
    text_stays_text = {"options": {"strings_to_formulas": False, "strings_to_urls": False}}
    try:
        table.astype(dict.fromkeys(as_text, "str")).to_excel(
            path, index=False, engine="xlsxwriter", engine_kwargs=text_stays_text
        )
    except FileCreateError as error:
        raise OSError(str(error)) from error
