"""Figures for catalogues."""

from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from rankprior.catalogue.prior import Prior
from rankprior.counts.catalogue import raw_means, totals
from rankprior.io.names import candidates, vocabulary
from rankprior.present.plots.style import (
    BLUE,
    GREY,
    ORANGE,
    SERIES,
    axes,
    dots,
    legend,
    literal,
    plain_log,
)
from rankprior.ranking.posterior import Posterior

PRIOR_DRAWS, MOST_DOTS = 40_000, 20_000


def item_labels(ranking: pd.DataFrame) -> pd.Series:
    """Return the items' titles where the table has them, and else their ids."""
    ids = ranking["item"].astype("str")
    titles = candidates(list(ranking.columns), vocabulary("title name"))
    return ranking[titles[0]].astype("str").fillna(ids) if titles else ids


def prior(posterior: Posterior[Prior], ax: Axes | None = None) -> Axes:
    """Plot the prior for an item's true mean over the raw means of the rated items.

    Parameters
    ----------
    posterior
        The result of `rp.posterior`.
    ax
        Where to draw. By default, on new axes.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.
    """
    catalogue, model, rng = posterior.catalogue, posterior.prior, np.random.default_rng(0)
    values, rated = model.scale.values, np.flatnonzero(totals(catalogue.counts) > 0)
    means = raw_means(catalogue.counts[rated], values)
    placed = model.place(catalogue)[rng.integers(len(catalogue), size=PRIOR_DRAWS)]
    draws = np.concatenate(
        [model.draw_shares(part, rng) @ values for part in np.array_split(placed, 100)]
    )
    ends = list(np.quantile(draws, [0.001, 0.999]))
    if len(means):
        trimmed = len(means) // 1000
        ends += list(np.sort(means)[[trimmed, -1 - trimmed]])
    span = (min(ends), max(ends) + 1e-9)
    ax = axes(ax, "Share of up votes" if model.scale.is_votes else "Mean rating", "Density")
    if len(means):
        bins = int(np.clip(np.sqrt(len(means)) * 2, 8, 37))
        ax.hist(means, bins, range=span, density=True, color=GREY, alpha=0.5, label="Raw means")
    density, edges = np.histogram(draws, 60, span, density=True)
    ax.plot((edges[1:] + edges[:-1]) / 2, density, color=BLUE, lw=2, label="Prior for true means")
    legend(ax)
    return ax


def shrinkage(ranking: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Plot raw means and scores by number of ratings, for up to 20,000 items of a ranking.

    Parameters
    ----------
    ranking
        The result of `rp.rank`.
    ax
        Where to draw. By default, on new axes.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.
    """
    rated = ranking[ranking["n"] > 0]
    rated = rated.sample(min(len(rated), MOST_DOTS), random_state=0)
    ax = axes(ax, "Number of ratings", "Rating")
    if len(rated) <= 200:
        ax.vlines(rated["n"], rated["raw_mean"], rated["score"], color=GREY, lw=0.7)
    ax.scatter(rated["n"], rated["raw_mean"], color=ORANGE, label="Raw mean", **dots(len(rated)))
    ax.scatter(rated["n"], rated["score"], color=BLUE, label="Score", **dots(len(rated)))
    plain_log(ax)
    legend(ax)
    return ax


def top_items(ranking: pd.DataFrame, top: int = 15, ax: Axes | None = None) -> Axes:
    """Plot the first items of a ranking, with their intervals and raw means.

    Parameters
    ----------
    ranking
        The result of `rp.rank`.
    top
        How many items.
    ax
        Where to draw. By default, on new axes.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.

    Examples
    --------
    >>> import rankprior as rp
    >>> ranking = rp.rank("examples/thermoses.csv", "reference_stars")
    >>> len(rp.plots.top_items(ranking, top=5).get_yticklabels())
    5
    """
    best, ax = ranking.head(top), axes(ax, "Score", "")
    at = np.arange(len(best))
    ax.hlines(at, best["lower"], best["upper"], color=BLUE, lw=2, alpha=0.5)
    ax.scatter(
        best.get("posterior_mean", best["score"]), at, color=BLUE, s=24, label="Score", zorder=3
    )
    ax.scatter(best["raw_mean"], at, color=ORANGE, marker="|", s=60, label="Raw mean")
    ax.set_yticks(at, [literal(label, 22) for label in item_labels(best)], fontsize=9)
    ax.set_ylim(len(best) - 0.4, -0.6)
    ax.locator_params(axis="x", nbins=4)
    legend(ax)
    return ax


def evaluation(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Plot held-out squared errors, with two standard errors of each gap to `fitted`.

    Parameters
    ----------
    table
        The result of `rp.evaluate`.
    ax
        Where to draw. By default, on new axes.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.
    """
    shown, ax = table.dropna(subset="mse"), axes(ax, "Held-out squared error", "")
    at, ours = np.arange(len(shown)), shown["method"].str.startswith("fitted").to_numpy()
    ax.barh(
        at,
        shown["mse"],
        xerr=2 * shown["mse_se"],
        color=np.where(ours, BLUE, GREY),
        error_kw={"lw": 1},
    )
    ax.set_yticks(at, [literal(name, 22) for name in shown["method"]], fontsize=9)
    ax.set_ylim(len(shown) - 0.4, -0.6)
    ax.locator_params(axis="x", nbins=5)
    return ax


def rank_history(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Plot percentile ranks as ratings arrive: a colour per item, and a line style per method.

    Parameters
    ----------
    table
        The result of `rp.simulate.rank_history`.
    ax
        Where to draw. By default, on new axes.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.
    """
    ax = axes(ax, "The item's ratings so far", "Percentile rank")
    for (item, rows), colour in zip(
        table[table["n"] > 0].groupby("item", sort=False), cycle(SERIES)
    ):
        for (method, line), style in zip(
            rows.groupby("method", sort=False), cycle(["-", ":", "--", "-."])
        ):
            ax.plot(
                line["n"],
                line["percentile"],
                style,
                color=colour,
                label=f"{literal(item, 12)}, {literal(method, 16)}",
            )
    ax.set_ylim(0, 102)
    plain_log(ax)
    legend(ax)
    return ax


def marketplace(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Plot each policy's regret in every run, and its mean.

    Parameters
    ----------
    table
        The result of `rp.simulate.marketplace`.
    ax
        Where to draw. By default, on new axes.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.
    """
    ax, runs = axes(ax, "Regret per exposure", ""), dict(list(table.groupby("policy", sort=False)))
    for at, rows in enumerate(runs.values()):
        ax.scatter(
            rows["regret"], at + np.linspace(-0.2, 0.2, len(rows)), color=GREY, **dots(len(table))
        )
        ax.vlines(rows["regret"].mean(), at - 0.35, at + 0.35, color=BLUE, lw=2.5)
    ax.set_yticks(range(len(runs)), list(map(literal, runs)))
    ax.set(xlim=(0, None), ylim=(len(runs) - 0.5, -0.5))
    return ax


def crowd_error(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Plot a crowd's simulated error by its size, on the theory's lines.

    Parameters
    ----------
    table
        The result of `rp.simulate.crowd_error`.
    ax
        Where to draw. By default, on new axes.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.
    """
    ax = axes(ax, "Size of the crowd", "Squared error, relative to one guess")
    for (correlation, line), colour in zip(table.groupby("correlation"), cycle(SERIES)):
        ax.plot(line["size"], line["theory"], color=colour, label=f"Correlation {correlation:g}")
        ax.scatter(line["size"], line["error"], color=colour, s=16)
    ax.set_yscale("log")
    plain_log(ax)
    legend(ax)
    return ax
