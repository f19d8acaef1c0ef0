"""A catalogue as it stood earlier: by time where ratings have one, else by a random order."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from rankprior.arrays import Ints
from rankprior.counts.catalogue import Catalogue, totals
from rankprior.counts.reading.options import ReadOptions
from rankprior.counts.reading.read import Expected, Reader, open_reader, read_expecting
from rankprior.counts.reading.weights import Weights, time_column
from rankprior.counts.weighting import Weighting
from rankprior.errors import InputError
from rankprior.io.ids import sort_order
from rankprior.io.sources import Source

WEIGHTING_OPTIONS = ("weight", "half_life", "as_of")
UNWEIGHTED = Weighting()


@contextmanager
def open_history(
    source: Source,
    options: ReadOptions,
    rng: np.random.Generator,
    by_time: bool = True,
    weighted: bool = False,
) -> Iterator["History"]:
    """Open a source. `weighted` says that weights will be asked for, which needs single ratings."""
    plain: Any = {name: value for name, value in options.items() if name not in WEIGHTING_OPTIONS}
    if isinstance(source, Catalogue):
        yield History(read_expecting(source, Expected(), plain), None, UNWEIGHTED, rng)
        return
    with open_reader(source, Expected(), options) as reader:
        reader.options = plain
        whole, clock = reader.report(reader.read()), UNWEIGHTED.updated(plain)
        time = time_column(reader.table, clock) if reader.log and by_time else None
        one_by_one = reader.log is not None and (time is not None or weighted)
        yield History(whole, reader if one_by_one else None, replace(clock, time=time), rng)


def rated_in_random_order(catalogue: Catalogue, rng: np.random.Generator) -> Ints:
    """Return the rated items' positions, shuffled in a way that row order does not change."""
    by_id = sort_order(catalogue.items)
    return rng.permutation(by_id[totals(catalogue.counts)[by_id] > 0])


class History:
    """`until` gives the first part of the ratings, and later calls give more of the same order."""

    def __init__(
        self, whole: Catalogue, reader: Reader | None, clock: Weighting, rng: np.random.Generator
    ) -> None:
        self.whole, self.is_timed = whole, clock.time is not None
        self._reader, self._clock, self._rng = reader, clock, rng
        self._seed = int(rng.integers(2**62))
        self._weights: dict[str | None, Weights] = {}
        self._thinned = (0.0, np.zeros(whole.counts.shape, np.int64))

    def moment(self, share: float) -> float:
        """Return the time by which this share of the ratings had been given."""
        return self._weights_for(None).moment(share) if self.is_timed else share

    def until(self, share: float, weighting: Weighting = UNWEIGHTED) -> Catalogue:
        """Return the catalogue after this share of its ratings. Ages are measured from then."""
        if weighting.half_life and not self.is_timed:
            raise InputError("Decay needs single ratings with times, held out by time.")
        if self._reader is None or self._reader.log is None:
            if weighting.weight:
                raise InputError("Weights need one row per rating.")
            return self._thin(share)
        settings = replace(
            self._clock,
            weight=weighting.weight,
            half_life=weighting.half_life,
            as_of=self.moment(share),
        )
        return self._reader.with_items(
            self._reader.log.count(self._weights_for(weighting.weight), settings)
        )

    def _weights_for(self, weight: str | None) -> Weights:
        assert self._reader is not None
        assert self._reader.log is not None
        if weight not in self._weights:
            shuffle = None if self.is_timed else np.random.default_rng(self._seed)
            self._weights[weight] = self._reader.log.weights(
                replace(self._clock, weight=weight, latest=True), shuffle
            )
        return self._weights[weight]

    @cached_property
    def _by_id(self) -> Ints:
        return sort_order(self.whole.items)

    def _thin(self, share: float) -> Catalogue:
        if self.whole.means_only:
            raise InputError(
                "Means and counts cannot be split into separate ratings. Give single ratings, or "
                "counts per level."
            )
        if (self.whole.counts % 1).any():
            raise InputError(
                "Fractional counts cannot be split. Give single ratings, with `weight=`."
            )
        before, seen = self._thinned
        if share > before:
            order = self._by_id  # so that row order changes nothing
            waiting = self.whole.counts[order].astype(np.int64) - seen[order]
            seen = seen.copy()
            seen[order] += self._rng.binomial(waiting, (share - before) / (1 - before))
            self._thinned = (share, seen)
        return replace(self.whole, counts=seen.astype(np.float64))
