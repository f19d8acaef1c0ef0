"""The options for reading that all kinds of table share."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypedDict

from rankprior.errors import reject_unknown

# The command line gives text; type checkers and `help` show the richer forms that Python can pass.
if TYPE_CHECKING:
    Names = str | Sequence[str]
    Span = str | Sequence[float]
    Anything = Any
    LevelNames = Names | Mapping[float, str]
else:
    Names = Annotated[str, str | Sequence[str]]
    Span = Annotated[str, str | Sequence[float]]
    Anything = Annotated[str, Any]
    LevelNames = Annotated[str, str | Sequence[str] | Mapping[float, str]]


class FileOptions(TypedDict, total=False):
    """How to read a file. Each is worked out from the file unless set.

    Parameters
    ----------
    format
        The file's format, where its extension does not say.
    separator
        The text between fields, such as ';', 'tab', 'space' or '::'.
    names
        Column names, separated by commas, for a file without a header.
    encoding
        The text encoding, where it is not UTF-8, UTF-16 or Windows-1252.
    decimal
        The decimal mark, a point or a comma, where numbers such as 1.234 leave it open.
    sheet
        The sheet of a workbook.
    """

    format: Literal["csv", "parquet", "jsonl", "xlsx"]
    separator: str
    names: Names
    encoding: str
    decimal: Literal[".", ","]
    sheet: str


class RatingColumns(TypedDict, total=False):
    """Where single ratings and their times are. Each is worked out from the table unless set.

    Parameters
    ----------
    rating
        The column of single ratings.
    scale
        The rating scale, as LOW:HIGH or LOW:HIGH:STEP.
    missing
        Codes that mean no rating, separated by commas, such as 0,-1,99.
    labels
        The words of a word scale, lowest first and separated by commas.
    wide
        Columns that each hold one rater's ratings, separated by commas.
    frequency
        The column that says how many times each row's rating was given.
    time
        The column that says when each rating was given.
    time_format
        How times are written, such as %d/%m/%Y, where that is ambiguous.
    """

    rating: str
    scale: Span
    missing: Anything
    labels: Names
    wide: Names
    frequency: str
    time: str
    time_format: str


def split_list(value: str | Sequence[str]) -> list[str]:
    """Read a list given as such or as text with commas."""
    parts = value.split(",") if isinstance(value, str) else value
    return [str(part).strip() for part in parts] if value != "" else []


def given_options(options: Mapping[str, object], known: type) -> Any:
    """Refuse misspelt options, and drop those set to None or to empty text."""
    reject_unknown(options, known.__annotations__, "option")
    unset = [name for name, value in options.items() if isinstance(value, str | None) and not value]
    return {name: value for name, value in options.items() if name not in unset}
