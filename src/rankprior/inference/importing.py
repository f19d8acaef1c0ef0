"""Import PyMC wherever it is installed. Every fit does so through here first."""

import atexit
import importlib
import os
import shutil
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

_IMPORTING = threading.Lock()


def import_pymc() -> None:
    """Import PyMC, which fails if PyTensor cannot make its folder in a read-only home."""
    with _IMPORTING:
        flags = os.environ.get("PYTENSOR_FLAGS")
        if "pytensor" not in sys.modules and not _has_compile_folder(flags or ""):
            private = tempfile.mkdtemp(prefix="rankprior-")
            atexit.register(shutil.rmtree, private, ignore_errors=True)
            os.environ["PYTENSOR_FLAGS"] = f'base_compiledir="{private}",{flags or ""}'
        try:
            importlib.import_module("pymc")
        finally:
            if flags is None:
                os.environ.pop("PYTENSOR_FLAGS", None)
            else:
                os.environ["PYTENSOR_FLAGS"] = flags


def _has_compile_folder(settings: str) -> bool:
    for path in os.environ.get("PYTENSORRC", "~/.pytensorrc").split(os.pathsep):
        with suppress(OSError, RuntimeError):
            settings += Path(path).expanduser().read_text()
    if "compiledir" in settings or os.name == "nt":
        return True
    with suppress(OSError, RuntimeError):
        (folder := Path.home() / ".pytensor").mkdir(exist_ok=True)
        return os.access(folder, os.W_OK)
    return False
