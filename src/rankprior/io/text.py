"""Text files as people really save them: CSV and its relatives, and JSON, in any usual encoding."""

import codecs
import csv
import gzip
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

import chardet
import duckdb
import pandas as pd

from rankprior.errors import InputError
from rankprior.io.engine import FileTable, Relation, exact_path, literal, quoted, tidy_text
from rankprior.io.names import (
    ROWS_SEARCHED,
    IsHeader,
    column_names,
    find_header,
    likely_header,
)
from rankprior.io.options import FileOptions, split_list
from rankprior.io.table import ROW, Frame, Table

BLOCK_BYTES = 1 << 20
USUAL_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]

# Each thread reads one buffer, so the default of 32 MB would leave most files to one core.
BUFFER_BYTES = 4_000_000
SEPARATORS = (",", ";", "\t", "|")
SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}
MOST_ROW_BYTES = 2_000_000

type Record = tuple[int, list[str]]

# A key and a number that the parser would respell, as it makes 1.1 of the id 1.10.
NUMBER = r'([{,]\s*"[^"\\]*"\s*:\s*)(-?(?:\d+[.eE][-+.eE\d]+|\d{19,}))'


def is_gzipped(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"\x1f\x8b"


def open_file(path: Path, mode: str, encoding: str | None = None) -> IO[Any]:
    """Open a plain or gzipped file."""
    opener: Any = gzip.open if is_gzipped(path) else open
    return opener(path, mode, encoding=encoding)


def text_encoding(path: Path, name: str, chosen: str | None) -> str:
    """Name the codec that reads a file. That of UTF-8 also drops a byte-order mark."""
    codec = codecs.lookup(chosen or _find_encoding(path, name)).name
    return "utf-8-sig" if codec in ("utf-8", "ascii") else codec


def _find_encoding(path: Path, name: str) -> str:
    """Judge on the first block that is not plain ASCII."""
    with open_file(path, "rb") as file:
        while (block := file.read(BLOCK_BYTES)) and b"\0" not in block[:4]:
            block += file.readline()  # so that no character is cut in two
            if not block.isascii():
                break
    found = chardet.detect(block, max_bytes=len(block) + 1, include_encodings=USUAL_ENCODINGS)
    if found["encoding"] is None:
        raise InputError(
            f"{name} is not text in UTF-8, UTF-16 or Windows-1252. Set `encoding=` or `format=`."
        )
    return found["encoding"]


class DelimitedTable(FileTable):
    """A text table, with every cell read as text so that ids stay as written.

    DuckDB reads a regular file in place. One that it refuses is rewritten line by line, which
    either mends it or finds the line to blame.
    """

    def __init__(
        self,
        name: str,
        path: Path,
        is_header: IsHeader,
        options: FileOptions,
        connection: duckdb.DuckDBPyConnection,
        scratch: Path,
    ) -> None:
        self.name = name
        self._path, self._connection, self._copy = path, connection, scratch / "regular.csv"
        self._encoding = text_encoding(path, name, options.get("encoding"))
        self._is_header = is_header
        with _long_fields():
            self._separator, self._header_row, self._names = self._find_layout(is_header, options)
        self._in_place = (
            self._encoding == "utf-8-sig"
            and self._header_row <= 1
            and len(self._separator) == 1
            and self._separator != " "
        )
        if self._in_place:
            relation = self._scan(path, self._separator, self._names, self._header_row)
        else:
            relation = self._rewrite()
        super().__init__(name, relation)
        self.text_only, self.comma_separated = True, self._separator == ","
        if self._in_place:
            # Blank lines and line breaks in cells put DuckDB's count of rows off the file's.
            self._numbered = self._number_lines

    def _find_layout(self, is_header: IsHeader, options: FileOptions) -> tuple[str, int, list[str]]:
        head = list(islice(self._lines(), ROWS_SEARCHED))
        if not any(line.strip() for _, line in head):
            raise InputError(f"{self.name} is empty.")
        chosen = options.get("separator")
        rows = [line for _, line in head if line[:1] != "#"]
        used = [mark for mark in SEPARATORS if any(mark in line for line in rows)]
        separators = (
            [SEPARATOR_NAMES.get(chosen, chosen)]
            if chosen
            else used or [" " if "names" in options and rows else ","]
        )
        splits = {mark: [_split_line(line, mark) for _, line in head] for mark in separators}
        widest = sorted(splits, key=lambda mark: -sum(len(row) > 1 for row in splits[mark]))
        if "names" in options:
            comments = next(
                at for at, (_, line) in enumerate(chain(head, [(0, "")])) if line[:1] != "#"
            )
            return widest[0], comments, column_names(split_list(options["names"]))
        found = ((mark, find_header(splits[mark], is_header)) for mark in widest)
        separator, at = next(((mark, at) for mark, at in found if at is not None), (None, None))
        if separator is None or at is None:
            separator, at = widest[0], likely_header(splits[widest[0]])
        return separator, at + 1, column_names(splits[separator][at])

    def _lines(self) -> Iterator[tuple[int, str]]:
        try:
            with open_file(self._path, "rt", self._encoding) as file:
                yield from enumerate(file, start=1)
        except UnicodeError as error:
            raise InputError(
                f"{self.name} is not all {self._encoding} text ({error}). "
                "Save it as UTF-8, or set `encoding=`."
            ) from error

    def _scan(self, path: Path, separator: str, names: list[str], skip: int) -> Relation:
        types = ", ".join(
            f"{literal(name)}: '{'BIGINT' if name == ROW else 'VARCHAR'}'" for name in names
        )
        relation = self._connection.sql(
            f"""FROM read_csv({literal(exact_path(path))}, auto_detect = false,
            header = {bool(skip)}, delim = {literal(separator)}, quote = '"', escape = '"',
            columns = {{{types}}}, compression = '{"gzip" if is_gzipped(path) else "none"}',
            hive_partitioning = false, strict_mode = true, buffer_size = {BUFFER_BYTES},
            max_line_size = {MOST_ROW_BYTES})"""
        )
        return tidy_text(relation, keep=[ROW] if ROW in names else [])

    def _rewrite(self) -> Relation:
        with self._copy.open("w", encoding="utf-8", newline="") as file, _long_fields():
            writer = csv.writer(file, lineterminator="\n")
            records = self._records(islice(self._lines(), self._header_row, None))
            writer.writerows([*cells, row] for row, cells in self._fitted_to_header(records))
        self._in_place = False
        return self._scan(self._copy, ",", [*self._names, ROW], skip=0)

    def _fitted_to_header(self, records: Iterator[Record]) -> Iterator[Record]:
        """Some programs leave out a row's last empty fields, but one such row alone is damage."""
        width, short = len(self._names), list[Record]()
        named = max(
            at for at, name in enumerate(self._names, 1) if at == 1 or name != f"column {at}"
        )
        # Without a known header, the error about that says more than one about a short row.
        known = self._is_header(self._names)
        has_all_needed = cache(lambda fields: not known or self._is_header(self._names[:fields]))
        for row, cells in records:
            if len(cells) != width and not "".join(cells).strip().strip("`"):
                cells = [""] * width
            if len(cells) < named:
                short = [*short[:1], (row, cells)]
            if "".join(cells[width:]).strip() or (
                len(cells) < named and not has_all_needed(len(cells))
            ):
                raise self._misfit(row, cells)
            yield row, cells if len(cells) == width else (cells + [""] * width)[:width]
        if len(short) == 1:
            raise self._misfit(*short[0])

    def _misfit(self, row: int, cells: list[str]) -> InputError:
        return InputError(
            f"{self.name}, row {row}: {len(cells)} fields where the header has {len(self._names)}, "
            f"in {self._separator.join(cells)[:80]!r}. Complete or remove the row, and put "
            f"quotes around text that holds {self._separator!r}."
        )

    def _records(self, lines: Iterator[tuple[int, str]]) -> Iterator[Record]:
        for row, line in lines:
            if len(line) > MOST_ROW_BYTES // 4 and len(line.encode()) > MOST_ROW_BYTES:
                raise InputError(
                    f"{self.name}, row {row} is longer than the limit of {MOST_ROW_BYTES:,} bytes."
                )
            try:
                yield row, _split_line(line, self._separator, (text for _, text in lines))
            except csv.Error as error:
                raise InputError(
                    f"{self.name}, row {row}: a quote is opened and not closed, in "
                    f"{line.strip()[:80]!r}. Close it, and double any quote inside the text."
                ) from error

    def _number_lines(self) -> Frame:
        self._use(self._rewrite())
        assert self._numbered is not None
        return self._numbered()

    def _run(self, build: Callable[[], Frame]) -> pd.DataFrame:
        if self._in_place:
            with suppress(InputError):
                return super()._run(build)
            self._use(self._rewrite())
        return super()._run(build)


@contextmanager
def _long_fields() -> Iterator[None]:
    """Lift the csv module's own limit, which is far lower and is set for the whole process."""
    before = csv.field_size_limit(max(MOST_ROW_BYTES, csv.field_size_limit()))
    try:
        yield
    finally:
        csv.field_size_limit(before)


def _split_line(line: str, separator: str, following: Iterable[str] = ()) -> list[str]:
    """Split one record, taking further lines while a quoted cell stays open."""
    if '"' in line and len(separator) == 1:
        lines = (text.rstrip(" \n") + "\n" for text in chain([line], following))
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
        try:
            return next(reader)
        except csv.Error:
            # A quote that closes mid-cell is part of the text, as in: "Weird Al" Yankovic
            if reader.line_num > 1:
                raise
    return (line.split() or [""]) if separator == " " else line.rstrip("\n").split(separator)


def read_json_lines(
    name: str,
    path: Path,
    options: FileOptions,
    connection: duckdb.DuckDBPyConnection,
    scratch: Path,
) -> Table:
    """Read every value as text, so that ids stay as written and one odd row changes no type."""
    copy = scratch / "regular.json"
    with (
        open_file(path, "rt", text_encoding(path, name, options.get("encoding"))) as source,
        copy.open("w", encoding="utf-8") as target,
    ):
        shutil.copyfileobj(source, target)
    objects = connection.sql(f"FROM read_json_objects({literal(exact_path(copy))}, format='auto')")
    keys = connection.sql(
        """SELECT key FROM (
            SELECT unnest(keys) AS key, generate_subscripts(keys, 1) AS place
            FROM (SELECT DISTINCT json_keys(json) AS keys FROM objects)
        ) GROUP BY key ORDER BY min(place), key"""
    ).fetchall()
    if not keys:
        raise InputError(f"{name} holds no JSON objects.")
    spellings: dict[str, list[str]] = {}
    for (key,) in keys:
        spellings.setdefault(key.strip().casefold(), []).append(key)
    cells = [
        f"coalesce({', '.join(map(_lookup, same))}) AS {quoted(same[0].strip() or 'unnamed')}"
        for same in spellings.values()
    ]
    spelt = objects.project(f"regexp_replace(json, {literal(NUMBER)}, '\\1\"\\2\"', 'g') AS json")
    table = FileTable(name, tidy_text(spelt.project(", ".join(cells))))
    table.text_only = table.comma_separated = True
    return table


def _lookup(key: str) -> str:
    pointer = "/" + key.replace("~", "~0").replace("/", "~1")
    return f"json_extract_string(json, {literal(pointer)})"
