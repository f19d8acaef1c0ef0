"""The options that say how to read a catalogue."""

from typing import Literal, TypedDict

from rankprior.tables.options import FileOptions, LevelNames, Span


class ColumnOptions(TypedDict, total=False):
    """Which columns hold the ratings. Each is found by its usual name unless set.

    Parameters
    ----------
    item
        The column of item ids.
    rating
        The column of single ratings, for one row per rating.
    up
        The column of up votes.
    down
        The column of down votes.
    successes
        The column of successes.
    trials
        The column of trials.
    levels
        The columns of counts per level, lowest first and separated by commas.
    mean
        The column of mean ratings.
    count
        The column with each item's number of ratings.
    scale
        The rating scale, as LOW:HIGH or LOW:HIGH:STEP.
    duplicates
        What to do with an item on several rows of a table of counts.
    """

    item: str
    rating: str
    up: str
    down: str
    successes: str
    trials: str
    levels: LevelNames
    mean: str
    count: str
    scale: Span
    duplicates: Literal["error", "sum", "first"]


class ReadOptions(ColumnOptions, FileOptions):
    """Every option of `read_ratings`."""
