"""The command for rater panels."""

import logging
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

import rankprior as rp
from rankprior.cli.flags import (
    Destination,
    File,
    FileFlags,
    Gold,
    Hyperpriors,
    Interval,
    RatingFlags,
    Seed,
    Split,
    WorkerFlags,
    merged,
    read_assignments,
    read_gold,
)
from rankprior.errors import InputError
from rankprior.raters.options import MOST_SWEEPS

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)

TABLES = ("tasks", "workers", "shift", "conditions", "effects")
ANALYSES = ("agreement", "by_position", "divergence", "saturation_region")
CHECKS = ("predictive_check", "compare", "placebo")
# A user's own file may well have one of these names, so ours is known by its header.
HEADERS = {
    "conditions": b"condition,score,lower,upper",
    "effects": b"covariate,effect,lower,upper",
    "contrasts": b"a,b,difference,lower,upper",
}


def raters(
    file: File,
    /,
    *,
    output: Destination,
    likelihood: Literal["auto", "rounded", "normal"] = "auto",
    saturation: str = "sequence",
    slope: Annotated[bool | None, Parameter(negative="--no-slope")] = None,
    drift: Annotated[bool | None, Parameter(negative="--no-drift")] = None,
    carry: Annotated[bool | None, Parameter(negative="--no-carry")] = None,
    screen: Annotated[bool, Parameter(negative="--no-screen")] = True,
    covariates: str | None = None,
    gold: Gold = None,
    split: Split = None,
    checks: bool = False,
    interval: Interval = 0.9,
    method: Literal["auto", "gibbs", "nuts"] = "auto",
    hyperpriors: Hyperpriors = None,
    most_sweeps: int = MOST_SWEEPS,
    seed: Seed = 0,
    workers: WorkerFlags = None,
    ratings: RatingFlags = None,
    layout: FileFlags = None,
) -> None:
    """Estimate task scores, and each worker's bias, reliability and saturation shift.

    Parameters
    ----------
    output
        The folder for tasks.csv, workers.csv, shift.csv, further tables and fit.nc.
    likelihood
        rounded respects the steps and ends of the scale; normal is for continuous scores.
    saturation
        sequence, variance, none, or the name of a column of flags.
    slope
        Let workers differ in how much of the scale they use. On by default.
    drift
        Let ratings drift with position. On by default with a shift.
    carry
        Let a rating follow the worker's previous one. On by default with drift.
    screen
        Set aside workers who are clearly constant, careless or contrary.
    covariates
        Columns that may move single ratings, separated by commas.
    checks
        Also write a predictive check, a comparison on held-out workers and the shuffles' results.
    method
        The sampler. auto is gibbs.
    most_sweeps
        The longest that a Gibbs chain may run.
    """
    from rankprior.io.atomic import check_folder, make_folder
    from rankprior.io.writing import write_table

    names = (*TABLES, "contrasts", *ANALYSES, *CHECKS)
    check_folder(output, [*(f"{name}.csv" for name in names), "fit.nc"], file)
    fit: Any = rp.fit_raters(
        file,
        seed,
        likelihood=likelihood,
        saturation=saturation,
        slope=slope,
        drift=drift,
        carry=carry,
        screen=screen,
        covariates=covariates or (),
        gold=read_gold(gold),
        split=split,
        interval=interval,
        method=method,
        hyperpriors=read_assignments(hyperpriors, "--hyperpriors"),
        most_sweeps=most_sweeps,
        **merged(workers, ratings, layout),
    )
    tables = {name: getattr(fit, name) for name in TABLES}
    tables["contrasts"] = _table(fit, "contrasts", of="conditions")
    tables |= {name: _table(fit, name) for name in ANALYSES}
    tables |= {name: _table(fit, name, seed=seed) if checks else None for name in CHECKS}
    make_folder(output)
    earlier_run = (output / "fit.nc").exists()
    fit.save(output / "fit.nc")
    for name, table in tables.items():
        path = output / f"{name}.csv"
        if table is not None:
            write_table(table, path)
        elif earlier_run and _is_ours(path):
            path.unlink()
            log.info("Removed %s, which belonged to the earlier fit.", path)
    log.info("Wrote the results to %s.", output)


def _is_ours(path: Path) -> bool:
    if not path.exists():
        return False
    with path.open("rb") as file:
        return HEADERS.get(path.stem, b"") in file.read(99)


def _table(fit: Any, name: str, **options: Any) -> "pd.DataFrame | None":
    """Return one of a fit's tables, if its panel has what that needs."""
    with suppress(InputError):
        return getattr(fit, name)(**options)
    return None
