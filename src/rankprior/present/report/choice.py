"""The report on a choice experiment."""

from typing import Any

import numpy as np
import pandas as pd

from rankprior.choice import measures
from rankprior.choice.fit import fit_read
from rankprior.choice.options import RULES
from rankprior.choice.pairs import Pairs
from rankprior.choice.prediction import predicted_shares
from rankprior.choice.reading import read_choices
from rankprior.choice.result import ChoiceFit
from rankprior.io.sources import Source
from rankprior.present.plots import choice as plots
from rankprior.present.report.page import RANGE, Grid, Page, Picture, Section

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
    shares = predicted_shares(fit, fit.coverage, choices.pairs)["p_a"].to_numpy()
    shares = np.where(measures.favoured_side(choices.pairs) < 0, 1 - shares, shares)
    table = table.assign(p_a=np.bincount(which, shares * choices.people) / table["n_people"])
    sums = table[table["category"] > 0].groupby("category")[["n_chose_a", "n_people"]].sum()
    kinds = sums.assign(
        kind=sums.index.map(KINDS),
        percent=(100 * sums["n_chose_a"] / sums["n_people"]).round().astype(int),
        n=sums["n_people"].round().astype(int),
    )
    sections = [
        _picks(table, kinds, pairs.scale.is_votes),
        _weights(fit),
        Section("How this was computed", [f"Fitted to {fit.source}.", str(fit.diagnostics)]),
    ]
    return Page("Choice report", _findings(table, pairs, kinds["percent"]), sections)


def _findings(table: pd.DataFrame, pairs: Pairs, percent: pd.Series) -> list[str]:
    findings = []
    if 4 in percent:
        findings.append(
            "When one option is better rated and the other has more ratings, "
            f"{100 - percent[4]}% of choices go to the one with more."
        )
    if 2 in percent:
        findings.append(
            f"At equal ratings, {percent[2]}% of choices go to the option with more of them."
        )
    lead = (table["n_chose_a"] - table["n_people"] / 2) / table["n_people"].sum()
    follows = {rule: 0.5 + measures.scored_side(pairs, rule) @ lead for rule in RULES}
    best = max(follows, key=follows.__getitem__)
    rules = f"Of the simple rules, {best} agrees with the most choices: {follows[best]:.0%}."
    return [*findings, rules]


def _picks(table: pd.DataFrame, kinds: pd.DataFrame, are_votes: bool) -> Section:
    often = table[table["n_people"] >= min(10, table["n_people"].max())]
    caption = "Each dot is a pair, with the favourite as A. Near the line, the model fits it well."
    pictures = [Picture.of(caption, plots.choice_fit, often)]
    if are_votes and 4 in kinds.index:
        cells = measures.contention_cells(table)
        display = cells.loc[cells["category"] == 4, "display"].iloc[0]
        caption = f"Better but less rated, in the {display} display. Dark cells divide people."
        pictures.append(Picture.of(caption, plots.contention, cells, 4, display))
    headings = {"kind": "Kind of pair", "percent": "Picked the favourite, %", "n": "Choices"}
    return Section(
        "What people picked",
        ["The favourite is the better rated option or, at equal ratings, the one with more."],
        pictures,
        Grid.of(kinds, headings),
    )


def _weights(fit: ChoiceFit) -> Section:
    summary = fit.summary()
    names = summary["parameter"]
    summary["meaning"] = names.str.partition("[")[0].map(MEANINGS) + " (" + names + ")"
    return Section(
        "How they weigh ratings",
        [
            "Ranges hold the true value with 90% probability. A pull of 1 alone would win "
            "about 84% of choices."
        ],
        grid=Grid.of(summary, {"meaning": "Meaning", "mean": "Estimate", **RANGE}),
    )
