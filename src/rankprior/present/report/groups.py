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
    finding = (
        f"Groups and covariates explain {terms['share'].sum():.0%} of how items truly differ, and "
        f"“{terms['column'].iloc[0]}” the most, at {terms['share'].iloc[0]:.0%}."
    )
    curves, columns = (
        [name for name in terms["column"].unique() if name in kind][:MOST_COLUMNS]
        for kind in (grouping.covariates, grouping.groups)
    )
    explained = Section(
        "What groups and covariates explain",
        [
            finding,
            "Each moves an item's prior. An item's own ratings then move its score from there.",
        ],
        [
            Picture.of(f"The effect of {name}, with its 90% range.", plots.curve, prior, name)
            for name in curves
        ],
        Grid.of(
            table.assign(share=(100 * table["share"]).round().astype(int)),
            {"column": "Column", "groups": "Groups", "share": "Explains, %"},
        ),
    )
    if not columns:
        return [explained]
    extremes = [plots.extremes(group_table(prior, name), EXTREMES) for name in columns]
    return [
        explained,
        Section(
            "The best and worst groups",
            [
                "The score is what a new item in the group can expect, if it is average in every "
                "other way. A small group is pulled towards the rest. A nested one is ranked by "
                "its lead over the group that it is in."
            ],
            [
                Picture.of(f"By {name}, with 90% ranges.", plots.groups, prior, name, EXTREMES)
                for name in columns
            ],
            Grid.of(
                pd.concat(extremes),
                {"column": "Column", "group": "Group", "items": "Items", "score": "Score"},
            ),
        ),
    ]
