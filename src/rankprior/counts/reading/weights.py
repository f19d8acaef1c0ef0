"""Each rating's weight and time, as expressions, so that a long table never leaves its engine."""

from dataclasses import replace
from typing import Any

import narwhals as nw
import numpy as np

from rankprior.counts.weighting import Weighting
from rankprior.errors import InputError, listing
from rankprior.io.names import candidates, chosen_column, only
from rankprior.io.numbers import read_count_columns
from rankprior.io.reshaping import View
from rankprior.io.table import Cells, Frame, Table, collect_rows
from rankprior.io.times import DAY, numeric_clock, read_times
from rankprior.io.vocabulary import TIME_NAMES

WEIGHT, TIME, FREQUENCY = "_rankprior_weight", "_rankprior_time", "_rankprior_frequency"

PLAIN_NUMBER = r"^\d+(?:\.\d+)?(?:[eE][-+]?\d+)?$"
ISO_DATE = r"^\d{4}-(?:0[1-9]|1[0-2])-(?:0[1-9]|[12]\d|3[01])"
ISO_TIME = r"[T ]\d\d:\d\d:\d\d(?:\.0+)?(?:Z|\+00(?::00)?)?"
ISO_PARTS = ((0, 4), (5, 2), (8, 2), (11, 2), (14, 2), (17, 2))


class Weights:
    """A log's `WEIGHT`, `TIME` and `FREQUENCY`. Oddly written ones are read in memory.

    `shuffle` gives every rating a random time between 0 and 1 instead.
    """

    def __init__(
        self,
        table: Table,
        others: list[str],
        weighting: Weighting,
        shuffle: np.random.Generator | None = None,
        frequency: str | None = None,
    ) -> None:
        self.table, self.time = table, None
        self._amounts = {FREQUENCY: frequency} if frequency else {}
        expressions: dict[str, nw.Expr | None] = {}
        if weighting.weight is not None:
            self._amounts[WEIGHT] = chosen_column(
                table.columns, weighting.weight, "weight", table.name
            )
        for amount, name in self._amounts.items():
            found = number_expression(table, name)
            expressions[amount] = found and found[0]
        if weighting.uses_time and shuffle is None:
            self.time = time_column(table, weighting) or only([], "time", table.name, table.columns)
            expressions[TIME] = (
                None if weighting.time_format else seconds_expression(table, self.time)
            )
        self.columns = [name for name in (*self._amounts.values(), self.time) if name]
        self._expressions = {name: each for name, each in expressions.items() if each is not None}
        if shuffle is not None or len(self._expressions) < len(expressions):
            self.table, self._expressions = self._in_memory(others, weighting, shuffle), {}

    def attach(self, frame: Frame) -> Frame:
        return frame.with_columns(**self._expressions) if self._expressions else frame

    def moment(self, share: float) -> float:
        """Return the time by which this share of the ratings had been given."""
        time = nw.col(TIME)
        found = time.max() if share == 1 else time.quantile(share, interpolation="linear")
        return float(
            self.table.collect(lambda frame: self.attach(frame).select(found))[TIME]
            .fillna(0)
            .iloc[0]
        )

    def settled(self, weighting: Weighting) -> Weighting:
        """Give `latest` its value."""
        return replace(weighting, as_of=self.moment(1)) if weighting.latest else weighting

    def recorded(self, weighting: Weighting) -> Weighting:
        """Return the weighting as a catalogue keeps it: with the column of times that was used."""
        return replace(weighting, time=self.time) if weighting.changes_counts else Weighting()

    def of_each_rating(self, weighting: Weighting) -> nw.Expr:
        weight = nw.col(WEIGHT) if weighting.weight else nw.lit(1.0, nw.Float64)
        if weighting.as_of is None:
            return weight
        age = weighting.as_of - nw.col(TIME)
        if weighting.half_life:
            halvings = (age / weighting.half_life).clip(0, 1000)
            weight = weight * (halvings * -np.log(2)).exp()
        return (age >= 0).cast(nw.Float64) * weight

    def _in_memory(
        self, others: list[str], weighting: Weighting, shuffle: np.random.Generator | None
    ) -> Table:
        table = self.table
        if table.is_remote and shuffle is None:
            raise InputError(
                f"On Spark, {listing(self.columns)} must have no blanks, weights must be numbers "
                "from 0 up, and times must be timestamps, dates, Unix times or ISO text in UTC."
            )
        rows = collect_rows(table, list(dict.fromkeys([*others, *self.columns])))
        for amount, name in self._amounts.items():
            cells = Cells.of(table, rows, name)
            (numbers,) = read_count_columns([cells])
            role = amount.rpartition("_")[2]
            cells.refuse(np.isnan(numbers), f"is no {role}. Fill it in or remove the row.")
            rows = rows.assign(**{amount: numbers})
        if self.time:
            rows = rows.assign(
                **{TIME: read_times(Cells.of(table, rows, self.time), weighting.time_format)}
            )
        elif shuffle is not None:
            rows = rows.assign(**{TIME: shuffle.random(len(rows))})
        return View.in_memory(table, rows, rows.index.to_numpy())


def time_column(table: Table, weighting: Weighting) -> str | None:
    """Return the column of times that the user named or that has a usual name, if there is one."""
    if weighting.time is not None:
        return chosen_column(table.columns, weighting.time, "time", table.name)
    found = candidates(table.columns, TIME_NAMES)
    return only(found, "time", table.name, table.columns) if found else None


def refuse_weighting(weighting: Weighting, source: str) -> None:
    if weighting.changes_counts:
        raise InputError(
            f"{source} has one row per item. Weights and decay need one row per rating."
        )


def number_expression(table: Table, name: str) -> tuple[nw.Expr, float, float] | None:
    """Return a column of finite numbers that are not negative, with its least and greatest."""
    kind = table.frame.collect_schema()[name]
    if kind == nw.String:
        plain = r"^\d+$" if table.decimal == "," or not table.comma_separated else PLAIN_NUMBER
        if not _all(table, nw.col(name).str.contains(plain)):
            return None
    elif not kind.is_numeric():
        return None
    number = nw.col(name).cast(nw.Float64)
    sound = (number.is_finite() & (number >= 0)).fill_null(False).cast(nw.Int64)
    found = table.collect(
        lambda frame: frame.select(low=number.min(), high=number.max(), sound=sound.min())
    )
    low, high, is_sound = found.to_numpy(float, na_value=np.nan)[0]
    return (number, float(low), float(high)) if is_sound == 1 else None


def seconds_expression(table: Table, name: str) -> nw.Expr | None:
    """Return a column of times, none of them blank, as seconds since 1970."""
    kind: Any = table.frame.collect_schema()[name]
    column = nw.col(name)
    if kind in (nw.Date, nw.Datetime):
        if not _all(table, ~column.is_null()):
            return None
        zoned = kind == nw.Datetime and kind.time_zone not in (None, "UTC")
        if kind == nw.Datetime and kind.time_zone and table.is_remote:
            return column.cast(nw.Float64)
        if zoned and table.frame.implementation.is_duckdb():
            return None  # Narwhals cannot change a DuckDB connection's zone
        when = (column.dt.convert_time_zone("UTC") if zoned else column).dt
        parts = [when.year(), when.month(), when.day()]
        if kind == nw.Datetime:
            parts += [when.hour(), when.minute(), when.second()]
        return _civil_seconds(parts)
    if numbers := number_expression(table, name):
        clock = numeric_clock(*numbers[1:])
        return None if clock is None else numbers[0] * clock[1] + clock[0]
    for pattern, size in ((ISO_DATE, 3), (ISO_DATE + ISO_TIME, 6)) if kind == nw.String else ():
        if _all(table, column.str.contains(pattern + "$")):
            return _civil_seconds([column.str.slice(*part) for part in ISO_PARTS[:size]])
    return None


def _all(table: Table, condition: nw.Expr) -> bool:
    """Whether every row meets a condition. The engine can stop at the first that does not."""
    return table.collect(lambda frame: frame.filter(~condition.fill_null(False)).head(1)).empty


def _civil_seconds(parts: list[nw.Expr]) -> nw.Expr:
    """Count seconds from calendar fields, since Narwhals has no timestamp on SQL engines."""
    year, month, day, *clock = (part.cast(nw.Int64) for part in parts)
    # Years that start in March put the leap day last.
    months = year * 12 + month - 3
    year, month = months // 12, months % 12
    days = (
        year * 365 + year // 4 - year // 100 + year // 400 + (month * 153 + 2) // 5 + day - 719_469
    )
    seconds = days.cast(nw.Float64) * DAY
    for part, unit in zip(clock, (3600, 60, 1), strict=False):
        seconds = seconds + part * unit
    return seconds
