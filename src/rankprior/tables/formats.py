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


def files_of(source: object) -> list[Path]:
    """Return the files in a folder or matching a pattern; anything else is one file.

    Names that start with a dot or an underscore are Spark's and Hadoop's own notes.
    """
    path = Path(str(source)).expanduser()
    if path.is_dir():
        found = [file for file in path.rglob("*") if extension(file) in EXTENSIONS]
        return sorted(
            file
            for file in found
            if file.is_file() and not any(part[0] in "._" for part in file.relative_to(path).parts)
        )
    if path.exists() or not set("*?[") & set(str(path)):
        return [path]
    found = list(Path(path.anchor).glob(str(path.relative_to(path.anchor))))
    return sorted(file for file in found if file.is_file() and file.name[0] not in "._")
