"""Figures for rater panels."""

from itertools import cycle
from typing import Any, Literal

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from rankprior.errors import require_choice
from rankprior.present.plots.style import BLUE, GREY, ORANGE, SERIES, axes, dots, legend, literal
from rankprior.raters.result import RaterFit
from rankprior.raters.saturation import FEWEST_WORKERS, MIXED

MOST_NAMED, MOST_INTERVALS = 8, 300


def by_position(
    fit: RaterFit, statistic: Literal["mean", "variance"] = "mean", ax: Axes | None = None
) -> Axes:
    """Plot the mean or variance along each order, shading the saturation region at the top.

    Parameters
    ----------
    fit
        The result of `rp.fit_raters` on a panel with positions.
    statistic
        What to show of the ratings at each position.
    ax
        Where to draw. By default, on new axes.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.
    """
    require_choice("statistic", statistic, ("mean", "variance"))
    table, regions = fit.by_position(), fit.saturation_region()
    table = table[table["n"] >= min(FEWEST_WORKERS, table["n"].max())]
    regions = regions[(regions["end"] == "top") & (regions["order"] != MIXED)]
    ax = axes(
        ax,
        "Position in the sequence",
        "Mean rating" if statistic == "mean" else "Variance across workers",
    )
    largest = table.groupby("order")["n"].sum().nlargest(len(SERIES)).index.sort_values()
    for order, colour in zip(largest, SERIES, strict=False):
        line = table[table["order"] == order]
        ax.plot(
            line["position"],
            line[statistic],
            marker="o" * (len(line) < 60),
            ms=4,
            color=colour,
            label=literal(order),
        )
        for first, last in regions.loc[regions["order"] == order, ["first", "last"]].to_numpy():
            ax.axvspan(first - 0.5, last + 0.5, color=colour, alpha=0.12, lw=0)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    legend(ax)
    return ax


def divergence(fit: RaterFit, ax: Axes | None = None) -> Axes:
    """Plot each task's KL divergence between the first order and the others.

    Parameters
    ----------
    fit
        The result of `rp.fit_raters` on a panel with two or more orders.
    ax
        Where to draw. By default, on new axes.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.
    """
    table = fit.divergence()
    first = table["order"].iloc[0]
    ax = axes(ax, f"Task's position in {literal(first)}", "KL divergence, nats")
    for (other, line), colour in zip(
        table[table["order"] == first].groupby("against"), cycle(SERIES)
    ):
        ax.plot(
            line["position"],
            line["kl"],
            marker="o",
            ms=4,
            color=colour,
            label=f"against {literal(other)}",
        )
    ax.set_ylim(bottom=0)
    legend(ax)
    return ax


def workers(fit: RaterFit, ax: Axes | None = None) -> Axes:
    """Plot each worker's bias against reliability, marking those who are flagged.

    Parameters
    ----------
    fit
        The result of `rp.fit_raters`.
    ax
        Where to draw. By default, on new axes.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.
    """
    table, ax = fit.workers, axes(ax, "Bias", "Reliability")
    flagged = table["flag"] != ""
    ax.axvline(0, color=GREY, lw=0.8)
    ax.scatter(
        table["bias"][~flagged],
        table["reliability"][~flagged],
        color=BLUE,
        label="Workers",
        **dots(len(table)),
    )
    marked = table[flagged].sort_values("bias")
    if len(marked):
        style: dict[str, Any] = dots(len(marked)) | {"marker": "x", "linewidths": 1.2}
        ax.scatter(marked["bias"], marked["reliability"], color=ORANGE, label="Flagged", **style)
    # Flagged workers crowd together near zero, so their names go at different heights.
    for at, row in enumerate(marked.to_dict("records") if len(marked) <= MOST_NAMED else ()):
        ax.annotate(
            literal(row["worker"], 12),
            (row["bias"], row["reliability"]),
            (0, 8 + 10 * (at % 3)),
            textcoords="offset points",
            fontsize=8,
            ha="center",
            arrowprops={"arrowstyle": "-", "color": GREY, "lw": 0.5},
        )
    ax.set_ylim(0, 1.1 * table["reliability"].max())
    legend(ax)
    return ax


def task_scores(fit: RaterFit, ax: Axes | None = None) -> Axes:
    """Plot task scores in order, with their intervals, beside the plain means.

    Above 300 tasks, the intervals of neighbours are averaged into a band.

    Parameters
    ----------
    fit
        The result of `rp.fit_raters`.
    ax
        Where to draw. By default, on new axes.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.
    """
    table = fit.tasks.sort_values("score", ignore_index=True)
    ax = axes(ax, "Tasks, from lowest score to highest", "Rating")
    at, style = table.index + 1, dots(len(table))
    label = f"Score, with {fit.interval:.0%} interval"
    ax.scatter(at, table["raw_mean"], color=ORANGE, label="Plain mean", **style)
    if len(table) <= MOST_INTERVALS:
        ax.vlines(at, table["lower"], table["upper"], color=BLUE, alpha=0.3)
        ax.scatter(at, table["score"], color=BLUE, label=label, **style)
    else:
        runs = table[["score", "lower", "upper"]].assign(at=at)
        band = runs.groupby(table.index * MOST_INTERVALS // len(table)).mean()
        ax.fill_between(band["at"], band["lower"], band["upper"], color=BLUE, alpha=0.25, lw=0)
        ax.plot(band["at"], band["score"], color=BLUE, label=label)
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True))
    legend(ax)
    return ax
