"""The command that writes a report."""

import logging
from typing import Literal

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
    WorkerFlags,
    merged,
    read_gold,
)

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
    own = {"gold": read_gold(gold), "split": split, "display": display}
    rp.report(
        file, output, kind, prior=prior, seed=seed, **merged(own, groups, workers, choices, reading)
    )
    log.info("Wrote %s.", output)
