"""How much each rating counts: its own weight, and its age."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rankprior.errors import InputError
from rankprior.io.times import DAY, read_moment

UNITS = {
    "s sec second": 1 / DAY,
    "min minute": 1 / 1440,
    "h hr hour": 1 / 24,
    "d day": 1,
    "w wk week": 7,
    "mo mon mth month": 30.4375,
    "y yr year": 365.25,
    "decade": 3652.5,
}
DAYS_IN = {"": 1} | {
    word + end: days for words, days in UNITS.items() for word in words.split() for end in ("", "s")
}
DURATION = re.compile(r"([\d.]+)\s*([a-z]*)")


@dataclass(frozen=True)
class Weighting:
    """Settings that turn ratings into weighted counts. Times are seconds since 1970.

    Attributes
    ----------
    weight
        The column of weights.
    time, time_format
        The column of times, and how they are written.
    half_life
        The age at which a rating counts for half.
    as_of
        The moment from which ages are measured.
    latest
        Whether that moment is always the time of the newest rating.
    """

    weight: str | None = None
    time: str | None = None
    time_format: str | None = None
    half_life: float | None = None
    as_of: float | None = None
    latest: bool = False

    def updated(self, options: Mapping[str, Any]) -> "Weighting":
        """Lay the user's options over these settings."""
        fields = {
            **vars(self),
            **{
                name: options[name] for name in ("weight", "time", "time_format") if name in options
            },
        }
        if "half_life" in options:
            fields["half_life"] = read_duration(options["half_life"])
        if "as_of" in options:
            latest = isinstance(options["as_of"], str) and options["as_of"] == "latest"
            fields |= {"latest": latest, "as_of": None if latest else read_moment(options["as_of"])}
        if fields["half_life"] and fields["as_of"] is None and not fields["latest"]:
            raise InputError(
                "A half-life needs the time from which to measure ages. Set `as_of=` to "
                "a date, or to 'latest'."
            )
        return Weighting(**fields)

    @property
    def uses_time(self) -> bool:
        return self.as_of is not None or self.latest

    @property
    def changes_counts(self) -> bool:
        return self.weight is not None or self.uses_time

    def __str__(self) -> str:
        parts = [f"weighted by {self.weight!r}"] if self.weight else []
        if self.half_life:
            parts.append(f"with a half-life of {self.half_life / DAY:,.4g} days")
        if self.as_of is not None:
            parts.append(f"as of {pd.Timestamp(round(self.as_of), unit='s')} UTC")
        return " ".join(parts)


def read_duration(given: Any) -> float:
    """Read `90d`, `6 months`, a timedelta, or a number of days, as seconds."""
    seconds = np.nan
    if hasattr(given, "total_seconds"):
        seconds = given.total_seconds()
    elif (match := DURATION.fullmatch(str(given).strip().lower())) and match[2] in DAYS_IN:
        seconds = pd.to_numeric(match[1], errors="coerce") * DAYS_IN[match[2]] * DAY
    if not 0 < seconds < np.inf:
        raise InputError(f"Write the half-life as in 12h, 90d, 6mo or 1y; got {given!r}.")
    return float(seconds)
