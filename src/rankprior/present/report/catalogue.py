"""The report on a catalogue."""

from typing import Any

import numpy as np
import pandas as pd

from rankprior.catalogue.api import posterior
from rankprior.catalogue.evaluation.held_out import evaluate
from rankprior.catalogue.fit import learn
from rankprior.catalogue.groups.options import read_for_fit
from rankprior.catalogue.prior import Prior
from rankprior.catalogue.result import INDISTINGUISHABLE, PriorLike
from rankprior.errors import InputError
from rankprior.io.sources import Source
from rankprior.present.plots import catalogue as plots
from rankprior.present.report.groups import group_sections
from rankprior.present.report.page import RANGE, Grid, Page, Picture, Section

TOP, MOVERS, FEW_RATINGS = 15, 5, 20
RANKED = {
    "rank": "Rank",
    "label": "Item",
    "score": "Score",
    **RANGE,
    "n": "Ratings",
    "raw_mean": "Raw mean",
}


def catalogue_page(source: Source, prior: PriorLike | None, seed: int, options: Any) -> Page:
    fit = None
    if prior is None:
        catalogue, grouping = read_for_fit(source, options)
        fit = learn(catalogue, grouping, seed)
        found = posterior(catalogue, fit)
    else:
        found = posterior(source, prior, **options)
    table = found.table()
    if table.empty:
        raise InputError("There are no items to report on.")
    table = table.assign(label=plots.item_labels(table))
    held_out = _held_out(source, found.prior if prior else None, seed, options)

    best, prior_said = table.iloc[0], str(found.prior).removeprefix("Prior ")
    findings = [
        f"{_named(best['label'])} ranks first of {len(table):,} items, with a score of "
        f"{best['score']:.3g} from {best['n']:,.0f} ratings."
    ]
    if fit is not None and not fit.distinguishable:
        findings.insert(0, INDISTINGUISHABLE)
    elif rivals := int((table["upper"].iloc[1:] > best["score"]).sum()):
        findings.append(
            f"Its lead is not certain: the ranges of {rivals:,} other item{'s' * (rivals > 1)} "
            f"reach its score."
        )
    findings.append(
        f"Every item starts from a prior {prior_said}. For "
        f"{(table['prior_share'] > 0.5).mean():.0%} of the items, that counts for more than their "
        f"own ratings.{_thinly_rated(table.head(TOP))}"
    )
    of_groups = group_sections(found.prior)
    findings += [section.paragraphs[0] for section in of_groups[:1]]
    sections = [
        Section(
            "The top items",
            [
                "A score describes the item so far: the mean rating that it would get from many "
                "more raters like its past ones. That lies in the range with 90% probability. If "
                "items change, later ratings will fall outside it more often, most of all for "
                "well-rated items."
            ],
            [Picture.of("Scores, their ranges, and the raw means.", plots.top_items, table, TOP)],
            Grid.of(table.head(TOP), RANKED),
        ),
        Section(
            "How scores differ from raw means",
            [
                "Raw means scatter widely when they rest on few ratings. Scores pull those "
                "towards what is usual here, and leave well-rated items alone."
            ],
            [
                Picture.of("The prior: how much items really differ.", plots.prior, found),
                Picture.of("The fewer the ratings, the stronger the pull.", plots.shrinkage, table),
            ],
        ),
        *of_groups,
        _movers(table),
        held_out,
        Section(
            "How this was computed",
            [
                *found.catalogue.notes,
                fit.description if fit else f"The prior was given, not fitted here. {found.prior}.",
            ],
        ),
    ]
    return Page(
        "Ranking report",
        findings + list(held_out.paragraphs[:1] if held_out.pictures else ()),
        sections,
    )


def _thinly_rated(top: pd.DataFrame) -> str:
    few = int((top["n"] < FEW_RATINGS).sum())
    if not few:
        return ""
    have, their = ("has", "its place") if few == 1 else ("have", "their places")
    return (
        f" Of the top {len(top)}, {few} {have} fewer than {FEW_RATINGS} ratings, so {their} may "
        "owe something to luck."
    )


def _named(label: str) -> str:
    return f"Item {label}" if label.isdigit() else f"“{label}”"


def _movers(table: pd.DataFrame) -> Section:
    rated = table[table["n"] > 0]
    # Among equal raw means an item could be anywhere, so only a move out of that span counts.
    first, last = (
        rated["raw_mean"].round(12).rank(method=end, ascending=False) for end in ("min", "max")
    )
    now = pd.Series(np.arange(1, len(rated) + 1), rated.index)
    moved = (now.clip(first, last) - now).astype(int)
    movers = rated.assign(moved=moved).sort_values("moved", kind="stable")
    movers = movers.drop_duplicates(["n", "raw_mean"])
    chosen = [
        movers[movers["moved"] < 0].head(MOVERS),
        movers[movers["moved"] > 0][::-1].head(MOVERS),
    ]
    bullets = [(_named(row["label"]), _reason(row)) for row in pd.concat(chosen).to_dict("records")]
    text = [] if bullets else ["The order is the same as by raw mean."]
    return Section("Who moved most against the raw mean", text, bullets=bullets)


def _reason(row: dict[str, Any]) -> str:
    rises, places = row["moved"] > 0, abs(row["moved"])
    ratings = f"{row['n']:,.1f}".removesuffix(".0") + " rating" + "s" * (row["n"] != 1)
    move = f"{'rises' if rises else 'falls'} {places:,} place{'s' * (places > 1)}."
    if (row["score"] > row["raw_mean"]) == rises and row["prior_share"] > 0.2:
        return (
            f"{move} Its mean of {row['raw_mean']:.3g} rests on {ratings} and is partly luck, "
            f"so it scores {row['score']:.3g}."
        )
    return (
        f"{move} Its {ratings} hold its score at {row['score']:.3g}, while less rated items "
        f"{'fall' if rises else 'rise'} past it."
    )


def _held_out(source: Source, prior: Prior | None, seed: int, options: Any) -> Section:
    heading = "Does it predict better?"
    try:
        table = evaluate(
            source,
            seed=seed,
            prior=prior,
            **{name: value for name, value in options.items() if name != "as_of"},
        )
    except InputError as error:
        return Section(heading, [f"This could not be tested. {error}"])
    return Section(
        heading,
        [
            table.attrs["verdict"],
            "Each method saw only the other ratings. A lower error, and a higher agreement with "
            "the held-out order, are better.",
        ],
        [
            Picture.of(
                "A line that reaches back to the end of the bar for fitted marks a "
                "gap that may be chance.",
                plots.evaluation,
                table,
            )
        ],
        Grid.of(
            table,
            {
                "method": "Method",
                "mse": "Squared error",
                "spearman": "Agreement in order",
                "top_k_promised": f"Its top {table.attrs['top']} promised",
                "top_k": "They got",
            },
        ),
    )
