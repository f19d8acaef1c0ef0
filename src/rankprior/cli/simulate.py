"""Commands that simulate."""

from typing import Annotated, Literal

from cyclopts import App, Parameter

import rankprior as rp
from rankprior.cli.catalogue import ColumnFlags
from rankprior.cli.choice import Model, PairFlags
from rankprior.cli.common import File, FileFlags, Output, Seed, check_output, emit, merged
from rankprior.tables.options import split_list

Source = Annotated[str, Parameter(help="The saved or shipped prior that items come from.")]
Items = Annotated[int, Parameter(help="How many items.")]
Shift = Annotated[float, Parameter(help="The crowd's shift after using the top of the scale.")]
Tasks = Annotated[int, Parameter(help="How many tasks.")]


def catalogue(
    *,
    prior: Source = "reference_stars",
    items: Items = 1000,
    median: Annotated[float, Parameter(help="The median number of ratings.")] = 12,
    output: Output = None,
    seed: Seed = 0,
) -> None:
    """Draw a catalogue with long-tailed numbers of ratings, and its true means."""
    check_output(output, prior)
    emit(rp.simulate.catalogue(prior, items, median=median, seed=seed), output)


def marketplace(
    *,
    prior: Source = "reference_votes",
    policies: str = "raw_mean,wilson,mean,thompson",
    items: Items = 200,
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
    check_output(output, prior)
    table = rp.simulate.marketplace(
        prior, split_list(policies), items=items, steps=steps, runs=runs, seed=seed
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
    follow: Annotated[str, Parameter(help="The ids to follow, separated by commas.")],
    methods: Annotated[
        str, Parameter(help="fitted, classic scores or priors, with commas.")
    ] = "fitted,raw_mean",
    output: Output = None,
    seed: Seed = 0,
    columns: ColumnFlags = None,
    layout: FileFlags = None,
) -> None:
    """Follow items' percentile ranks as the ratings arrive."""
    check_output(output, file, *split_list(methods))
    emit(
        rp.simulate.rank_history(
            file, split_list(follow), split_list(methods), seed=seed, **merged(columns, layout)
        ),
        output,
    )


def crowd_error(*, output: Output = None, seed: Seed = 0) -> None:
    """Show the error of a crowd's average as it grows, for independent and correlated guesses."""
    check_output(output)
    emit(rp.simulate.crowd_error(seed=seed), output)


def panel(
    *,
    workers: int = 44,
    tasks: Tasks = 25,
    shift: Shift = 0.6,
    order: Literal["forward_reverse", "forward", "random", "none"] = "forward_reverse",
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
    order
        The order in which they see the tasks.
    tasks_each
        For a sparse crowd, how many random tasks each worker rates.
    careless
        How many of them answer at random.
    contrary
        How many of them answer in reverse.
    """
    check_output(output)
    study = rp.simulate.panel(
        workers,
        tasks,
        shift=shift,
        order=order,
        tasks_each=tasks_each,
        careless=careless,
        contrary=contrary,
        seed=seed,
    )
    emit(study.ratings, output)


def shift_power(
    *,
    shift: Shift,
    workers: Annotated[list[int] | None, Parameter(help="A size to try. May be repeated.")] = None,
    tasks: Tasks = 25,
    studies: Annotated[int, Parameter(help="How many studies to fit at each size.")] = 20,
    output: Output = None,
    seed: Seed = 0,
) -> None:
    """Estimate how many workers a study needs to find a shift."""
    check_output(output)
    emit(
        rp.simulate.shift_power(
            shift, workers or (10, 20, 40, 80), studies=studies, tasks=tasks, seed=seed
        ),
        output,
    )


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
    columns: PairFlags = None,
    layout: FileFlags = None,
) -> None:
    """Simulate people choosing between pairs, for the fit-choice command."""
    check_output(output, file, model)
    shown = rp.study.design(seed) if file is None else file
    emit(
        rp.simulate.crowd(
            shown, model, people, pairs_each=pairs_each, seed=seed, **merged(columns, layout)
        ),
        output,
    )


def build_app() -> App:
    app = App(name="simulate", help="Simulate catalogues, markets, rating studies and choices.")
    for command in (catalogue, marketplace, rank_history, crowd_error, panel, shift_power, crowd):
        app.command(command)
    return app
