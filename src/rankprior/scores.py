"""The classic ranking formulas, as vectorised functions."""

from rankprior.catalogue.scores import *  # noqa: F403
from rankprior.catalogue.scores import __all__ as __all__
