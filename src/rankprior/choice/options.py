"""The options that say how to read pairs and choices."""

from typing import Literal, TypedDict

from rankprior.io.options import FileOptions, Span

DISPLAYS = ("complete", "proportion", "counts")
RULES = ("proportion", "difference", "laplace", "wilson")

Display = Literal["complete", "proportion", "counts"]


class DisplayOptions(TypedDict, total=False):
    """How the pairs were shown.

    Parameters
    ----------
    display
        How votes were shown, for a table without a display column.
    scale
        The scale of mean ratings, as LOW:HIGH. By default the model's, or else 1:5.
    """

    display: Display
    scale: Span


class ChoiceColumns(TypedDict, total=False):
    """Which columns hold the choices. Each has usual names.

    Parameters
    ----------
    chosen
        The column that says a or b.
    person
        The column that says who chose.
    """

    chosen: str
    person: str


class PairOptions(DisplayOptions, ChoiceColumns, FileOptions):
    """Every option for reading pairs."""
