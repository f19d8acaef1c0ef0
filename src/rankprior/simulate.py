"""Simulators, for checking a method or planning a study."""

from rankprior.catalogue.simulation import catalogue, crowd_error, marketplace, rank_history
from rankprior.choice.simulation import crowd
from rankprior.raters.simulation import SimulatedPanel, panel, shift_power

__all__ = [
    "SimulatedPanel",
    "catalogue",
    "crowd",
    "crowd_error",
    "marketplace",
    "panel",
    "rank_history",
    "shift_power",
]
