"""Find the header among the rows that people put above a table."""

from collections import Counter
from collections.abc import Callable, Sequence

type IsHeader = Callable[[list[str]], bool]

ROWS_SEARCHED = 200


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
