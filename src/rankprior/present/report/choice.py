"""The report on a choice experiment."""

from typing import Any

import numpy as np

from rankprior.choice import measures
from rankprior.choice.fit import fit_read
from rankprior.choice.options import RULES
from rankprior.choice.prediction import predicted_shares
from rankprior.choice.reading import read_choices
from rankprior.present.plots import choice as plots
from rankprior.present.report.page import Grid, Page, Picture, Section
from rankprior.tables.sources import Source

MEANINGS = {
    "prior_mean": "What people expect of an unrated item, from 0 to 1",
    "prior_strength": "How many ratings that expectation is worth",
    "belief_weight": "How strongly the size of a difference in quality counts",
    "share_cue": "The pull of merely having the better rating",
    "popularity": "The pull of having more ratings",
    "popularity_when_bad": "How that pull changes when both options look bad",
    "votes_cue": "The part of that pull that ignores how many more",
    "people_sd": "How much people differ in the pull of more ratings",
    "lapse": "The share of choices made at random",
    "lapse_when_bad": "The further share made at random when both options look bad",
    "side_bias": "The pull of being option A",
    "display_share": "How this display multiplies the weight of quality",
    "display_popularity": "How this display changes the pull of more ratings",
    "utility_steps": "The rise in worth up to this level",
}
KINDS = {
    1: "Same number of ratings",
    2: "Same rating",
    3: "Better rated and more rated",
    4: "Better rated but less rated",
}


def choice_page(source: Source, seed: int, options: Any) -> Page:
    choices = read_choices(source, options)
    fit = fit_read(choices, None, "auto", None, seed)
    table, pairs, which = measures.by_pair(choices)
    shares = predicted_shares(fit, choices.pairs)["p_a"].to_numpy()
    shares = np.where(measures.favoured_side(choices.pairs) < 0, 1 - shares, shares)
    table = table.assign(p_a=np.bincount(which, shares * choices.people) / table["n_people"])
    kinds = table[table["category"] > 0].groupby("category")[["n_chose_a", "n_people"]].sum()
    kinds = kinds.assign(
        kind=kinds.index.map(KINDS),
        share=100 * kinds["n_chose_a"] / kinds["n_people"],
        n=kinds["n_people"].round().astype(int),
    )
    lead = table["n_chose_a"] - table["n_people"] / 2
    follows = {
        rule: 0.5 + measures.scored_side(pairs, rule) @ lead / table["n_people"].sum()
        for rule in RULES
    }
    best = max(follows, key=follows.__getitem__)

    findings = []
    if 4 in kinds.index:
        findings.append(
            f"When one option is better rated and the other has more ratings, "
            f"{100 - kinds['share'][4]:.0f}% of choices go to the one with more."
        )
    if 2 in kinds.index:
        findings.append(
            f"At equal ratings, {kinds['share'][2]:.0f}% of choices go to the option "
            f"with more of them."
        )
    findings.append(
        f"Of the simple rules, {best} agrees with the most choices: {follows[best]:.0%}."
    )

    often = table[table["n_people"] >= min(10, table["n_people"].max())]
    pictures = [
        Picture.of(
            "Each dot is a pair. Near the line, the model describes it well.",
            plots.choice_fit,
            often,
        )
    ]
    if pairs.scale.is_votes and (4 in kinds.index):
        cells = measures.contention_cells(table)
        display = cells.loc[cells["category"] == 4, "display"].iloc[0]
        pictures.append(
            Picture.of(
                f"Better rated but less rated, in the {display} display. Dark cells divide people.",
                plots.contention,
                cells,
                4,
                display,
            )
        )
    summary = fit.summary()
    summary["meaning"] = summary["parameter"].str.partition("[")[0].map(MEANINGS)
    sections = [
        Section(
            "What people picked",
            [
                "The favourite is the better rated option or, at equal ratings, the "
                "one with more of them."
            ],
            pictures,
            Grid.of(
                kinds.round({"share": 0}).astype({"share": int}),
                {"kind": "Kind of pair", "share": "Picked the favourite, %", "n": "Choices"},
            ),
        ),
        Section(
            "How they weigh ratings",
            [
                "Ranges hold the true value with 90% probability. A pull of 1 alone would win "
                "about 84% of choices."
            ],
            grid=Grid.of(
                summary,
                {
                    "meaning": "Meaning",
                    "mean": "Estimate",
                    "lower": "From",
                    "upper": "To",
                    "parameter": "Name",
                },
            ),
        ),
        Section("How this was computed", [f"Fitted to {fit.source}.", str(fit.diagnostics)]),
    ]
    return Page("Choice report", findings, sections)
