"""The options that say how to read a catalogue."""

from typing import Literal, TypedDict

from rankprior.io.options import Anything, FileOptions, LevelNames, Names, RatingColumns

DUPLICATES = ("error", "sum", "first", "last")


class ColumnOptions(TypedDict, total=False):
    """Which columns hold the ratings. Each is found by its usual name unless set.

    Parameters
    ----------
    item
        The column of item ids, or several that make a key, separated by commas.
    user
        The column that says who gave each rating. A user's latest rating of an item counts.
    up
        The column of up votes.
    down
        The column of down votes.
    successes
        The column of successes, as counts or percentages.
    trials
        The column of trials.
    levels
        The columns of counts per level, lowest first and separated by commas, or one of histograms.
    mean
        The column of mean ratings.
    count
        The column with each item's number of ratings.
    duplicates
        What to do with an item on several rows of counts, by default error, or with a user's
        repeated ratings of an item, by default last.
    items
        A second table with a row per item. Its columns and its unrated items join the ranking.
    weight
        The column that says how much each rating counts.
    half_life
        The age at which a rating counts for half, such as 90d or 1y.
    as_of
        The time from which ages are measured, or latest. Later ratings are left out.
    """

    item: Names
    user: str
    up: str
    down: str
    successes: str
    trials: str
    levels: LevelNames
    mean: str
    count: str
    duplicates: Literal["error", "sum", "first", "last"]
    items: Anything
    weight: str
    half_life: Anything
    as_of: Anything


class ReadOptions(ColumnOptions, RatingColumns, FileOptions):
    """Every option of `read_ratings`."""


class GroupOptions(TypedDict, total=False):
    """What a fitted prior may depend on.

    Parameters
    ----------
    group
        Item columns of labels, separated by commas. Each label shifts its items' prior. Write
        category/brand for brands within categories.
    group_separator
        The text between the labels of an item that is in several groups. By default |.
    covariates
        Item columns of numbers, separated by commas. Each may have a curved effect.
    by_count
        Let the prior depend on the number of ratings. A down vote can then raise a score.
    """

    group: Names
    group_separator: str
    covariates: Names
    by_count: bool


class PriorOptions(ReadOptions, GroupOptions):
    """Every option for reading a catalogue and grouping its prior."""
