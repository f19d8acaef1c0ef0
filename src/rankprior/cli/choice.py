"""Commands for choices between two items."""

from typing import Any, Literal

import rankprior as rp
from rankprior.cli.flags import (
    CatalogueFlags,
    ChoiceFlags,
    Destination,
    DisplayFlags,
    File,
    FileFlags,
    Hyperpriors,
    Interval,
    Method,
    Model,
    Output,
    Seed,
    Shown,
    Top,
    read_assignments,
)
from rankprior.cli.output import checked_options, emit


def choose(
    file: File,
    /,
    *,
    model: Model = None,
    output: Output = None,
    interval: Interval = 0.9,
    top: Top = None,
    shown: DisplayFlags = None,
    layout: FileFlags = None,
) -> None:
    """Predict the share of people who pick A from each pair."""
    options = checked_options(output, (file, model), shown, layout)
    emit(rp.choose(file, model, interval, **options), output, top)


def fit_choice(
    file: File,
    /,
    *,
    output: Destination,
    rule: Literal["proportion", "difference", "laplace", "wilson"] | None = None,
    method: Method = "auto",
    hyperpriors: Hyperpriors = None,
    seed: Seed = 0,
    shown: DisplayFlags = None,
    columns: ChoiceFlags = None,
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
    options = checked_options(output, (file,), shown, columns, layout, is_table=False)
    chosen = read_assignments(hyperpriors, "--hyperpriors")
    fit = rp.fit_choice(file, seed, rule=rule, method=method, hyperpriors=chosen, **options)
    fit.save(output)
    emit(fit.summary(), None)


def crowd(
    file: File,
    /,
    *,
    model: Model = None,
    inversions: bool = False,
    display: Shown = None,
    output: Output = None,
    top: Top = None,
    reading: CatalogueFlags | None = None,
) -> None:
    """Rank a catalogue as the crowd would.

    Parameters
    ----------
    inversions
        Take the file as a ranking, and list the neighbours that people would swap.
    """
    from rankprior.choice.result import read_catalogue

    options: Any = checked_options(output, (file, model), reading)
    fit, catalogue = read_catalogue(file, model, options, in_order=inversions)
    emit((fit.inversions if inversions else fit.rank)(catalogue, display), output, top)
