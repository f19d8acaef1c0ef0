"""JSON Lines, and JSON arrays of objects."""

import shutil
from pathlib import Path

import duckdb

from rankprior.errors import InputError
from rankprior.io.engine import FileTable, exact_path, literal, quoted, tidy_text
from rankprior.io.options import FileOptions
from rankprior.io.table import Table
from rankprior.io.text import open_file, text_encoding

# A key and a number that the parser would respell, as it makes 1.1 of the id 1.10.
NUMBER = r'([{,]\s*"[^"\\]*"\s*:\s*)(-?(?:\d+[.eE][-+.eE\d]+|\d{19,}))'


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
