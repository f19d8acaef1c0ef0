"""Column names: find the header among the rows above a table, and columns by their usual names."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Sequence

from rankprior.errors import InputError, listing

type IsHeader = Callable[[list[str]], bool]

ROWS_SEARCHED = 200


def plain(name: str) -> str:
    """Reduce a name to letters and digits, so that `Item ID`, `itemId` and `item_id` agree."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).casefold())


def vocabulary(words: str) -> frozenset[str]:
    return frozenset(words.split())


def candidates(columns: Sequence[str], *tiers: Collection[str]) -> list[str]:
    """Return the columns that match the first tier of usual names that any column matches."""
    matches = ([column for column in columns if plain(column) in tier] for tier in tiers)
    return next(filter(None, matches), [])


def named(columns: Sequence[str], wanted: object) -> list[str]:
    """Return the columns that an option means: the exact name, or else its loose spellings."""
    return [str(wanted)] if str(wanted) in columns else candidates(columns, {plain(str(wanted))})


def lookup(columns: Sequence[str], wanted: object | None, *tiers: Collection[str]) -> list[str]:
    """Return the columns that the user named or, failing that, those with a usual name."""
    return candidates(columns, *tiers) if wanted is None else named(columns, wanted)


def only(found: Sequence[str], role: str, source: str, columns: Sequence[str]) -> str:
    """Return the one column for a role, or say which option settles it."""
    if len(found) > 1:
        raise InputError(
            f"{source}: {listing(found)} could each be the {role} column. Choose with `{role}=`."
        )
    if not found:
        raise InputError(
            f"{source} has no {role} column among {listing(columns)}. Name it with `{role}=`."
        )
    return found[0]


def chosen_column(columns: Sequence[str], wanted: object, role: str, source: str) -> str:
    """Return the column that an option names."""
    if not (found := named(columns, wanted)):
        raise InputError(
            f"{source} has no column {wanted!r} for `{role}=`. It has {listing(columns)}."
        )
    return only(found, role, source, columns)


def find_header(rows: Sequence[list[str]], is_header: IsHeader) -> int | None:
    """Return the position of the first row with the wanted columns; a `#` line is a last resort."""
    order = sorted(range(len(rows)), key=lambda at: rows[at][0].lstrip().startswith("#"))
    return next((at for at in order if is_header(column_names(rows[at]))), None)


def likely_header(rows: Sequence[list[str]]) -> int:
    """Return the position of the first row as wide as most, so that an error can list it."""
    widths = [sum(bool(cell.strip()) for cell in cells) for cells in rows]
    usual = Counter(filter(None, widths)).most_common(1)[0][0]
    return next(at for at, width in enumerate(widths) if width >= usual)


def column_names(cells: Sequence[object]) -> list[str]:
    """Make names that are not blank and differ in more than letter case, as engines require."""
    names: dict[str, str] = {}
    for position, cell in enumerate(cells, start=1):
        name = str(cell).replace("\0", "").strip() or unnamed(position)
        while name.casefold() in names:
            name += "_"
        names[name.casefold()] = name
    return list(names.values())


def unnamed(position: int) -> str:
    return f"column {position}"
