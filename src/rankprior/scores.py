"""The classic ranking formulas, as vectorised functions."""

from rankprior.counts.scores import *  # noqa: F403
from rankprior.counts.scores import __all__ as __all__
