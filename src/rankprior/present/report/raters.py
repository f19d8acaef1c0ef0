"""The report on a panel of raters."""

from contextlib import suppress
from dataclasses import replace

from rankprior.present.plots import raters as plots
from rankprior.present.report.page import Grid, Page, Picture, Section
from rankprior.raters.result import RaterFit, SplitFit
from rankprior.tables.errors import InputError

SHOWN = 10
RANGE = {"lower": "From", "upper": "To"}


def raters_page(fit: RaterFit | SplitFit, seed: int) -> Page:
    if isinstance(fit, RaterFit):
        return Page("Rater report", _findings(fit), _sections(fit, seed))
    findings = [f"{part}: {' '.join(_findings(own))}" for part, own in fit.parts.items()]
    sections = [
        replace(section, heading=f"{part}: {section.heading}")
        for part, own in fit.parts.items()
        for section in _sections(own, seed)
    ]
    return Page(
        "Rater report", [f"Each {fit.column} was analysed on its own.", *findings], sections
    )


def _findings(fit: RaterFit) -> list[str]:
    workers, flagged = fit.workers, int((fit.workers["flag"] != "").sum())
    moved = (fit.tasks["score"] - fit.tasks["raw_mean"]).abs().mean()
    low, high = workers["bias"].quantile([0.05, 0.95])
    doubtful = (
        f"{flagged:,} of the {len(workers):,} workers seem to answer at random, in reverse or "
        f"without varying, and count for little."
        if flagged
        else f"None of the {len(workers):,} workers stands out as unreliable."
    )
    return [
        *fit.findings[:-1],
        doubtful,
        f"Nine in ten workers rate between {low:+.2f} and {high:+.2f} from the average worker. "
        f"Correcting for who rated "
        f"what moves a task's score by {moved:.2f} on average.",
    ]


def _sections(fit: RaterFit, seed: int) -> list[Section]:
    sections = [
        Section(
            "Task scores",
            [
                "A score is the rating that an average worker would give. The "
                "table lists the highest."
            ],
            [Picture.of("Scores beside the plain means.", plots.task_scores, fit)],
            Grid.of(
                fit.tasks.nlargest(SHOWN, "score"),
                {
                    "task": "Task",
                    "score": "Score",
                    **RANGE,
                    "n": "Ratings",
                    "raw_mean": "Plain mean",
                },
            ),
        ),
        Section(
            "Workers",
            [
                "Bias is how far above the others a worker rates. Reliability is how much each of "
                "their ratings tells. The table lists the least reliable."
            ],
            [
                Picture.of(
                    "Lenient workers are on the right, and reliable ones at the top.",
                    plots.workers,
                    fit,
                )
            ],
            Grid.of(
                fit.workers.nsmallest(SHOWN, "reliability"),
                {
                    "worker": "Worker",
                    "bias": "Bias",
                    "reliability": "Reliability",
                    "n": "Ratings",
                    "flag": "Flag",
                },
            ),
        ),
    ]
    if fit.shift is not None:
        sections.insert(0, _shift(fit, seed))
    return [*sections, Section("How this was computed", [*fit.notes, str(fit.diagnostics)])]


def _shift(fit: RaterFit, seed: int) -> Section:
    assert fit.shift is not None
    pictures = []
    with suppress(InputError):
        pictures.append(
            Picture.of(
                "Mean ratings along each order. Shading marks where nearly all give the top.",
                plots.by_position,
                fit,
                "mean",
            )
        )
        pictures.append(
            Picture.of(
                "How much workers disagree along each order.", plots.by_position, fit, "variance"
            )
        )
        pictures.append(
            Picture.of(
                "How differently each task is rated in the other order.", plots.divergence, fit
            )
        )
    placebo = fit.placebo(seed)
    ranges = [
        f"{low:+.2f} to {high:+.2f}" if low == low else ""
        for low, high in placebo[["lower", "upper"]].to_numpy()
    ]
    return Section(
        "Do workers shift once they have used up the scale?",
        [
            "The placebo repeats the analysis with each worker's order shuffled. Trust a shift "
            "only if its placebo's range includes zero."
        ],
        pictures,
        Grid.of(
            fit.shift.head(2).assign(placebo=ranges),
            {
                "end": "After the",
                "shift": "Shift",
                **RANGE,
                "n_after": "Ratings",
                "placebo": "Placebo",
            },
        ),
    )
