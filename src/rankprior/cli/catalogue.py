"""Commands that rank a catalogue and sample from it."""

from typing import Annotated, Any, Literal

from cyclopts import Parameter

import rankprior as rp
from rankprior.cli.flags import (
    CatalogueFlags,
    Destination,
    File,
    GroupFlags,
    Hyperpriors,
    Interval,
    Method,
    Output,
    SavedPrior,
    Seed,
    Top,
    Utilities,
    read_assignments,
    read_utilities,
)
from rankprior.cli.output import checked_options, emit
from rankprior.errors import InputError, keywords
from rankprior.io.options import split_list

PosteriorFile = Annotated[str, Parameter(help="A saved posterior, or ratings as for rank.")]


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
    within: str | None = None,
    top: Top = None,
    seed: Seed = 0,
    groups: GroupFlags = None,
    reading: CatalogueFlags | None = None,
) -> None:
    """Rank items, best first, each with a score and an interval.

    Parameters
    ----------
    by
        mean, lower, quantile:Q, loss:L, or a classic score such as wilson or bayesian_average:25.
    percentile
        Add a strictly positive percentile, for a search engine's rank feature.
    within
        Item columns, separated by commas. Each group is ranked apart, and has its own top.
    """
    options = checked_options(output, (file, prior), groups, reading)
    options |= {"interval": interval, "percentile": percentile, "within": within, "seed": seed}
    table = rp.rank(file, prior, by, read_utilities(utilities), **options)
    if within and top:
        table = table[table["rank"] <= top]
        top = len(table)
    emit(table, output, top)


def fit(
    file: File,
    /,
    *,
    output: Destination,
    method: Method = "auto",
    family: Literal["auto", "mixture", "dirichlet"] = "auto",
    hyperpriors: Hyperpriors = None,
    nodes: int | None = None,
    subsample: Annotated[bool, Parameter(negative="--no-subsample")] = True,
    seed: Seed = 0,
    groups: GroupFlags = None,
    reading: CatalogueFlags | None = None,
) -> None:
    """Learn a catalogue's prior and save it.

    Parameters
    ----------
    output
        The JSON file to write.
    family
        auto is a Beta for two levels and the tilted mixture for more; dirichlet is the textbook.
    nodes
        The size of the mixture's grid. By default 41, or more where the data can resolve it.
    subsample
        Whether a very large catalogue's hyperparameters may be fitted to a balanced sample.
    """
    options = checked_options(output, (file,), groups, reading, is_table=False)
    options |= {"family": family, "nodes": nodes, "subsample": subsample}
    chosen = read_assignments(hyperpriors, "--hyperpriors")
    rp.fit_prior(file, method, seed, hyperpriors=chosen, **options).save(output)


def posterior(
    file: File,
    /,
    *,
    output: Destination,
    prior: SavedPrior = None,
    utilities: Utilities = None,
    seed: Seed = 0,
    groups: GroupFlags = None,
    reading: CatalogueFlags | None = None,
) -> None:
    """Save every item's posterior, for a process that serves slates.

    Parameters
    ----------
    output
        The Parquet file to write.
    """
    options = checked_options(output, (file, prior), groups, reading, is_table=False)
    rp.posterior(file, prior, read_utilities(utilities), seed=seed, **options).save(output)


def slate(
    file: PosteriorFile,
    /,
    *,
    k: Annotated[int, Parameter(name=("-k", "--top"))] = 10,
    candidates: str | None = None,
    prior: SavedPrior = None,
    utilities: Utilities = None,
    output: Output = None,
    seed: Seed = 0,
    groups: GroupFlags = None,
    reading: CatalogueFlags | None = None,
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

    options = checked_options(output, (file, prior), groups, reading)
    found = _opened(file, prior, utilities, options)
    ids = found.thompson(k, None if candidates is None else split_list(candidates), seed)
    emit(pd.DataFrame({"item": ids, "rank": range(1, len(ids) + 1)}), output, k)


def explain(
    file: PosteriorFile,
    item_id: Annotated[str, Parameter(name="ID", help="The item's id.")],
    /,
    *,
    prior: SavedPrior = None,
    utilities: Utilities = None,
    output: Output = None,
    groups: GroupFlags = None,
    reading: CatalogueFlags | None = None,
) -> None:
    """Say why one item scores as it does: catalogue, groups, covariates and own ratings."""
    options = checked_options(output, (file, prior), groups, reading)
    emit(_opened(file, prior, utilities, options).explain(item_id), output)


def _opened(file: str, prior: str | None, utilities: str | None, options: dict[str, Any]) -> Any:
    """Load a saved posterior, or make one from ratings."""
    from rankprior.storage import is_posterior

    if not is_posterior(file):
        return rp.posterior(file, prior, read_utilities(utilities), **options)
    given = {"prior": prior, "utilities": utilities}
    if unused := [*options, *filter(given.get, given)]:
        raise InputError(f"A saved posterior is complete, so {keywords(unused)} cannot apply.")
    return rp.load(file)
