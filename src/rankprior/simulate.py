"""Simulators, for checking a method or planning a study."""

from rankprior.catalogue.simulation.catalogues import catalogue
from rankprior.catalogue.simulation.crowd_error import crowd_error
from rankprior.catalogue.simulation.marketplace import marketplace
from rankprior.catalogue.simulation.rank_history import rank_history
from rankprior.choice.simulation import crowd
from rankprior.raters.power import shift_power
from rankprior.raters.simulation import SimulatedPanel, panel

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
