"""What the figures share. Nothing here touches Matplotlib's global settings."""

import re
from typing import Any

from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter, LogLocator, NullFormatter

BLUE, ORANGE, GREY = "#0072b2", "#d55e00", "#8a8f98"
SERIES = (BLUE, ORANGE, "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
SIZE = (6.4, 3.8)


def axes(ax: Axes | None, xlabel: str, ylabel: str) -> Axes:
    """Label the given axes, or new ones."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=SIZE, layout="constrained")[1]
    ax.set(xlabel=xlabel, ylabel=ylabel)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def literal(text: object, most: int = 28) -> str:
    """Keep a user's text short, and from being read as mathematics."""
    plain = " ".join(re.sub(r"[\x00-\x1f]", " ", str(text)).split())
    return (plain if len(plain) <= most else plain[: most - 1] + "…").replace("$", r"\$")


def dots(count: int) -> dict[str, Any]:
    """Return scatter settings that stay readable from 20 points to 100,000."""
    crowding = max(count / 200, 1)
    return {
        "s": max(24 / crowding**0.5, 2),
        "alpha": max(0.85 / crowding**0.3, 0.15),
        "linewidths": 0,
        "rasterized": count > 2000,
    }


def legend(ax: Axes) -> None:
    """Put the legend above the data, where it hides none."""
    shown = ax.legend(
        loc="lower left", bbox_to_anchor=(0, 1), ncols=2, frameon=False, borderaxespad=0.2
    )
    for handle in filter(None, shown.legend_handles):
        handle.set_alpha(max(handle.get_alpha() or 1, 0.25) if hasattr(handle, "get_width") else 1)
        if hasattr(handle, "set_sizes"):
            handle.set_sizes([24])


def plain_log(ax: Axes) -> None:
    """Make the horizontal axis logarithmic, labelled 1, 10, 1k rather than in powers."""
    if ax.dataLim.x1 <= 0:  # nothing was drawn
        return
    ax.set_xscale("log")
    ax.xaxis.set_major_formatter(EngFormatter(sep=""))
    low, high = ax.get_xlim()
    if high < 200 * low:
        ax.xaxis.set_minor_locator(LogLocator(subs=(2, 5) if high > 5 * low else "auto"))
    ax.xaxis.set_minor_formatter(EngFormatter(sep="") if high < 200 * low else NullFormatter())
