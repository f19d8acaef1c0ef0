"""Bytes to text."""

import codecs
import gzip
from pathlib import Path
from typing import IO, Any

import chardet

from rankprior.errors import InputError

BLOCK_BYTES = 1 << 20
USUAL_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]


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
            f"{name} is not text in UTF-8, UTF-16 or Windows-1252. Set --encoding or --format."
        )
    return found["encoding"]
