"""The options that say how to read pairs and choices."""

from typing import Literal, TypedDict

from rankprior.tables.options import FileOptions, Span

DISPLAYS = ("complete", "proportion", "counts")
RULES = ("proportion", "difference", "laplace", "wilson")

Display = Literal["complete", "proportion", "counts"]


class PairColumns(TypedDict, total=False):
    """How the pairs were shown, and which columns hold the choices.

    Parameters
    ----------
    display
        How votes were shown, for a table without a display column.
    scale
        The scale of mean ratings, as LOW:HIGH. By default the model's, or else 1:5.
    chosen
        The column that says a or b.
    person
        The column that says who chose.
    """

    display: Display
    scale: Span
    chosen: str
    person: str


class PairOptions(PairColumns, FileOptions):
    """Every option for reading pairs."""
