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
    """

    worker: str
    task: Names
    position: str
    order: str


class PanelOptions(WorkerColumns, RatingColumns, FileOptions):
    """Every option for reading a panel."""


MOST_SWEEPS = 128_000

type Likelihood = Literal["auto", "rounded", "normal"]
type Sampler = Literal["auto", "gibbs", "nuts"]


@dataclass(frozen=True)
class Settings:
    """The parts of the model that the user asked for. `terms` turns some on or off by name."""

    likelihood: Likelihood = "auto"
    saturation: str = "sequence"
    terms: Mapping[str, bool] = field(default_factory=dict)
