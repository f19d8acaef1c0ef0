"""Simulators, for checking a method or planning a study."""

from rankprior.raters.simulation import SimulatedPanel, panel, shift_power

__all__ = ["SimulatedPanel", "panel", "shift_power"]
