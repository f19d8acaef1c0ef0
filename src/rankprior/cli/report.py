"""The command that writes a report."""

import logging
from pathlib import Path
from typing import Annotated, Literal, TypedDict

from cyclopts import Parameter

import rankprior as rp
from rankprior.choice.options import Display
from rankprior.cli.catalogue import ColumnFlags, GroupFlags, SavedPrior
from rankprior.cli.common import File, FileFlags, Seed, merged

log = logging.getLogger(__name__)


class StudyOptions(TypedDict, total=False):
    """Options for panels and choice experiments.

    Parameters
    ----------
    worker
        The column that says who gave the rating.
    task
        The column that says what was rated.
    position
        The column with each rating's place in its worker's sequence.
    order
        The column that names the order a worker saw.
    split
        A column whose values are fitted separately, each on its own scale.
    chosen
        The column that says a or b.
    person
        The column that says who chose.
    display
        How votes were shown, for a table without a display column.
    """

    worker: str
    task: str
    position: str
    order: str
    split: str
    chosen: str
    person: str
    display: Display


def report(
    file: File,
    /,
    *,
    output: Annotated[Path, Parameter(alias="-o")],
    kind: Literal["auto", "catalogue", "raters", "choice"] = "auto",
    prior: SavedPrior = None,
    seed: Seed = 0,
    columns: ColumnFlags = None,
    groups: GroupFlags = None,
    study: Annotated[StudyOptions | None, Parameter(name="*", group="Panels and choices")] = None,
    layout: FileFlags = None,
) -> None:
    """Write one HTML page about a catalogue, a panel of raters or a choice experiment.

    Parameters
    ----------
    output
        The HTML file to write.
    kind
        auto takes pairs for choices, a column of workers for raters, and else a catalogue.
    """
    rp.report(file, output, kind, prior=prior, seed=seed, **merged(columns, groups, study, layout))
    log.info("Wrote %s.", output)
