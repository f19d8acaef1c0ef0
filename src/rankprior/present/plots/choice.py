"""Figures for choices."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from rankprior.choice.design import BINS
from rankprior.choice.options import Display
from rankprior.errors import InputError
from rankprior.present.plots.style import BLUE, GREY, axes, dots

SHARES = ("0-25%", "25-50%", "50-75%", "75-100%")


def contention(
    table: pd.DataFrame, category: int = 4, display: Display = "complete", ax: Axes | None = None
) -> Axes:
    """Plot reliability on the paper's grid. In a block of shares, counts rise tenfold per cell.

    Parameters
    ----------
    table
        The result of `rp.study.contention`.
    category
        The kind of pair, as `rp.study.categories` numbers them.
    display
        How the pairs were shown.
    ax
        Where to draw. By default, on new axes.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.
    """
    cells = table[(table["category"] == category) & (table["display"] == display)]
    if cells.empty:
        raise InputError(f"No pairs of category {category} were shown in the display {display!r}.")
    grid = np.full((BINS**2, BINS**2), np.nan)
    y, x = (BINS * cells[f"share_bin_{side}"] + cells[f"count_bin_{side}"] for side in "ab")
    grid[y, x] = 100 * cells["reliability"]
    ax = axes(ax, "The other option: share, then count", "The higher option: share, then count")
    image = ax.imshow(grid, origin="lower", cmap="viridis", vmin=0, vmax=100, aspect="auto")
    for axis, rule in ((ax.xaxis, ax.axvline), (ax.yaxis, ax.axhline)):
        axis.set_ticks(BINS * np.arange(BINS) + 1.5, SHARES)
        for edge in range(1, BINS):
            rule(BINS * edge - 0.5, color=GREY, lw=0.8)
    ax.figure.colorbar(image, ax=ax, label="Inter-rater reliability, %")
    return ax


def choice_fit(predicted: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Plot the observed share that picks A against the predicted one.

    Parameters
    ----------
    predicted
        The result of `rp.choose` or `ChoiceFit.predict` on a table with `n_chose_a` and `n_people`.
    ax
        Where to draw. By default, on new axes.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.
    """
    if not {"p_a", "n_chose_a", "n_people"} <= set(predicted):
        raise InputError("Expected the result of predict on a table with n_chose_a and n_people.")
    ax = axes(ax, "Predicted share that picks A", "Observed share")
    ax.axline((0, 0), (1, 1), color=GREY, lw=0.8)
    ax.scatter(
        predicted["p_a"],
        predicted["n_chose_a"] / predicted["n_people"],
        color=BLUE,
        **dots(len(predicted)),
    )
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    return ax
