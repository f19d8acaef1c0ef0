"""Numbers and times as Narwhals expressions, so that a long table never leaves its engine.

Each function returns None for a column that needs the tolerant readers, and so memory.
"""

from typing import Any

import narwhals as nw
import numpy as np

from rankprior.io.table import Table
from rankprior.io.times import DAY, numeric_clock

PLAIN_NUMBER = r"^\d+(?:\.\d+)?(?:[eE][-+]?\d+)?$"
ISO_DATE = r"^\d{4}-(?:0[1-9]|1[0-2])-(?:0[1-9]|[12]\d|3[01])"
ISO_TIME = r"[T ]\d\d:\d\d:\d\d(?:\.0+)?(?:Z|\+00(?::00)?)?"
ISO_PARTS = ((0, 4), (5, 2), (8, 2), (11, 2), (14, 2), (17, 2))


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
