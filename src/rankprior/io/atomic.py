"""Replace a file whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from rankprior.errors import InputError, RankpriorError
from rankprior.io.formats import files_of

type PathLike = str | os.PathLike[str]


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a path to write; it takes the place of `path` only once it is complete and on disk."""
    target = Path(path).expanduser().resolve()
    check_target(path)
    try:
        with TemporaryDirectory(prefix=".rankprior-", dir=target.parent) as folder:
            draft = Path(folder) / target.name
            yield draft
            with draft.open("r+b") as file:
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
    except OSError as error:
        raise RankpriorError(
            f"{path} was not written, and any earlier file is unchanged: {error.strerror or error}"
        ) from error


def check_target(path: PathLike, inputs: tuple[object, ...] = ()) -> None:
    """Refuse, before any long work, an output that cannot be written or would replace an input."""
    target = Path(path).expanduser()
    if target.exists() and not target.is_file():
        raise InputError(f"{path} is not a regular file. Choose another output.")
    if not target.resolve().parent.is_dir():
        raise InputError(f"The folder {target.parent} does not exist. Create it first.")
    for source in (file for given in inputs if given for file in files_of(given)):
        if target.exists() and source.exists() and target.samefile(source):
            raise InputError(f"{path} is also an input and would be lost. Choose another output.")


def check_folder(folder: Path, names: list[str], source: object) -> None:
    """Refuse, before any long work, a folder in which these files cannot or must not be written."""
    if not next(path for path in (folder, *folder.absolute().parents) if path.exists()).is_dir():
        raise InputError(f"{folder} cannot be a folder, as a file is in the way.")
    for name in names if folder.exists() else ():
        check_target(folder / name, (source,))


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise RankpriorError(f"{folder} cannot be created: {error.strerror}.") from error
