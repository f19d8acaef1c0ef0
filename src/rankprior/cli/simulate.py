"""Commands that simulate."""

from typing import Annotated, Literal

from cyclopts import App, Parameter

import rankprior as rp
from rankprior.cli.flags import (
    CatalogueFlags,
    DisplayFlags,
    File,
    FileFlags,
    Model,
    Output,
    Seed,
    read_numbers,
)
from rankprior.cli.output import checked_options, emit
from rankprior.io.options import split_list

Prior = Annotated[str, Parameter(help="The saved or shipped prior that items come from.")]
Items = Annotated[int, Parameter(help="How many items.")]
Shift = Annotated[float, Parameter(help="The crowd's shift after using the top of the scale.")]
Tasks = Annotated[int, Parameter(help="How many tasks.")]


def catalogue(
    *,
    prior: Prior = "reference_stars",
    n_items: Items = 1000,
    median: Annotated[float, Parameter(help="The median number of ratings.")] = 12,
    tail: Annotated[float, Parameter(help="The standard deviation of their log.")] = 1.8,
    output: Output = None,
    seed: Seed = 0,
) -> None:
    """Draw a catalogue with long-tailed numbers of ratings, and its true means."""
    checked_options(output, (prior,))
    emit(rp.simulate.catalogue(prior, n_items, median=median, tail=tail, seed=seed), output)


def marketplace(
    *,
    prior: Prior = "reference_votes",
    policies: str = "raw_mean,wilson,mean,thompson",
    n_items: Items = 200,
    steps: int = 400,
    runs: int = 20,
    output: Output = None,
    seed: Seed = 0,
) -> None:
    """Compare ranking policies by regret, and by how long a good new item stays buried.

    Parameters
    ----------
    policies
        mean, thompson or classic scores, separated by commas.
    steps
        How many times the items are ranked and rated.
    runs
        How many markets to average.
    """
    checked_options(output, (prior,))
    table = rp.simulate.marketplace(
        prior, policies, n_items=n_items, steps=steps, runs=runs, seed=seed
    )
    measures = {
        "regret": ("regret", "mean"),
        "regret_se": ("regret", "sem"),
        "buried": ("buried", "median"),
        "found": ("found", "mean"),
    }
    emit(table.groupby("policy", sort=False).agg(**measures).reset_index(), output)


def rank_history(
    file: File,
    /,
    *,
    follow: str,
    methods: str = "fitted,raw_mean",
    points: int = 30,
    output: Output = None,
    seed: Seed = 0,
    reading: CatalogueFlags | None = None,
) -> None:
    """Follow items' percentile ranks as the ratings arrive.

    Parameters
    ----------
    follow
        The ids to follow, separated by commas.
    methods
        fitted, classic scores or priors, separated by commas.
    points
        How many times to rank along the way.
    """
    options = checked_options(output, (file, *split_list(methods)), reading)
    emit(
        rp.simulate.rank_history(file, follow, methods, points=points, seed=seed, **options), output
    )


def crowd_error(*, output: Output = None, seed: Seed = 0) -> None:
    """Show the error of a crowd's average as it grows, for independent and correlated guesses."""
    checked_options(output)
    emit(rp.simulate.crowd_error(seed=seed), output)


def panel(
    *,
    workers: int = 44,
    tasks: Tasks = 25,
    shift: Shift = 0.6,
    design: Literal["forward_reverse", "forward", "random", "none"] = "forward_reverse",
    tasks_each: int | None = None,
    careless: int = 0,
    contrary: int = 0,
    output: Output = None,
    seed: Seed = 0,
) -> None:
    """Simulate a rating study, for the raters command.

    Parameters
    ----------
    workers
        How many workers.
    design
        The order in which workers see the tasks.
    tasks_each
        For a sparse crowd, how many random tasks each worker rates.
    careless
        How many workers answer at random.
    contrary
        How many workers answer in reverse.
    """
    checked_options(output)
    study = rp.simulate.panel(
        workers,
        tasks,
        shift=shift,
        design=design,
        tasks_each=tasks_each,
        careless=careless,
        contrary=contrary,
        seed=seed,
    )
    emit(study.ratings, output)


def shift_power(
    *,
    shift: Shift,
    workers: Annotated[
        str, Parameter(help="How many workers to try, separated by commas.")
    ] = "10,20,40,80",
    tasks: Tasks = 25,
    studies: Annotated[int, Parameter(help="How many studies to fit at each size.")] = 20,
    output: Output = None,
    seed: Seed = 0,
) -> None:
    """Estimate how many workers a study needs to find a shift."""
    checked_options(output)
    sizes = read_numbers(workers, int, "--workers")
    emit(rp.simulate.shift_power(shift, sizes, studies=studies, tasks=tasks, seed=seed), output)


def crowd(
    file: Annotated[
        str | None, Parameter(help="Pairs to show. By default, the paper's design.")
    ] = None,
    /,
    *,
    model: Model = None,
    people: Annotated[int, Parameter(help="How many people.")] = 100,
    pairs_each: Annotated[
        int | None, Parameter(help="How many random pairs each one sees.")
    ] = None,
    output: Output = None,
    seed: Seed = 0,
    shown: DisplayFlags = None,
    layout: FileFlags = None,
) -> None:
    """Simulate people choosing between pairs, for the fit-choice command."""
    options = checked_options(output, (file, model), shown, layout)
    pairs = rp.study.design(seed) if file is None else file
    emit(
        rp.simulate.crowd(pairs, model, people, pairs_each=pairs_each, seed=seed, **options), output
    )


def build_app() -> App:
    app = App(name="simulate", help="Simulate catalogues, markets, rating studies and choices.")
    for command in (catalogue, marketplace, rank_history, crowd_error, panel, shift_power, crowd):
        app.command(command)
    return app
