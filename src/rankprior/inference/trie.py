"""Sums of random effects, arranged so that a partial sum that rows share is held once.

Belief propagation gives exact variances on a tree. Two rows that share two effects would make a
loop. In the trie they share one node instead, so nested effects make no loop at all.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from rankprior.arrays import Flags, Floats, Ints, encode
from rankprior.inference.sparse import by_depth

PASSES = 3
MOST_EFFECTS = 2**31


class Beliefs(NamedTuple):
    """By node: the variance of its sum, its own effect's part in that, and its messages."""

    variances: Floats
    parts: Floats
    to_effect: Floats
    to_parent: Floats
    below: Floats


@dataclass(frozen=True, eq=False)
class Trie:
    """Each node is its parent plus one effect. Node 0 is the empty sum, and nodes are sorted."""

    parents: Ints
    effects: Ints

    @classmethod
    def of(cls, rows: Any) -> "Trie":
        """Take the paths of a sparse matrix, which says which effects each row adds up."""
        keys, nodes, size = [np.array([-MOST_EFFECTS])], np.zeros(rows.shape[0], np.int64), 1
        for going, entries in by_depth(rows):
            codes, distinct = encode(nodes[going] * MOST_EFFECTS + rows.indices[entries])
            nodes[going] = size + codes
            keys.append(distinct)
            size += len(distinct)
        return cls(*np.divmod(np.concatenate(keys), MOST_EFFECTS))

    def follow(self, rows: Any) -> tuple[Ints, Ints]:
        """Return the last node on each row's path, and each entry's node or, off the trie, 0."""
        ends, nodes = np.zeros(rows.shape[0], np.int64), np.zeros(rows.nnz, np.int64)
        for going, entries in by_depth(rows):
            keys = ends[going] * MOST_EFFECTS + rows.indices[entries]
            at = np.searchsorted(self._keys, keys).clip(max=len(self._keys) - 1)
            found: Flags = self._keys[at] == keys
            ends[going[found]] = nodes[entries[found]] = at[found]
        return ends, nodes

    def propagate(self, prior: Floats, observed: Floats, last: Beliefs | None) -> Beliefs:
        """Pass messages, given each effect's prior precision and that of each node's own data."""
        start = np.zeros((3, len(observed))) if last is None else last[2:]
        to_effect, to_parent, below = (each.copy() for each in start)
        above, of_parent, of_effect = np.zeros((3, len(observed)))
        for _ in range(PASSES):
            total = self.precisions(prior, to_effect)
            for level in self._levels:
                up = self.parents[level]
                of_effect[level] = 1 / (total[self.effects[level]] - to_effect[level])
                of_parent[level] = above[up] / (1 + above[up] * (below[up] - to_parent[level]))
                above[level] = of_parent[level] + of_effect[level]
            below = observed.copy()
            for level in reversed(self._levels):
                to_parent[level] = below[level] / (1 + below[level] * of_effect[level])
                to_effect[level] = below[level] / (1 + below[level] * of_parent[level])
                np.add.at(below, self.parents[level], to_parent[level])
        parts = of_effect / above.clip(min=1e-300)
        return Beliefs(above / (1 + above * below), parts, to_effect, to_parent, below)

    def precisions(self, prior: Floats, to_effect: Floats) -> Floats:
        """Return each effect's posterior precision."""
        return prior + np.bincount(self.effects[1:], to_effect[1:], len(prior))

    @cached_property
    def _keys(self) -> Ints:
        return self.parents * MOST_EFFECTS + self.effects

    @cached_property
    def _levels(self) -> list[slice]:
        levels, start = [], 1
        while start < len(self.parents):
            levels.append(slice(start, start := int(np.searchsorted(self.parents, start))))
        return levels
