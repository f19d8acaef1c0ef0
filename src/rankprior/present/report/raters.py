"""The report on a panel of raters."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

import pandas as pd

from rankprior.errors import InputError
from rankprior.present.plots import raters as plots
from rankprior.present.report.page import RANGE, Grid, Page, Picture, Section
from rankprior.raters.result import RaterFit, SplitFit

SHOWN = 10
TASKS = {"task": "Task", "score": "Score", **RANGE, "n": "Ratings", "raw_mean": "Plain mean"}
WORKERS = {
    "worker": "Worker",
    "bias": "Bias",
    "reliability": "Reliability",
    "n": "Ratings",
    "flag": "Flag",
}
SHIFTS = {"end": "After the", "shift": "Shift", **RANGE, "n_after": "Ratings", "placebo": "Placebo"}


def raters_page(fit: RaterFit | SplitFit, seed: int) -> Page:
    if isinstance(fit, RaterFit):
        placebo = None if fit.shift is None or fit.sampling.changed else fit.placebo(seed)
        return Page("Rater report", _findings(fit, placebo), _sections(fit, placebo))
    pages = {part: raters_page(part_fit, seed) for part, part_fit in fit.parts.items()}
    findings = [f"{part}: {' '.join(page.findings)}" for part, page in pages.items()]
    sections = [
        replace(section, heading=f"{part}: {section.heading}")
        for part, page in pages.items()
        for section in page.sections
    ]
    return Page(
        "Rater report", [f"Each {fit.column} was analysed on its own.", *findings], sections
    )


def _findings(fit: RaterFit, placebo: pd.DataFrame | None) -> list[str]:
    findings = fit.findings[:-1]
    if placebo is not None and (ends := list(placebo.query("lower * upper > 0")["end"])):
        findings.append(
            f"Treat the shift after the {' and the '.join(ends)} with caution: one also appears "
            "when each worker's order is shuffled, where there can be none."
        )
    workers, flagged = fit.workers, int((fit.workers["flag"] != "").sum())
    findings.append(
        f"{flagged:,} of the {len(workers):,} workers seem to answer at random, in reverse or "
        "without varying."
        if flagged
        else f"None of the {len(workers):,} workers stands out as unreliable."
    )
    moved = (fit.tasks["score"] - fit.tasks["raw_mean"]).abs().mean()
    low, high = workers["bias"].quantile([0.05, 0.95])
    return [
        *findings,
        f"Nine in ten workers rate between {low:+.2f} and {high:+.2f} from the average worker. "
        f"Correcting for who rated what moves a task's score by {moved:.2f} on average.",
    ]


def _sections(fit: RaterFit, placebo: pd.DataFrame | None) -> list[Section]:
    tasks = Section(
        "Task scores",
        ["A score is the rating that an average worker would give. The table lists the highest."],
        [Picture.of("Scores beside the plain means.", plots.task_scores, fit)],
        Grid.of(fit.tasks.nlargest(SHOWN, "score"), TASKS),
    )
    caption = "Lenient workers are on the right, and reliable ones at the top."
    workers = Section(
        "Workers",
        [
            "Bias is how far above the others a worker rates. Reliability is how much each of "
            "their ratings tells. The table lists the least reliable."
        ],
        [Picture.of(caption, plots.workers, fit)],
        Grid.of(fit.workers.nsmallest(SHOWN, "reliability"), WORKERS),
    )
    method = Section("How this was computed", [*fit.notes, str(fit.diagnostics)])
    return [*([] if fit.shift is None else [_shift(fit, placebo)]), tasks, workers, method]


def _shift(fit: RaterFit, placebo: pd.DataFrame | None) -> Section:
    assert fit.shift is not None
    pictures = []
    for caption, draw in (
        (
            "Mean ratings along each order. Shading marks where nearly all give the top.",
            plots.by_position,
        ),
        (
            "How much workers disagree along each order.",
            partial(plots.by_position, statistic="variance"),
        ),
        ("How differently each task is rated in the other order.", plots.divergence),
    ):
        with suppress(InputError):  # the panel lacks the orders that this figure needs
            pictures.append(Picture.of(caption, draw, fit))
    heading = "Do workers shift once they have used up the scale?"
    if placebo is None:
        columns = {name: title for name, title in SHIFTS.items() if name != "placebo"}
        text = "The model was changed, so there is no placebo to check these shifts against."
        return Section(heading, [text], pictures, Grid.of(fit.shift.head(2), columns))
    ranges = [
        "" if pd.isna(low) else f"{low:+.2f} to {high:+.2f}"
        for low, high in placebo[["lower", "upper"]].to_numpy()
    ]
    return Section(
        heading,
        [
            "The placebo repeats the analysis with each worker's order shuffled. Trust a shift "
            "only if its placebo's range includes zero."
        ],
        pictures,
        Grid.of(fit.shift.head(2).assign(placebo=ranges), SHIFTS),
    )
