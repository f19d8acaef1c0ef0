"""File formats, by extension."""

from pathlib import Path

EXTENSIONS = {
    ".csv": "csv",
    ".tsv": "csv",
    ".parquet": "parquet",
    ".pq": "parquet",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "jsonl",
    ".xlsx": "xlsx",
    ".xlsm": "xlsx",
    ".xls": "xlsx",
    ".ods": "xlsx",
}
OPENING_BYTES = {b"PAR1": "parquet", b"PK\x03\x04": "xlsx", b'{"': "jsonl", b"[{": "jsonl"}


def extension(path: Path) -> str:
    """Return the extension in lower case, looking past `.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def format_of(path: Path) -> str:
    """Name a file's format by its extension or, as on standard input, by how it opens."""
    with path.open("rb") as file:
        opening = file.read(4)
    by_content = (kind for mark, kind in OPENING_BYTES.items() if opening.startswith(mark))
    return EXTENSIONS.get(extension(path)) or next(by_content, "csv")
