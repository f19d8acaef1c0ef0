"""Simulated catalogues, marketplaces and crowds."""
