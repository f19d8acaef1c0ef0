"""Bytes to text."""

import gzip
from pathlib import Path
from typing import IO, Any

import charset_normalizer

from rankprior.tables.errors import InputError

BLOCK_BYTES = 1 << 20
USUAL_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def is_gzipped(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"\x1f\x8b"


def open_file(path: Path, mode: str, encoding: str | None = None) -> IO[Any]:
    """Open a plain or gzipped file."""
    opener: Any = gzip.open if is_gzipped(path) else open
    return opener(path, mode, encoding=encoding)


def find_encoding(path: Path, name: str) -> str:
    """Name a file's encoding, judged on the first block that is not plain ASCII."""
    with open_file(path, "rb") as file:
        while (block := file.read(BLOCK_BYTES)) and b"\0" not in block[:4]:
            block += file.readline()  # so that no character is cut in two
            if not block.isascii():
                break
    match = charset_normalizer.from_bytes(block, cp_isolation=USUAL_ENCODINGS, threshold=1).best()
    if match is None:
        raise InputError(
            f"{name} is not text in UTF-8, UTF-16 or Windows-1252. Set --encoding or --format."
        )
    return match.encoding
