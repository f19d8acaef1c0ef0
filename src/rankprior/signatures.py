"""Show keyword options in `help`, from the TypedDicts that describe each of them once."""

import inspect
import re
from collections.abc import Callable
from functools import cache
from typing import Annotated, Any, get_args, get_origin, is_typeddict

# A line at the margin, then its indented description.
_ENTRY = re.compile(r"^(?P<name>\*{0,2}\w+)(?: :.*)?(?:\n+ +.*)+", re.MULTILINE)


def with_options[F: Callable[..., Any]](function: F) -> F:
    """Spell out a function's `**options: Unpack[...]` in its signature and its docstring.

    The function is not wrapped, so it is called, and refuses unknown options, as it would be.
    """
    signature = inspect.signature(function)
    *named, options = signature.parameters.values()
    (declared,) = get_args(options.annotation)
    hidden = {
        name: _python_type(annotation)
        for name, annotation in declared.__annotations__.items()
        if name not in signature.parameters
    }
    named += [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
        for name, kind in hidden.items()
    ]
    function.__signature__ = signature.replace(parameters=named)  # type: ignore[attr-defined]
    if function.__doc__:  # python -OO strips docstrings
        described = _entries(declared)
        entries = "\n".join(described[name] for name in hidden if name in described)
        function.__doc__ = _ENTRY.sub(
            lambda entry: entries if entry["name"] == f"**{options.name}" else entry[0],
            inspect.cleandoc(function.__doc__),
        )
    return function


def _python_type(annotation: Any) -> Any:
    """In `Annotated[str, T]`, the command line gives text and Python may pass a `T`."""
    accepted = get_args(annotation)[1] if get_origin(annotation) is Annotated else annotation
    return accepted if accepted is Any else accepted | None


@cache
def _entries(declared: Any) -> dict[str, str]:
    """Return the docstring entry of each option of a TypedDict, inherited ones too."""
    entries: dict[str, str] = {}
    for base in filter(is_typeddict, declared.__orig_bases__):
        entries |= _entries(base)
    text = inspect.cleandoc(declared.__doc__ or "")
    return entries | {entry["name"]: entry[0] for entry in _ENTRY.finditer(text)}
