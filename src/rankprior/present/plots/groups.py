"""Figures for a prior's groups and covariates."""

from collections.abc import Collection

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from rankprior.catalogue.effects import curves_table, group_table
from rankprior.catalogue.result import PriorLike, as_prior
from rankprior.errors import InputError, require_choice
from rankprior.present.plots.style import BLUE, GREY, axes, literal

SHIFT = "Shift, in logits"
NINETY_PERCENT = 1.645


def groups(
    prior: PriorLike, column: str | None = None, top: int = 8, ax: Axes | None = None
) -> Axes:
    """Plot the best and worst groups of a column, with 90% intervals.

    Parameters
    ----------
    prior
        A prior or a fit with groups, or the path of one.
    column
        Which column of groups. By default, the first.
    top
        How many groups at each end.
    ax
        Where to draw. By default, on new axes.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.
    """
    found = as_prior(prior)
    name = _chosen(column, found.grouping.groups if found.grouping else (), "groups")
    shown, ax = extremes(group_table(found, name), top), axes(ax, SHIFT, "")
    at = np.arange(len(shown))
    ax.axvline(0, color=GREY, lw=1)
    ax.errorbar(shown["shift"], at, xerr=NINETY_PERCENT * shown["sd"], fmt="o", color=BLUE, ms=4)
    ax.set_yticks(at, [literal(label, 22) for label in shown["group"]], fontsize=9)
    ax.set_ylim(len(shown) - 0.4, -0.6)
    return ax


def curve(prior: PriorLike, column: str | None = None, ax: Axes | None = None) -> Axes:
    """Plot a covariate's effect with a 90% band, at knots that are about evenly spaced in rank.

    Parameters
    ----------
    prior
        A prior or a fit with covariates, or the path of one.
    column
        Which covariate. By default, the first.
    ax
        Where to draw. By default, on new axes.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.
    """
    found = as_prior(prior)
    name = _chosen(column, found.grouping.covariates if found.grouping else (), "covariates")
    table = curves_table(found)
    table, ax = table[table["column"] == name], axes(ax, literal(name), SHIFT)
    at, margin = np.arange(len(table)), NINETY_PERCENT * table["sd"]
    ax.axhline(0, color=GREY, lw=1)
    ax.fill_between(
        at, table["shift"] - margin, table["shift"] + margin, color=BLUE, alpha=0.2, lw=0
    )
    ax.plot(at, table["shift"], "o-", color=BLUE, ms=4)
    ax.set_xticks(at, [f"{value:.4g}" for value in table["value"]], fontsize=8, rotation=60)
    return ax


def extremes(table: pd.DataFrame, top: int) -> pd.DataFrame:
    """Return the groups at each end of a column's table, best first."""
    ordered = table.sort_values("shift", ascending=False, kind="stable")
    return ordered if len(table) <= 2 * top else pd.concat([ordered.head(top), ordered.tail(top)])


def _chosen(column: str | None, names: Collection[str], kind: str) -> str:
    if not names:
        raise InputError(f"This prior has no {kind}.")
    column = column or next(iter(names))
    require_choice("column", column, names)
    return column
