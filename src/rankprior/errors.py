"""The errors that users can mend.

A message names an option as Python does, in backticks: `scale=`, or `duplicates="sum"`. It puts a
user's text in quotes, as `repr` and `listing` do. The command line rewrites the first kind as
flags, and leaves the second alone.
"""

import json
import math
from collections.abc import Iterable, Mapping
from typing import Any

type Answer = tuple[str, Mapping[str, Any]]
"""What a reading says of the table, and the options that select it."""


class RankpriorError(Exception):
    """A failure whose message names the cause and says how to mend it."""


class InputError(RankpriorError, ValueError):
    """The data or an option cannot be used as given.

    Attributes
    ----------
    choices
        If the table can be read in several ways, the further options that select each.
    """

    choices: tuple[Mapping[str, Any], ...] = ()


def listing(names: Iterable[object], most: int = 20) -> str:
    """Quote names for a message, cutting a long list short."""
    quoted = [repr(str(name)) for name in names]
    rest = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def reject_unknown(given: Mapping[str, object], known: Iterable[str], kind: str) -> None:
    """Refuse misspelt names, which would otherwise be ignored."""
    known = sorted(known)
    if unknown := [name for name in given if name not in known]:
        raise InputError(f"Unknown {kind} {listing(unknown)}. Choose from {listing(known, 50)}.")


def require_choice(option: str, value: object, choices: Iterable[str]) -> None:
    """Refuse a value that is not among an option's choices."""
    reject_unknown({str(value): None}, choices, option)


def interval_tails(interval: float) -> tuple[float, float]:
    """Return the probabilities at the ends of an equal-tailed interval."""
    if not 0 < interval < 1:
        raise InputError(f"`interval=` must lie between 0 and 1, such as 0.9; got {interval}.")
    return (1 - interval) / 2, (1 + interval) / 2


def require_at_least(least: float, /, **options: float) -> None:
    """Refuse a number that is too small, or is no finite number, by its option's name."""
    for name, value in options.items():
        if not least <= value < math.inf:
            raise InputError(f"`{name}=` must be {least:g} or more; got {value}.")


def keywords(options: Iterable[str]) -> str:
    """Name options for a message."""
    return ", ".join(f"`{name}=`" for name in options)


def question(problem: object, answers: Iterable[Answer], given: Mapping[str, Any]) -> InputError:
    """Build the error. Options that are already `given` are left out of each answer."""
    lines, choices = [str(problem)], []
    for meaning, options in answers:
        further = {name: value for name, value in options.items() if name not in given}
        if further and further not in choices:
            choices.append(further)
            lines += [f"  If {meaning}, add", f"    {_as_arguments(further)}"]
    error = InputError("\n".join(lines))
    error.choices = tuple(choices)
    return error


def _as_arguments(options: Mapping[str, Any]) -> str:
    """Write options to be pasted into a call. JSON spells text and lists as Python can read."""
    return ", ".join(
        f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in options.items()
    )
