"""Commands that write a report, or a prior as SQL."""

import logging
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

import rankprior as rp
from rankprior.cli.flags import (
    CatalogueFlags,
    ChoiceFlags,
    Destination,
    File,
    Gold,
    GroupFlags,
    SavedPrior,
    Seed,
    Shown,
    Split,
    Utilities,
    WorkerFlags,
    merged,
    read_gold,
    read_utilities,
)
from rankprior.cli.messages import with_flags
from rankprior.cli.output import checked_options

log = logging.getLogger(__name__)


def report(
    file: File,
    /,
    *,
    output: Destination,
    kind: Literal["auto", "catalogue", "raters", "choice"] = "auto",
    prior: SavedPrior = None,
    seed: Seed = 0,
    groups: GroupFlags = None,
    gold: Gold = None,
    split: Split = None,
    display: Shown = None,
    workers: WorkerFlags = None,
    choices: ChoiceFlags = None,
    reading: CatalogueFlags | None = None,
) -> None:
    """Write one HTML page about a catalogue, a panel of raters or a choice experiment.

    Parameters
    ----------
    output
        The HTML file to write.
    kind
        auto takes pairs for choices, a column of workers for raters, and else a catalogue.
    """
    from rankprior.present.report.write import write_report

    named = {"prior": prior, "gold": read_gold(gold), "split": split, "display": display}
    options = merged(named, groups, workers, choices, reading)
    paths = (file, prior, options.get("items"))
    write_report(file, output, kind, seed, options, lambda note: with_flags(note, paths))
    log.info("Wrote %s.", output)


def export(
    prior: str,
    /,
    *,
    to: str,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    utilities: Utilities = None,
    levels: str | None = None,
    up: str | None = None,
    down: str | None = None,
    mean: str | None = None,
    count: str | None = None,
    rating: str | None = None,
) -> None:
    """Write the damped mean nearest to a prior as a SQL expression.

    Parameters
    ----------
    prior
        A saved or shipped prior.
    to
        postgres, duckdb, sqlite, spark, or another dialect of SQLGlot.
    output
        Write here instead of to standard output.
    levels
        The columns of counts per level, lowest first and separated by commas. By default n1, n2...
    up
        The column of up votes. By default up.
    down
        The column of down votes. By default down.
    mean
        The column of mean ratings.
    count
        The column with each item's number of ratings.
    rating
        The column of single ratings, for an aggregate to use with GROUP BY.
    """
    from rankprior.io.atomic import replacing

    checked_options(output, (prior,), is_table=False)
    worth = read_utilities(utilities)
    score = rp.export_sql(
        prior, to, worth, levels=levels, up=up, down=down, mean=mean, count=count, rating=rating
    )
    if output is None:
        print(score.sql)
    else:
        with replacing(output) as draft:
            draft.write_text(score.sql + "\n", encoding="utf-8")
    log.info("%s", score.description)
