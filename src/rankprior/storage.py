"""Saved fits: plain data under a format name and a version, never code."""

import importlib
import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rankprior.errors import InputError, listing
from rankprior.io.atomic import PathLike, replacing

HDF5_MARK, PARQUET_MARK = b"\x89HDF", b"PAR1"
METADATA_KEY = b"rankprior"


def write_json(path: PathLike, kind: str, version: int, content: Mapping[str, Any]) -> None:
    """Write a document atomically, one top-level field to a line."""
    document = {"format": kind, "version": version, **content}
    with replacing(path) as draft, draft.open("w", encoding="utf-8") as file:
        for at, (name, value) in enumerate(document.items()):
            file.writelines([",\n" if at else "{\n", json.dumps(name), ": ", json.dumps(value)])
        file.write("\n}\n")


def read_json(path: PathLike) -> dict[str, Any]:
    """Read a document, telling a file that was cut short from one that was never ours."""
    content = read_bytes(path)
    if content.startswith(HDF5_MARK) or is_posterior(path):
        kind = "rater fit" if content.startswith(HDF5_MARK) else "posterior"
        raise InputError(f"{path} holds a {kind}, not a prior or a choice model.")
    try:
        document = json.loads(content)
    except ValueError as error:
        if b'"rankprior.' in content[:100] or b'{\n"format": "rankprior.'.startswith(content):
            raise cut_short(path) from error
        document = None
    if not isinstance(document, dict):
        raise InputError(f"{path} is not a fit saved by rankprior.")
    return document


def locate(path_or_name: PathLike) -> Path:
    """Return the file at a path or, if there is none, that of the shipped model of this name."""
    path = Path(path_or_name).expanduser()
    if path.exists() and not path.is_dir():
        return path
    folders = importlib.import_module("rankprior_models").__path__
    shipped = {
        file.parent.name: file for each in folders for file in Path(each).glob("*/model.json")
    }
    if str(path_or_name) not in shipped:
        raise InputError(
            f"{path_or_name} is neither a file nor one of the shipped models, "
            f"{listing(sorted(shipped))}."
        )
    return shipped[str(path_or_name)]


def read_bytes(path: PathLike, size: int = -1) -> bytes:
    try:
        with locate(path).open("rb") as file:
            return file.read(size)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error


def cut_short(path: PathLike) -> InputError:
    return InputError(f"{path} is cut short or damaged. Restore it, or fit and save it again.")


@contextmanager
def decoding(path: PathLike, header: Mapping[Any, Any], kind: str, newest: int) -> Iterator[None]:
    """Check a saved fit's format and version, and blame the file for fields that do not decode."""
    found, version = header.get("format"), header.get("version")
    if found != kind:
        ours = str(found).startswith("rankprior.")
        raise InputError(
            f"{path} holds a {found}, not a {kind}."
            if ours
            else f"{path} is not a fit saved by rankprior."
        )
    try:
        if int(version) > newest:  # type: ignore[arg-type]
            raise NewerFormatError(
                f"{path} has format version {version}, newer than the {newest} that this "
                "release reads. Upgrade rankprior."
            )
        yield
    except NewerFormatError:
        raise
    except (KeyError, TypeError, ValueError, IndexError, AttributeError) as error:
        raise InputError(f"{path} is damaged: {type(error).__name__}: {error}") from error


class NewerFormatError(InputError):
    """The file comes from a later release."""


def is_posterior(path: object) -> bool:
    """Whether a source is a saved posterior, which as Parquet could pass for a table of counts."""
    if not isinstance(path, str | os.PathLike) or not Path(path).is_file():
        return False
    if read_bytes(path, len(PARQUET_MARK)) != PARQUET_MARK:
        return False
    try:
        return METADATA_KEY in (open_parquet(path).metadata.metadata or {})
    except (ValueError, OSError):
        return False


def open_parquet(path: PathLike) -> Any:
    """Open a file whose metadata may hold a prior with millions of effects."""
    import pyarrow.parquet as pq

    return pq.ParquetFile(path, thrift_string_size_limit=2**31 - 1, page_checksum_verification=True)
