"""The report on a panel of raters."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

from rankprior.errors import InputError
from rankprior.present.plots import raters as plots
from rankprior.present.report.page import RANGE, Grid, Page, Picture, Section
from rankprior.raters.result import RaterFit
from rankprior.raters.split import SplitFit

SHOWN = 10
TASKS = {"task": "Task", "score": "Score", **RANGE, "n": "Ratings", "raw_mean": "Plain mean"}
WORKERS = {
    "worker": "Worker",
    "bias": "Bias",
    "reliability": "Reliability",
    "n": "Ratings",
    "flag": "Flag",
}
SHIFTS = {"end": "After the", "shift": "Shift", **RANGE, "n_after": "Ratings", "p_value": "p-value"}
CONDITIONS = {
    "condition": "Condition",
    "score": "Score",
    **RANGE,
    "rank_lower": "Best rank",
    "rank_upper": "Worst rank",
    "raw_mean": "Plain mean",
}
EFFECTS = {"covariate": "Covariate", "effect": "Effect", **RANGE}
AGREEMENT = {"statistic": "Statistic", "estimate": "Estimate", **RANGE}


def raters_page(fit: RaterFit | SplitFit) -> Page:
    if isinstance(fit, RaterFit):
        return Page("Rater report", _findings(fit), _sections(fit))
    pages = {part: raters_page(part_fit) for part, part_fit in fit.parts.items()}
    findings = [f"{part}: {' '.join(page.findings)}" for part, page in pages.items()]
    sections = [
        replace(section, heading=f"{part}: {section.heading}")
        for part, page in pages.items()
        for section in page.sections
    ]
    return Page(
        "Rater report", [f"Each {fit.column} was analysed on its own.", *findings], sections
    )


def _findings(fit: RaterFit) -> list[str]:
    findings = fit.findings[:-1]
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


def _sections(fit: RaterFit) -> list[Section]:
    tasks = Section(
        "Task scores",
        ["A score is what the sound workers would give on average. The table lists the highest."],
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
    sections = [] if fit.shift is None else [_shift(fit)]
    if fit.conditions is not None:
        text = "A condition's range allows for the luck of which tasks it was given."
        table = Grid.of(fit.conditions.nsmallest(3 * SHOWN, "rank"), CONDITIONS)
        sections.append(Section("Conditions", [text], [], table))
    if fit.effects is not None:
        text = "Each effect is the change in a rating for one unit of the covariate."
        sections.append(Section("Covariates", [text], [], Grid.of(fit.effects, EFFECTS)))
    sections += [tasks, workers]
    with suppress(InputError):  # no task has two workers
        text = (
            "1 is perfect agreement and 0 is chance. ICC(2,1) describes one rating, and ICC(2,k) a "
            "task's mean. Form 3 forgives workers' biases, and form 1 ignores who rated."
        )
        sections.append(Section("Agreement", [text], [], Grid.of(fit.agreement(), AGREEMENT)))
    return [*sections, method]


def _shift(fit: RaterFit) -> Section:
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
    text = (
        "The analysis was repeated with each worker's order shuffled, where there can be no shift. "
        "Each range is widened by as much as those repeats went astray."
    )
    checked = "p_value" in fit.shift  # a fit from version 0.1.0 was not
    columns = {name: title for name, title in SHIFTS.items() if name in fit.shift}
    heading = "Do workers shift once they have used up the scale?"
    return Section(heading, [text] * checked, pictures, Grid.of(fit.shift.head(2), columns))
