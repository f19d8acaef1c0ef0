"""The study of Talton et al. (2019) as functions, to run on your own or simulated choices."""

from rankprior.choice.design import design
from rankprior.choice.figures import figures
from rankprior.choice.measures import (
    agreement,
    categories,
    contention,
    display_differences,
    reliability,
    time_to_rank,
)

__all__ = [
    "agreement",
    "categories",
    "contention",
    "design",
    "display_differences",
    "figures",
    "reliability",
    "time_to_rank",
]
