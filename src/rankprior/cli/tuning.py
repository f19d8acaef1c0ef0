"""Commands that weigh the evidence for a prior."""

from typing import Annotated, Literal

from cyclopts import Parameter

import rankprior as rp
from rankprior.cli.catalogue import ColumnFlags, GroupFlags, SavedPrior
from rankprior.cli.common import File, FileFlags, Interval, Output, Seed, check_output, emit, merged


def evaluate(
    file: File,
    /,
    *,
    prior: list[str] | None = None,
    by: list[str] | None = None,
    holdout: float = 0.3,
    split: Literal["auto", "time", "random"] = "auto",
    top: int | None = None,
    output: Output = None,
    seed: Seed = 0,
    columns: ColumnFlags = None,
    groups: GroupFlags = None,
    layout: FileFlags = None,
) -> None:
    """Compare the fitted prior with every classic score, on held-out ratings.

    Parameters
    ----------
    prior
        A saved or shipped prior to compare too. May be repeated.
    by
        A classic score with your own constant, such as bayesian_average:25. May be repeated.
    holdout
        The share of ratings to hold out.
    split
        auto holds out the latest ratings where they have times, and else random ones.
    top
        How many items top_k averages. By default a tenth of them, up to 100.
    """
    options, methods = (
        merged(columns, groups, layout),
        {name: name for name in (*(prior or ()), *(by or ()))},
    )
    check_output(output, file, *methods, options.get("items"))
    emit(rp.evaluate(file, methods, seed, holdout=holdout, split=split, top=top, **options), output)


def check(
    file: File,
    /,
    *,
    prior: SavedPrior = None,
    kind: Literal["posterior", "prior"] = "posterior",
    interval: Interval = 0.9,
    output: Output = None,
    seed: Seed = 0,
    columns: ColumnFlags = None,
    groups: GroupFlags = None,
    layout: FileFlags = None,
) -> None:
    """Compare a catalogue with ones simulated from its prior.

    Parameters
    ----------
    kind
        posterior simulates from the fitted prior, and prior from the hyperpriors.
    """
    options = merged(columns, groups, layout)
    check_output(output, file, prior, options.get("items"))
    emit(
        rp.predictive_check(file, prior, kind=kind, interval=interval, seed=seed, **options), output
    )


def sensitivity(
    file: File,
    /,
    *,
    prior: SavedPrior = None,
    top: Annotated[int, Parameter(help="How many items to watch.")] = 10,
    output: Output = None,
    seed: Seed = 0,
    columns: ColumnFlags = None,
    groups: GroupFlags = None,
    layout: FileFlags = None,
) -> None:
    """Show how the top of the ranking moves with the prior's strength and the utilities."""
    options = merged(columns, groups, layout)
    check_output(output, file, prior, options.get("items"))
    emit(rp.sensitivity(file, prior, top=top, seed=seed, **options), output)


def compare_order(ranking: str, order: str, /, *, top: int = 10, output: Output = None) -> None:
    """Measure how far a ranking agrees with an outside order.

    Parameters
    ----------
    ranking
        A table whose rows are in order, such as the result of rank.
    order
        Another such table.
    top
        How many items top_overlap looks at.
    """
    check_output(output, ranking, order)
    emit(rp.compare_order(ranking, order, top).to_frame().T.astype({"items": int}), output)
