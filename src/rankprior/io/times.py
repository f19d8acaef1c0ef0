"""Times as people and spreadsheets write them."""

import re
import warnings
from typing import Any

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from rankprior.arrays import Floats
from rankprior.errors import InputError
from rankprior.io.table import Cells

DAY = 86_400.0
SPREADSHEET_EPOCH = -25_569 * DAY
# North American zones, as Mechanical Turk writes them. CST is also China's, and so is left out.
ZONES = {
    "PST": "-0800",
    "PDT": "-0700",
    "MST": "-0700",
    "MDT": "-0600",
    "EST": "-0500",
    "EDT": "-0400",
}
ZONE = re.compile(rf"\b(?:{'|'.join(ZONES)})\b")


def read_times(cells: Cells, time_format: str | None = None) -> Floats:
    """Return seconds since 1970; a time without a zone is UTC. No cell may be blank."""
    cells.refuse(cells.values.isna().to_numpy(), "is no time. Fill it in or remove the row.")
    if cells.values.dtype.kind == "M":
        return _seconds(pd.to_datetime(cells.values, utc=True))
    which, spellings = pd.factorize(cells.values.astype("str").str.strip())
    if time_format is None and ZONE.search(spellings[0]):
        spellings = spellings.str.replace(ZONE, lambda found: ZONES[found[0]], regex=True)
    numbers = pd.to_numeric(spellings.str.replace(",", "."), errors="coerce").to_numpy(np.float64)
    if time_format is None and np.isfinite(numbers).sum() * 2 >= len(numbers):
        readings = [_from_numbers(numbers, spellings)]
    else:
        formats = [time_format] if time_format else _likely_formats(spellings[0])
        readings = [_parse(spellings, each) for each in formats]
    readings.sort(key=lambda seconds: np.isnan(seconds).sum())
    cells.refuse(
        ~np.isfinite(readings[0])[which],
        "is not a time like the others. Correct it, or set `time_format=`, as in '%d/%m/%Y'.",
    )
    for rival in readings[1:]:
        cells.refuse(
            (rival != readings[0])[which] & np.isfinite(rival).all(),
            "could have the day or the month first. Set `time_format=`, as in '%d/%m/%Y'.",
        )
    return readings[0][which]


def read_moment(given: Any) -> float:
    """Read one time: a date, ISO text, or a number as in a column of times."""
    try:
        if not isinstance(given, str | int | float | np.number):
            given = pd.Timestamp(given).isoformat()
        text = pd.Index([str(given).strip()])
        number = pd.to_numeric(text, errors="coerce").to_numpy(np.float64)
        seconds = (
            _from_numbers(number, text)[0] if np.isfinite(number[0]) else _parse(text, "ISO8601")[0]
        )
    except (TypeError, ValueError):
        seconds = np.nan
    if not np.isfinite(seconds):
        raise InputError(f"Write a time as in 2024-03-31 or 2024-03-31T12:00; got {given!r}.")
    return float(seconds)


def numeric_clock(low: float, high: float) -> tuple[float, float] | None:
    """Return the start and the unit, in seconds, of times with this range, or None for a calendar.

    Size tells years, spreadsheet days, YYYYMMDD and Unix time in any unit apart.
    """
    if 1900 <= low <= high <= 2100 or 1900_00_00 <= low <= high <= 2100_00_00:
        return None
    if 25_569 <= low <= high <= 60_000:
        return SPREADSHEET_EPOCH, DAY
    return 0.0, 1000.0 ** -max(int(np.log10(np.clip(high, 1, 1e19)) - 8) // 3, 0)


def _from_numbers(numbers: Floats, spellings: pd.Index) -> Floats:
    high = np.nanmax(numbers, initial=0)
    clock = numeric_clock(np.nanmin(numbers, initial=np.inf), high)
    if clock is None:
        dates = _parse(spellings.str.removesuffix(".0"), "%Y" if high < 1e4 else "%Y%m%d")
        return dates if np.isfinite(dates).all() else numbers
    return numbers * clock[1] + clock[0]


def _likely_formats(example: str) -> list[str]:
    with warnings.catch_warnings(action="ignore"):
        guesses = {guess_datetime_format(example, dayfirst=first) for first in (False, True)}
    short_years = {f"%{a}{mark}%{b}{mark}%y" for a, b in ("dm", "md") for mark in "/.-"}
    # Nobody writes the day before the month after a year, nor the month first between dots.
    formats = (each for each in guesses | short_years if each and each[:5] not in ("%m.%d",))
    return [
        "ISO8601",
        "%a %b %d %H:%M:%S %z %Y",
        *sorted(each for each in formats if not each.startswith(("%Y-", "%Y/%d"))),
    ]


def _parse(spellings: pd.Index, time_format: str) -> Floats:
    try:
        return _seconds(pd.to_datetime(spellings, format=time_format, utc=True, errors="coerce"))
    except ValueError as error:
        raise InputError(f"The time format {time_format!r} cannot be used: {error}") from error


def _seconds(times: pd.Series | pd.Index) -> Floats:
    return np.asarray((times - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(seconds=1), np.float64)
