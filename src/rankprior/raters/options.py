"""The options that say how to read a panel and which model to fit."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, TypedDict

from rankprior.io.options import FileOptions, Names, RatingColumns


class WorkerColumns(TypedDict, total=False):
    """Which columns say who rated what, and in which order. Each has usual names.

    Parameters
    ----------
    worker
        The column that says who gave the rating.
    task
        The column that says what was rated, or several that make a key, separated by commas.
    position
        The column with each rating's place in its worker's sequence.
    order
        The column that names the order a worker saw, such as forward or reverse.
    condition
        The column with the system or treatment that each task belongs to.
    block
        A column that crosses the conditions, such as the document that each system worked on.
    """

    worker: str
    task: Names
    position: str
    order: str
    condition: str
    block: str


class PanelOptions(WorkerColumns, RatingColumns, FileOptions, total=False):
    """Every option for reading a panel.

    Parameters
    ----------
    covariates
        Columns that may move single ratings, separated by commas.
    """

    covariates: Names


MOST_SWEEPS = 128_000
OPTIONAL_TERMS = ("slope", "drift", "carry")

type Likelihood = Literal["auto", "rounded", "normal"]
type Sampler = Literal["auto", "gibbs", "nuts"]


@dataclass(frozen=True)
class Settings:
    """The parts of the model that the user asked for. `terms` turns some on or off by name."""

    likelihood: Likelihood = "auto"
    saturation: str = "sequence"
    terms: Mapping[str, bool] = field(default_factory=dict)
    trend: bool = True
