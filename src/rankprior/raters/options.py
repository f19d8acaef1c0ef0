"""The options that say how to read a panel and which model to fit."""

from dataclasses import dataclass
from typing import Literal, TypedDict

from rankprior.tables.options import FileOptions, Span


class PanelColumns(TypedDict, total=False):
    """Which columns hold the panel. Each is found by its usual name unless set.

    Parameters
    ----------
    worker
        The column that says who gave the rating.
    task
        The column that says what was rated.
    rating
        The column of ratings.
    position
        The column with each rating's place in its worker's sequence.
    time
        The column of times, which can stand in for positions.
    time_format
        How times are written, such as %d/%m/%Y, where that is ambiguous.
    order
        The column that names the order a worker saw, such as forward or reverse.
    scale
        The rating scale, as LOW:HIGH or LOW:HIGH:STEP.
    """

    worker: str
    task: str
    rating: str
    position: str
    time: str
    time_format: str
    order: str
    scale: Span


class PanelOptions(PanelColumns, FileOptions):
    """Every option for reading a panel."""


type Likelihood = Literal["auto", "rounded", "normal"]
type Sampler = Literal["auto", "gibbs", "nuts"]


@dataclass(frozen=True)
class Settings:
    """The parts of the model that the user asked for. None leaves the choice to the panel."""

    likelihood: Likelihood = "auto"
    saturation: str = "sequence"
    slope: bool | None = None
    drift: bool | None = None
