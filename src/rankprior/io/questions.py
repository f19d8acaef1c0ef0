"""Stop and ask, with the options that give each answer."""

import shlex
from collections.abc import Iterable, Mapping
from typing import Any

from rankprior.errors import InputError, flag

type Answer = tuple[str, Mapping[str, Any]]
"""What a reading says of the table, and the options that select it."""


def question(problem: object, answers: Iterable[Answer], given: Mapping[str, Any]) -> InputError:
    """Build the error. Options that are already `given` are left out of each answer."""
    lines, choices = [str(problem)], []
    for meaning, options in answers:
        further = {name: value for name, value in options.items() if name not in given}
        if further and further not in choices:
            choices.append(further)
            lines += [f"  If {meaning}, add", f"    {spelt(further)}"]
    error = InputError("\n".join(lines))
    error.choices = tuple(choices)
    return error


def spelt(options: Mapping[str, Any]) -> str:
    """Write options as a shell takes them."""
    texts = (",".join(own) if isinstance(own, list) else str(own) for own in options.values())
    return " ".join(
        f"{flag(name)} {shlex.quote(text)}" for name, text in zip(options, texts, strict=True)
    )
