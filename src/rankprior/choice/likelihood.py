"""Choices grouped for the likelihood: by person, whose taste is integrated out, or by row."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from scipy.special import erf, logsumexp

from rankprior.arrays import Floats, Ints, in_blocks
from rankprior.choice.pairs import Choices, Pairs
from rankprior.choice.preference import Parameters, Structure, attention, probability
from rankprior.inference.quadrature import REACH, draw_nodes, jittered_nodes, normal_nodes

NODES, MOST_NODES = 21, 161


@dataclass(frozen=True, eq=False)
class Tally:
    """How often each unit gave each answer. Answers are A for every distinct pair, then B."""

    pairs: Pairs
    counts: Any
    by_person: bool

    @classmethod
    def of(cls, choices: Choices) -> "Tally":
        pairs, which = choices.pairs.distinct()
        unit: Ints = np.arange(len(which)) if choices.person is None else choices.person
        counts = csr_array(
            (
                np.concatenate([choices.chose_a, choices.people - choices.chose_a]),
                (np.tile(unit, 2), np.concatenate([which, which + len(pairs)])),
            ),
            (unit.max() + 1, 2 * len(pairs)),
        )
        counts.eliminate_zeros()
        return cls(pairs, counts, choices.person is not None)

    def nodes_needed(self, structure: Structure, given: Parameters) -> int:
        """Return a grid of tastes finer than the best-known person's posterior. One means none."""
        if not self.by_person or structure.rule:
            return 1
        leaning, spread = structure.preference(given, self.pairs)
        telling = (
            0.5 * spread**2 * np.exp(-(leaning**2) / (2 + 2 * spread**2)) / np.sqrt(1 + spread**2)
        )
        precision = 1 + np.quantile(self.counts @ np.tile(telling, 2), 0.99)
        return int(np.clip(2 * REACH * np.sqrt(precision) / 1.4 + 1, NODES, MOST_NODES)) | 1

    def work(self, nodes: int) -> int:
        per_unit = self.counts.nnz // 3 + 6 * self.counts.shape[0] if nodes > 1 else 0
        return (30 * len(self.pairs) + per_unit) * nodes + 20 * len(self.pairs)

    def chances(self, structure: Structure, given: Parameters, tastes: Floats, erf: Any) -> Any:
        """Return the chance of A by distinct pair and taste; with one node, for the whole crowd."""
        if len(tastes) == 1:
            return structure.share(given, self.pairs, erf)[:, None]
        leaning, spread = structure.preference(given, self.pairs)
        attentive = attention(given, self.pairs)[:, None]
        return probability(attentive, leaning[:, None] + spread[:, None] * tastes, erf)

    def unit_draws(
        self, structure: Structure, draws: Mapping[str, Floats], nodes: int, seed: int | None
    ) -> tuple[Floats, Floats]:
        """Return each unit's taste, and its log likelihood with taste integrated out, by draw.

        Without a seed, no tastes are drawn.
        """
        units = np.arange(self.counts.shape[0])
        log_likelihood = np.empty((len(draws["lapse"]), len(units)))
        taste = np.empty((len(log_likelihood), len(units) if seed is not None and nodes > 1 else 0))

        def fill(at: slice) -> None:
            tastes, weights = normal_nodes(nodes)
            log_weights, rng = np.log(weights), np.random.default_rng([seed or 0, at.start])
            if taste.size:
                tastes, log_weights = jittered_nodes(nodes, rng)
            given = {name: values[at.start] for name, values in draws.items()}
            chances = self.chances(structure, given, tastes, erf)
            by_node = self.counts @ np.log(np.concatenate([chances, 1 - chances])) + log_weights
            log_likelihood[at] = logsumexp(by_node, axis=1) if nodes > 1 else by_node[:, 0]
            if taste.size:
                taste[at] = tastes[draw_nodes(by_node, units, rng)]

        in_blocks(fill, len(log_likelihood), 1)
        return taste, log_likelihood
