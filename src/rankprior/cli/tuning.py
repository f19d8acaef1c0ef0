"""Commands that test a prior and a ranking."""

from typing import Annotated, Literal

from cyclopts import Parameter

import rankprior as rp
from rankprior.cli.flags import (
    CatalogueFlags,
    File,
    FileFlags,
    GroupFlags,
    Interval,
    Output,
    SavedPrior,
    Seed,
    read_numbers,
)
from rankprior.cli.output import checked_options, emit
from rankprior.io.options import split_list


def evaluate(
    file: File,
    /,
    *,
    methods: str | None = None,
    prior: str | None = None,
    holdout: float = 0.3,
    holdout_by: Literal["auto", "time", "random", "item"] = "auto",
    top: int | None = None,
    output: Output = None,
    seed: Seed = 0,
    groups: GroupFlags = None,
    reading: CatalogueFlags | None = None,
) -> None:
    """Compare the fitted prior with every classic score, on held-out ratings.

    Parameters
    ----------
    methods
        Further rows, separated by commas: classic scores such as bayesian_average:25, or priors.
    prior
        A saved or shipped prior, for one more row.
    holdout
        The share of ratings, or of items, to hold out.
    holdout_by
        auto holds out the latest ratings where they have times, and else random ones. item holds
        out whole items, to judge cold starts.
    top
        How many items top_k averages. By default a tenth of them, up to 100.
    """
    options = checked_options(output, (file, prior, *split_list(methods or ())), groups, reading)
    options |= {"prior": prior, "holdout": holdout, "holdout_by": holdout_by, "top": top}
    emit(rp.evaluate(file, methods, seed, **options), output)


def check(
    file: File,
    /,
    *,
    prior: SavedPrior = None,
    draw_from: Literal["posterior", "prior"] = "posterior",
    draws: int = 200,
    interval: Interval = 0.9,
    output: Output = None,
    seed: Seed = 0,
    groups: GroupFlags = None,
    reading: CatalogueFlags | None = None,
) -> None:
    """Compare a catalogue with ones simulated from its prior.

    Parameters
    ----------
    draw_from
        posterior simulates from the fitted prior, and prior from the hyperpriors.
    draws
        How many catalogues to simulate.
    """
    options = checked_options(output, (file, prior), groups, reading)
    options |= {"draw_from": draw_from, "draws": draws, "interval": interval, "seed": seed}
    emit(rp.predictive_check(file, prior, **options), output)


def sensitivity(
    file: File,
    /,
    *,
    prior: SavedPrior = None,
    strengths: Annotated[
        str, Parameter(help="Multiples of the prior's strength, separated by commas.")
    ] = "0.25,0.5,2,4",
    top: Annotated[int, Parameter(help="How many items to watch.")] = 10,
    output: Output = None,
    seed: Seed = 0,
    groups: GroupFlags = None,
    reading: CatalogueFlags | None = None,
) -> None:
    """Show how the top of the ranking moves with the prior's strength and the utilities."""
    options = checked_options(output, (file, prior), groups, reading)
    times = read_numbers(strengths, float, "--strengths")
    emit(rp.sensitivity(file, prior, strengths=times, top=top, seed=seed, **options), output)


def compare_order(
    ranking: str,
    order: str,
    /,
    *,
    top: int = 10,
    item: str | None = None,
    output: Output = None,
    layout: FileFlags = None,
) -> None:
    """Measure how far a ranking agrees with an outside order.

    Parameters
    ----------
    ranking
        A table whose rows are in order, or that is sorted by id and has a column rank.
    order
        Another such table, to which --item and the options for reading apply.
    top
        How many items top_overlap looks at.
    item
        The column of item ids.
    """
    options = checked_options(output, (ranking, order), layout)
    measures = rp.compare_order(ranking, order, top, item=item, **options)
    emit(measures.to_frame().T.astype({"items": int}), output)
