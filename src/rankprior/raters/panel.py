"""Who gave what to which task, in which order."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from rankprior.arrays import Flags, Floats, Ints
from rankprior.scale import Scale

ENDS = ("top", "bottom")
FACTORS = ("condition", "block")
COVARIATE = "_effect"


@dataclass(frozen=True, eq=False)
class Panel:
    """Ratings, sorted by worker and then by position.

    `rows` has `worker` and `task` as places among `workers` and `tasks`, and `rating`. Where they
    are known it also has `position` from 1, `order`, the user's `top` and `bottom` flags, and
    `place`, which counts the source's rows from 0. A covariate's column is named after its term.
    `gold` holds a score or NaN per task, and `factors` each task's condition and block, if any.
    Continuous ratings have no `scale`.
    """

    rows: pd.DataFrame
    workers: pd.Index
    tasks: pd.Index
    gold: Floats
    scale: Scale | None
    notes: tuple[str, ...] = ()
    factors: Mapping[str, pd.Categorical] = field(default_factory=dict)

    @property
    def covariates(self) -> list[str]:
        return [name for name in self.rows if name.endswith(COVARIATE)]

    @cached_property
    def worker(self) -> Ints:
        return self.rows["worker"].to_numpy(np.int64)

    @cached_property
    def task(self) -> Ints:
        return self.rows["task"].to_numpy(np.int64)

    @cached_property
    def rating(self) -> Floats:
        return self.rows["rating"].to_numpy(np.float64)

    @cached_property
    def position(self) -> Ints:
        return self.rows["position"].to_numpy(np.int64)

    @cached_property
    def source_order(self) -> Ints:
        """The rows in the order of the source, which a version 1 file does not record."""
        return np.argsort(np.asarray(self.rows.get("place", self.rows.index)), kind="stable")

    @property
    def places(self) -> Ints:
        """The source's row for each rating, in that order."""
        return np.sort(self.rows.get("place", self.rows.index))

    @property
    def is_ordered(self) -> bool:
        return "position" in self.rows

    @cached_property
    def starts(self) -> Ints:
        """Where each worker's rows begin, and where the last one's end."""
        return np.searchsorted(self.worker, np.arange(len(self.workers) + 1))

    @cached_property
    def sizes(self) -> Ints:
        """How many ratings each worker gave."""
        return np.diff(self.starts)

    @cached_property
    def ends(self) -> Mapping[str, float]:
        values = self.rating if self.scale is None else self.scale.values
        return {"top": float(values.max()), "bottom": float(values.min())}

    @cached_property
    def groups(self) -> tuple[Ints, Ints]:
        """For workers and for tasks, the group that shared tasks link them into, from 0."""
        split = len(self.workers)
        size = split + len(self.tasks)
        links = coo_array((np.ones(len(self.rows)), (self.worker, split + self.task)), (size, size))
        group = connected_components(links, directed=False)[1].astype(np.int64)
        return group[:split], group[split:]

    def by_worker(self, values: Floats | Ints | Flags) -> Floats:
        """Add up values, whose last axis is the ratings, for each worker."""
        return np.add.reduceat(values, self.starts[:-1], axis=-1, dtype=np.float64)

    def centred(self, values: Floats, counted: Flags | bool = True) -> Floats:
        """Return values less their worker's mean. Those that are not counted give 0."""
        counted = np.broadcast_to(counted, values.shape)
        # Measured from the worker's largest, equal values give exactly 0.
        largest = np.maximum.reduceat(np.where(counted, values, -np.inf), self.starts[:-1])
        values = np.where(counted, values - largest[self.worker], 0)
        means = self.by_worker(values) / np.maximum(self.by_worker(counted), 1)
        return np.where(counted, values - means[self.worker], 0)

    def cross_products(self, values: Floats, counted: Flags | bool = True) -> tuple[Floats, ...]:
        """Return each worker's centred sums xx, xy and yy, with values as x and ratings as y."""
        x, y = (self.centred(each, counted) for each in (values, self.rating))
        return tuple(self.by_worker(product) for product in (x * x, x * y, y * y))

    def task_means(self, values: Floats) -> Floats:
        size = len(self.tasks)
        n = np.maximum(np.bincount(self.task, minlength=size), 1)
        return np.bincount(self.task, values, size) / n

    def with_rows(self, rows: pd.DataFrame) -> "Panel":
        """Return the panel with other rows, in order. All tasks stay, and absent workers go."""
        used, worker = np.unique(rows["worker"], return_inverse=True)
        keys = [key for key in ("worker", "position", "task", "rating") if key in rows]
        rows = rows.assign(worker=worker).sort_values(keys, ignore_index=True)
        return replace(self, rows=rows, workers=self.workers[used])


def shuffled(panel: Panel, rng: np.random.Generator) -> Panel:
    """Give each worker's ratings a random order, in which nothing can follow from saturation."""
    mixed = np.lexsort((rng.random(len(panel.rows)), panel.worker))
    moved = {
        name: panel.rows[name].to_numpy()[mixed]
        for name in ("position", *ENDS)
        if name in panel.rows
    }
    return panel.with_rows(panel.rows.assign(**moved))
