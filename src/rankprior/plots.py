"""Figures. Each draws on the Matplotlib axes it is given, or new ones, and returns them."""

from rankprior.present.plots.catalogue import (
    crowd_error,
    evaluation,
    marketplace,
    prior,
    rank_history,
    shrinkage,
    top_items,
)
from rankprior.present.plots.choice import choice_fit, contention
from rankprior.present.plots.groups import curve, groups
from rankprior.present.plots.raters import by_position, divergence, task_scores, workers

__all__ = [
    "by_position",
    "choice_fit",
    "contention",
    "crowd_error",
    "curve",
    "divergence",
    "evaluation",
    "groups",
    "marketplace",
    "prior",
    "rank_history",
    "shrinkage",
    "task_scores",
    "top_items",
    "workers",
]
