"""The command that writes a prior as SQL."""

import logging
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import rankprior as rp
from rankprior.cli.flags import Utilities, read_utilities
from rankprior.cli.output import checked_options

log = logging.getLogger(__name__)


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
