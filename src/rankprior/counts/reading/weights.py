"""Each rating's weight and time, as columns inside the engine."""

from dataclasses import replace

import narwhals as nw
import numpy as np

from rankprior.counts.weighting import Weighting
from rankprior.errors import InputError, listing
from rankprior.io.cells import Cells, collect_rows
from rankprior.io.in_engine import number_expression, seconds_expression
from rankprior.io.names import candidates, chosen_column, only
from rankprior.io.numbers import read_count_columns
from rankprior.io.reshaping import View
from rankprior.io.table import Frame, Table
from rankprior.io.times import read_times
from rankprior.io.vocabulary import TIME_NAMES

WEIGHT, TIME, FREQUENCY = "_rankprior_weight", "_rankprior_time", "_rankprior_frequency"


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
