"""Commands that rank a catalogue and sample from it."""

from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

import rankprior as rp
from rankprior.catalogue.reading.options import ColumnOptions, GroupOptions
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
from rankprior.tables.errors import InputError, listing
from rankprior.tables.options import split_list

ColumnFlags = Annotated[ColumnOptions | None, Parameter(name="*", group="Columns")]
GroupFlags = Annotated[GroupOptions | None, Parameter(name="*", group="Groups")]
SavedPrior = Annotated[
    str | None, Parameter(help="A saved or shipped prior. By default one is fitted.")
]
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
    percentile: bool = False,
    top: Top = None,
    seed: Seed = 0,
    columns: ColumnFlags = None,
    groups: GroupFlags = None,
    layout: FileFlags = None,
) -> None:
    """Rank items, best first, each with a score and an interval.

    Parameters
    ----------
    by
        mean, lower, quantile:Q, loss:L, or a classic score such as wilson or bayesian_average:25.
    percentile
        Add a strictly positive percentile, for a search engine's rank feature.
    """
    options = merged(columns, groups, layout)
    check_output(output, file, prior, options.get("items"))
    worth = read_utilities(utilities)
    emit(
        rp.rank(
            file, prior, by, worth, interval=interval, percentile=percentile, seed=seed, **options
        ),
        output,
        top,
    )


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
    groups: GroupFlags = None,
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
    from rankprior.tables.atomic import check_target

    options, chosen = merged(columns, groups, layout), pairs(hyperpriors, "--hyperprior")
    check_target(output, (file, options.get("items")))
    rp.fit_prior(file, method, seed, family=family, hyperpriors=chosen, **options).save(output)


def posterior(
    file: File,
    /,
    *,
    output: Annotated[Path, Parameter(alias="-o")],
    prior: SavedPrior = None,
    utilities: Utilities = None,
    seed: Seed = 0,
    columns: ColumnFlags = None,
    groups: GroupFlags = None,
    layout: FileFlags = None,
) -> None:
    """Save every item's posterior, for a process that serves slates.

    Parameters
    ----------
    output
        The Parquet file to write.
    """
    from rankprior.tables.atomic import check_target

    options = merged(columns, groups, layout)
    check_target(output, (file, prior, options.get("items")))
    rp.posterior(file, prior, read_utilities(utilities), seed=seed, **options).save(output)


def slate(
    file: Annotated[str, Parameter(help="A saved posterior, or ratings as for rank.")],
    /,
    *,
    k: Annotated[int, Parameter(name=("-k", "--top"))] = 10,
    candidates: str | None = None,
    prior: SavedPrior = None,
    utilities: Utilities = None,
    output: Output = None,
    seed: Seed = 0,
    columns: ColumnFlags = None,
    groups: GroupFlags = None,
    layout: FileFlags = None,
) -> None:
    """Draw a Thompson slate. Another seed gives another slate.

    Parameters
    ----------
    k
        How many items.
    candidates
        Choose only among these ids, separated by commas.
    """
    import pandas as pd

    from rankprior.catalogue.posterior.storage import is_posterior

    options = merged(columns, groups, layout)
    check_output(output, file, prior, options.get("items"))
    if not is_posterior(file):
        found = rp.posterior(file, prior, read_utilities(utilities), **options)
    elif unused := [
        *options,
        *(name for name, given in (("prior", prior), ("utilities", utilities)) if given),
    ]:
        raise InputError(f"A saved posterior is complete, so {listing(unused)} cannot apply.")
    else:
        found = rp.load(file)
    ids = found.thompson(k, None if candidates is None else split_list(candidates), seed)
    emit(pd.DataFrame({"item": ids, "rank": range(1, len(ids) + 1)}), output, k)


def read_utilities(text: str | None) -> Any:
    if text is None or "=" in text:
        return pairs(text.split(",") if text else None, "--utilities")
    return text.split(",")
