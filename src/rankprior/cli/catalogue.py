"""Commands for catalogues."""

from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

import rankprior as rp
from rankprior.catalogue.reading.options import ColumnOptions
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
from rankprior.tables.atomic import check_target

ColumnFlags = Annotated[ColumnOptions | None, Parameter(name="*", group="Columns")]
SavedPrior = Annotated[str | None, Parameter(help="A saved prior. By default one is fitted.")]
Utilities = Annotated[
    str | None, Parameter(help="What each level is worth, as in 1=-2,2=-1,3=0,4=1,5=3.")
]


def rank(
    file: File,
    /,
    *,
    prior: SavedPrior = None,
    output: Output = None,
    by: str = "mean",
    utilities: Utilities = None,
    interval: Interval = 0.9,
    top: Top = None,
    seed: Seed = 0,
    columns: ColumnFlags = None,
    layout: FileFlags = None,
) -> None:
    """Rank items, best first, each with a score and an interval.

    Parameters
    ----------
    by
        mean, lower, quantile:Q, loss:L, or a classic score such as wilson or bayesian_average:25.
    """
    check_output(output, file, prior)
    table = rp.rank(
        file,
        prior,
        by,
        _utilities(utilities),
        interval=interval,
        seed=seed,
        **merged(columns, layout),
    )
    emit(table, output, top)


def fit(
    file: File,
    /,
    *,
    output: Annotated[Path, Parameter(alias="-o")],
    method: Method = "auto",
    family: Literal["auto", "mixture", "dirichlet"] = "auto",
    hyperpriors: Hyperpriors = None,
    seed: Seed = 0,
    columns: ColumnFlags = None,
    layout: FileFlags = None,
) -> None:
    """Learn a catalogue's prior and save it.

    Parameters
    ----------
    output
        The JSON file to write.
    family
        auto is a Beta for two levels and the shifted mixture for more; dirichlet is the textbook.
    """
    check_target(output, (file,))
    chosen = pairs(hyperpriors, "--hyperprior")
    rp.fit_prior(
        file, method, seed, family=family, hyperpriors=chosen, **merged(columns, layout)
    ).save(output)


def _utilities(text: str | None) -> Any:
    if text is None or "=" in text:
        return pairs(text.split(",") if text else None, "--utilities")
    return text.split(",")
