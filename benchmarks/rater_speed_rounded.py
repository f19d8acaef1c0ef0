"""Speed of the rater model with rounded ratings."""

from benchmarks.rater_speed import race


def against_pymc():
    """As above, with ratings rounded and clipped. The baseline takes a quarter of an hour."""
    return race("rounded")


TABLES = [against_pymc]
