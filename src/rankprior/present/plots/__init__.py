"""Figures for each family of model."""
