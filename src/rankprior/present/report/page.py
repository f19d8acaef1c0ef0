"""The parts of a report, and their HTML."""

import base64
import io
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

import jinja2
import pandas as pd
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rankprior.io.printing import formatted

RANGE = {"lower": "From", "upper": "To"}
FIGURE_INCHES, FIGURE_DPI = (4.6, 3.4), 200


@dataclass(frozen=True)
class Picture:
    """A figure as an SVG image, in which no script can run, and its caption."""

    caption: str
    svg: str

    @classmethod
    def of(cls, caption: str, draw: Callable[..., Axes], *arguments: Any) -> "Picture":
        figure, image = Figure(FIGURE_INCHES, layout="constrained"), io.BytesIO()
        draw(*arguments, ax=figure.subplots())
        # Text is left to the browser, whose fonts cover more scripts than Matplotlib's.
        with warnings.catch_warnings(), rc_context({"svg.fonttype": "none", "svg.hashsalt": "0"}):
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not")
            blank = dict.fromkeys(["Creator", "Date", "Format", "Type"])
            figure.savefig(image, format="svg", dpi=FIGURE_DPI, metadata=blank)
        return cls(caption, base64.b64encode(image.getvalue()).decode())


@dataclass(frozen=True)
class Grid:
    """A table as text."""

    headings: list[str]
    numeric: list[bool]
    rows: list[tuple[str, ...]]

    @classmethod
    def of(cls, table: pd.DataFrame, headings: Mapping[str, str]) -> "Grid":
        """Show the columns that have headings, in that order."""
        names = [name for name in headings if name in table]
        numeric = [pd.api.types.is_numeric_dtype(table[name]) for name in names]
        rows = list(zip(*(formatted(table[name], grouped=True) for name in names), strict=True))
        return cls([headings[name] for name in names], numeric, rows)


@dataclass(frozen=True)
class Section:
    heading: str
    paragraphs: Sequence[str] = ()
    pictures: Sequence[Picture] = ()
    grid: Grid | None = None
    bullets: Sequence[tuple[str, str]] = ()


@dataclass(frozen=True)
class Page:
    title: str
    findings: Sequence[str]
    sections: Sequence[Section]

    def html(self, source: str, reword: Callable[[str], str]) -> str:
        text = files(__package__).joinpath("page.html").read_text(encoding="utf-8")
        template = jinja2.Environment(
            autoescape=True, trim_blocks=True, lstrip_blocks=True
        ).from_string(text)
        return template.render(page=self, source=source, reword=reword)
