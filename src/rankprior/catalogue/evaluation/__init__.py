"""Tests of a prior and of a ranking."""
