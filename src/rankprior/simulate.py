"""Simulators, for checking a method or planning a study."""

from rankprior.choice.design import crowd
from rankprior.raters.simulation import SimulatedPanel, panel, shift_power

__all__ = ["SimulatedPanel", "crowd", "panel", "shift_power"]
