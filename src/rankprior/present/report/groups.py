"""The part of a catalogue's report that is about its groups and covariates."""

import pandas as pd

from rankprior.catalogue.effects import explained_table, group_table
from rankprior.catalogue.prior import Prior
from rankprior.present.plots import groups as plots
from rankprior.present.report.page import Grid, Picture, Section

EXTREMES, MOST_COLUMNS = 5, 4


def group_sections(prior: Prior) -> list[Section]:
    """Return the sections, if there are groups. The first paragraph is their finding."""
    if prior.grouping is None:
        return []
    table, grouping = explained_table(prior), prior.grouping
    terms = table[:-1].sort_values("share", ascending=False, kind="stable")
    curves, columns = (
        [name for name in terms["column"].unique() if name in kind][:MOST_COLUMNS]
        for kind in (grouping.covariates, grouping.groups)
    )
    finding, grid = "This prior is too old to say what its covariates explain. Refit it.", None
    if table["share"].notna().all():
        finding = (
            f"Groups and covariates explain {terms['share'].sum():.0%} of how items truly differ, "
            f"and “{terms['column'].iloc[0]}” the most, at {terms['share'].iloc[0]:.0%}."
        )
        grid = Grid.of(
            table.assign(share=(100 * table["share"]).round().astype(int)),
            {"column": "Column", "groups": "Groups", "share": "Explains, %"},
        )
    explained = Section(
        "What groups and covariates explain",
        [finding, "Each moves an item's prior, and its own ratings move its score from there."],
        [
            Picture.of(f"The effect of {name}, with its 90% range.", plots.curve, prior, name)
            for name in curves
        ],
        grid,
    )
    return [explained, *([_best_and_worst(prior, columns)] if columns else [])]


def _best_and_worst(prior: Prior, columns: list[str]) -> Section:
    return Section(
        "The best and worst groups",
        [
            "The score is what a new item in the group can expect, if it is average in every "
            "other way. A small group is pulled towards the rest. A nested one is ranked by its "
            "lead over the group that it is in."
        ],
        [
            Picture.of(f"By {name}, with 90% ranges.", plots.groups, prior, name, EXTREMES)
            for name in columns
        ],
        Grid.of(
            pd.concat(plots.extremes(group_table(prior, name), EXTREMES) for name in columns),
            {"column": "Column", "group": "Group", "items": "Items", "score": "Score"},
        ),
    )
