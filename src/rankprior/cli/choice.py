"""Commands for choices between two items."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

import rankprior as rp
from rankprior.choice.options import Display, PairColumns
from rankprior.cli.catalogue import ColumnFlags
from rankprior.cli.common import (
    File,
    FileFlags,
    Hyperpriors,
    Interval,
    Method,
    Output,
    Seed,
    Top,
    check_output,
    emit,
    merged,
    pairs,
)

PairFlags = Annotated[PairColumns | None, Parameter(name="*", group="Pairs")]
Model = Annotated[
    str | None,
    Parameter(help="A saved or shipped model. By default talton2019, or powell2017 for stars."),
]


def choose(
    file: File,
    /,
    *,
    model: Model = None,
    output: Output = None,
    interval: Interval = 0.9,
    top: Top = None,
    columns: PairFlags = None,
    layout: FileFlags = None,
) -> None:
    """Predict the share of people who pick A from each pair."""
    check_output(output, file, model)
    emit(rp.choose(file, model, interval, **merged(columns, layout)), output, top)


def fit_choice(
    file: File,
    /,
    *,
    output: Annotated[Path, Parameter(alias="-o")],
    rule: Literal["proportion", "difference", "laplace", "wilson"] | None = None,
    method: Method = "auto",
    hyperpriors: Hyperpriors = None,
    seed: Seed = 0,
    columns: PairFlags = None,
    layout: FileFlags = None,
) -> None:
    """Fit the choice model to an experiment, save it, and print its parameters.

    Parameters
    ----------
    output
        The JSON file to write.
    rule
        Fit this pure rule instead of the full model.
    """
    from rankprior.tables.atomic import check_target

    check_target(output, (file,))
    chosen = pairs(hyperpriors, "--hyperprior")
    fit = rp.fit_choice(
        file, seed, rule=rule, method=method, hyperpriors=chosen, **merged(columns, layout)
    )
    fit.save(output)
    emit(fit.summary(), None)


def crowd(
    file: File,
    /,
    *,
    model: Model = None,
    inversions: bool = False,
    display: Display | None = None,
    output: Output = None,
    top: Top = None,
    columns: ColumnFlags = None,
    layout: FileFlags = None,
) -> None:
    """Rank a catalogue as the crowd would.

    Parameters
    ----------
    inversions
        Take the file's order as a ranking, and list the neighbours that people would swap.
    display
        How votes are shown.
    """
    from rankprior.choice import crowd_ranking

    check_output(output, file, model)
    make = crowd_ranking.inversions if inversions else crowd_ranking.crowd_ranking
    emit(make(model, file, display, merged(columns, layout)), output, top)  # type: ignore[arg-type]
