"""Rewrite the options in the library's messages as flags."""

import ast
import logging
import re
import shlex
from collections.abc import Iterable
from typing import Any

# Text as `repr` quotes it. The apostrophe in "an item's rows" opens nothing.
_STRING = r"""'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*\""""
_QUOTED = rf"(?<![\w/])(?:{_STRING})(?!\w)"
_OPTION = rf"""`(?P<option>[a-z_]+=(?:{_STRING}|[^`'"\n])*)`"""
# The line of keyword arguments that `errors.question` gives for each answer.
_ANSWER = r"(?<=, add\n    )(?P<answer>.+)"


def with_flags(message: str, typed: Iterable[object] = ()) -> str:
    """Return a message with flags for its keywords, and with the user's own text as it was.

    That text is either in quotes, or a path made of what the user `typed`.
    """
    parts = {part for word in typed for part in re.split(r"^--[\w-]+=|/", str(word)) if "`" in part}
    paths = map(re.escape, sorted(parts, key=len, reverse=True))
    return re.sub("|".join([_ANSWER, *paths, _QUOTED, _OPTION]), _rewritten, message)


class FlagFormatter(logging.Formatter):
    """Formats logged notes as `with_flags` does."""

    def __init__(self, typed: Iterable[object]) -> None:
        super().__init__()
        self._typed = list(typed)

    def format(self, record: logging.LogRecord) -> str:
        return with_flags(super().format(record), self._typed)


def _rewritten(found: re.Match[str]) -> str:
    arguments = found["option"] or found["answer"]
    if arguments is None:
        return found[0]
    if arguments.endswith("="):
        return _flag(arguments[:-1])
    try:
        call: Any = ast.parse(f"_({arguments})", mode="eval").body
        return " ".join(_setting(each.arg, ast.literal_eval(each.value)) for each in call.keywords)
    except (SyntaxError, ValueError):  # a value that only Python can give
        return found[0]


def _flag(option: str) -> str:
    return "--" + option.replace("_", "-")


def _setting(option: str, value: object) -> str:
    if isinstance(value, bool):
        return _flag(option if value else f"no_{option}")
    if not isinstance(value, str | int | float | list):
        raise ValueError(value)
    text = ",".join(map(str, value)) if isinstance(value, list) else str(value)
    return f"{_flag(option)} {shlex.quote(text)}"
