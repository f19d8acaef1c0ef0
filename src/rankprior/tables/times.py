"""Times as people and spreadsheets write them."""

import warnings

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from rankprior.arrays import Floats
from rankprior.tables.cells import Cells
from rankprior.tables.errors import InputError

DAY = 86_400.0
SPREADSHEET_EPOCH = -25_569 * DAY


def read_times(cells: Cells, time_format: str | None = None) -> Floats:
    """Return seconds since 1970; a time without a zone is UTC. No cell may be blank."""
    cells.refuse(cells.values.isna().to_numpy(), "is no time. Fill it in or remove the row.")
    if cells.values.dtype.kind == "M":
        return _seconds(pd.to_datetime(cells.values, utc=True))
    which, spellings = pd.factorize(cells.values.astype("str").str.strip())
    numbers = pd.to_numeric(spellings.str.replace(",", "."), errors="coerce").to_numpy(np.float64)
    if time_format is None and np.isfinite(numbers).sum() * 2 >= len(numbers):
        readings = [_from_numbers(numbers, spellings)]
    else:
        formats = [time_format] if time_format else _likely_formats(spellings[0])
        readings = [_parse(spellings, each) for each in formats]
    readings.sort(key=lambda seconds: np.isnan(seconds).sum())
    cells.refuse(
        ~np.isfinite(readings[0])[which],
        "is not a time like the others. Correct it, or set --time-format, as in '%d/%m/%Y'.",
    )
    for rival in readings[1:]:
        cells.refuse(
            (rival != readings[0])[which] & np.isfinite(rival).all(),
            "could have the day or the month first. Set --time-format, as in '%d/%m/%Y'.",
        )
    return readings[0][which]


def _from_numbers(numbers: Floats, spellings: pd.Index) -> Floats:
    """Tell years, spreadsheet days, YYYYMMDD and Unix time in any unit apart by their size."""
    low, high = np.nanmin(numbers, initial=np.inf), np.nanmax(numbers, initial=0)
    whole = not np.any(numbers[np.isfinite(numbers)] % 1)
    if whole and (1900 <= low <= high <= 2100 or 1900_00_00 <= low <= high <= 2100_00_00):
        dates = _parse(spellings.str.removesuffix(".0"), "%Y" if high < 1e4 else "%Y%m%d")
        if np.isfinite(dates).all():
            return dates
    if 25_569 <= low <= high <= 60_000:
        return SPREADSHEET_EPOCH + (numbers * DAY).round(3)
    return numbers / 1000 ** max(int(np.log10(max(min(high, 1e19), 1)) - 8) // 3, 0)


def _likely_formats(example: str) -> list[str]:
    with warnings.catch_warnings(action="ignore"):
        guesses = {guess_datetime_format(example, dayfirst=first) for first in (False, True)}
    short_years = {f"%{a}{mark}%{b}{mark}%y" for a, b in ("dm", "md") for mark in "/.-"}
    # Nobody writes the day before the month after a year, nor the month first between dots.
    formats = (each for each in guesses | short_years if each and each[:5] not in ("%m.%d",))
    return ["ISO8601", *sorted(each for each in formats if not each.startswith(("%Y-", "%Y/%d")))]


def _parse(spellings: pd.Index, time_format: str) -> Floats:
    try:
        return _seconds(pd.to_datetime(spellings, format=time_format, utc=True, errors="coerce"))
    except ValueError as error:
        raise InputError(f"The time format {time_format!r} cannot be used: {error}") from error


def _seconds(times: pd.Series | pd.Index) -> Floats:
    return np.asarray((times - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(seconds=1), np.float64)
