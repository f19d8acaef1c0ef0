"""File formats, by extension."""

import shutil
from pathlib import Path
from zipfile import ZipFile

from rankprior.errors import InputError, listing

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


def unzipped(path: Path, name: str, scratch: Path) -> Path:
    """Return the one table in a zip archive, or any other path as it is."""
    if extension(path) != ".zip":
        return path
    with ZipFile(path) as archive:
        files = [
            entry
            for entry in archive.infolist()
            if not entry.is_dir()
            and not any(part[0] in "._" for part in Path(entry.filename).parts)
        ]
        tables = [
            entry for entry in files if extension(Path(entry.filename)) in EXTENSIONS
        ] or files
        if len(tables) != 1:
            names = listing(entry.filename for entry in tables) or "nothing"
            raise InputError(f"{name} holds {names}, not one table. Unpack the one to read.")
        if tables[0].flag_bits & 1:
            raise InputError(f"{name} needs a password. Unpack it first.")
        if tables[0].file_size > shutil.disk_usage(scratch).free:
            raise InputError(f"{name} would not fit in the temporary folder once unpacked.")
        return Path(archive.extract(tables[0], scratch / "unpacked"))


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
