"""Figures. Each function draws on the Matplotlib axes it is given, or on new ones, and returns them."""

from rankprior.present.plots.choice import contention
from rankprior.present.plots.raters import by_position, divergence, task_scores, workers

__all__ = ["by_position", "contention", "divergence", "task_scores", "workers"]
