"""The posterior of a linear model with known noise and up to millions of normal effects.

Means are solved by conjugate gradients. The few parameters of small terms keep a full covariance,
and large terms get their variances from belief propagation. With at most one large term, and one
of its effects to a row, both are exact.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

from rankprior.arrays import Floats, distinct_rows
from rankprior.inference.sparse import (
    blocks_of,
    by_depth,
    distinct_sparse_rows,
    from_entries,
    row_of_entries,
    side_by_side,
    variances_of,
    with_entries,
)
from rankprior.inference.trie import Beliefs, Trie

# Each solve starts from the last, so a loose one still converges.
LOOSE, TIGHT, MOST_STEPS = 0.1, 1e-4, 200
# Evidence that stands in for another likelihood holds only near the last solution.
LONGEST_STEP = 1.0


class Evidence(NamedTuple):
    """Each row's log likelihood of its sum `x`, as `naturals * x - precisions * x**2 / 2`."""

    precisions: Floats
    naturals: Floats


@dataclass(frozen=True, eq=False)
class Solution:
    """A posterior. `covariance` and `information`, the data's part, are of the small parameters.

    When the small terms' columns move by `x`, the large part of each cell of rows moves by
    `-cell_response @ x`, and the large effects by `-response @ x`. `split` has each effect's share
    of a move of its cell.
    """

    evidence: Evidence
    means: Floats
    variances: Floats
    row_means: Floats
    row_variances: Floats
    covariance: Floats
    information: Floats
    beliefs: Beliefs
    split: Any
    cell_response: Any
    response: Any

    @property
    def kept(self) -> Floats:
        """The share of each row's precision that comes from the prior and the other rows."""
        return (1 - self.evidence.precisions * self.row_variances).clip(min=1e-12)

    @property
    def residuals(self) -> Floats:
        return self.evidence.naturals - self.evidence.precisions * self.row_means

    @property
    def cavities(self) -> tuple[Floats, Floats]:
        """Each row's mean and variance without its own evidence."""
        variances = self.row_variances / self.kept
        return self.row_means - variances * self.residuals, variances


class LinearModel:
    """A row's sum adds `rows @ basis @ parameters` over the terms, each a pair of sparse matrices.

    A large term's basis must begin with the identity, and the rest must matter little to its
    variances. Large terms that go together should come first.
    """

    def __init__(self, small: Sequence[Any], large: Sequence[Any], size: int) -> None:
        rows = side_by_side([term.rows for term in (*small, *large)], size)
        # Equal rows add up their evidence, and are solved for once.
        kinds, self._kind_of = distinct_sparse_rows(rows)
        rows = self._rows = rows[kinds]
        self._kinds, size = kinds, len(kinds)
        self._basis = sparse.block_diag([term.basis for term in (*small, *large)], "csr")
        self._columns, self._basis_back = self._rows.T, self._basis.T
        self._few = sum(term.basis.shape[1] for term in small)
        self._small = side_by_side([term.rows[kinds] for term in small], size)
        self._small_basis = self._basis[: self._small.shape[1], : self._few].toarray()
        self._large = side_by_side(
            [term.rows[kinds][:, : term.basis.shape[1]] for term in large], size
        )
        self.trie = Trie.of(self._large)
        ends = self.trie.follow(self._large)[0]
        first, self._cell_of = distinct_rows([ends])
        self._cells, self._paths = ends[first], self._large[first]
        nodes = self.trie.follow(self._paths)[1]
        self._steps = [(going, at, nodes[at]) for going, at in by_depth(self._paths)][::-1]
        self._in_cell = from_entries(
            np.ones(size), self._cell_of, np.arange(size), (len(first), size)
        )
        self._row_of_small = row_of_entries(self._small)

    def solve(
        self, evidence: Evidence, centres: Floats, sds: Floats, last: Solution | None
    ) -> Solution:
        """Step towards the posterior of parameters that are Normal(`centres`, `sds`) beforehand."""
        few, summed, prior = self._few, self._summed(evidence), sds**-2.0
        precisions = summed.precisions
        observed = np.zeros(len(self.trie.parents))
        observed[self._cells] = self._in_cell @ precisions
        beliefs = self.trie.propagate(prior[few:], observed, last.beliefs if last else None)
        of_cells, split = beliefs.variances[self._cells], self._split(beliefs)

        weighted = with_entries(self._small, self._small.data * precisions[self._row_of_small])
        totals = self._in_cell @ weighted
        cell_response = with_entries(totals, totals.data * of_cells[row_of_entries(totals)])
        response = split.T.tocsr() @ cell_response
        by_column = np.zeros((self._small.shape[1],) * 2)
        for at, net in self._net_of_cells(cell_response):
            by_column += weighted[at].T @ net
        information = self._small_basis.T @ by_column @ self._small_basis
        covariance = covariance_given(information, sds[:few])
        columns = self.column_covariance(covariance)

        row_variances = of_cells[self._cell_of]
        for at, net in self._net_of_cells(cell_response):
            row_variances[at] += np.einsum("rc,rc->r", net @ columns, net)
        large = 1 / self.trie.precisions(prior[few:], beliefs.to_effect)
        variances = np.append(covariance.diagonal(), large + variances_of(response, columns))
        start = last.means if last else centres
        means = self._means(summed, centres, sds, start, covariance, response, LOOSE)
        means = means.clip(start - LONGEST_STEP, start + LONGEST_STEP)
        return Solution(
            evidence,
            means,
            variances,
            self._sums(means)[self._kind_of],
            row_variances[self._kind_of],
            covariance,
            information,
            beliefs,
            split,
            cell_response,
            response,
        )

    def column_covariance(self, covariance: Floats) -> Floats:
        return self._small_basis @ covariance @ self._small_basis.T

    def draw_large(
        self, solution: Solution, small: Floats, sds: Floats, rng: np.random.Generator
    ) -> Floats:
        """Draw the large effects given the small ones, as the mean for perturbed data and prior."""
        precisions, few = solution.evidence.precisions, self._few
        noise = np.sqrt(precisions) * rng.standard_normal(len(precisions))
        evidence = self._summed(Evidence(precisions, solution.evidence.naturals + noise))
        centres = np.append(small, rng.normal(0, sds[few:]))
        sds, held = np.append(np.full(few, 1e-12), sds[few:]), np.zeros((few, few))
        return self._means(evidence, centres, sds, centres, held, solution.response, TIGHT)[few:]

    def node_doubts(self, solution: Solution) -> tuple[Floats, Floats]:
        """Return each node's variance, and its correlation with its rows' small terms."""
        columns, response = self.column_covariance(solution.covariance), solution.cell_response
        variances = solution.beliefs.variances.copy()
        correlations = np.zeros(len(variances))
        variances[self._cells] += variances_of(response, columns)
        large, small = variances[self._cells], variances_of(self._small, columns)
        shared = (solution.row_variances[self._kinds] - large[self._cell_of] - small) / 2
        scale = np.sqrt(large) * (self._in_cell @ np.sqrt(small))
        correlations[self._cells] = self._in_cell @ shared / scale.clip(min=1e-300)
        return variances, correlations.clip(-1, 1)

    def row_covariances(self, solution: Solution) -> tuple[Any, Any]:
        """Return each row's covariance with its own small columns, and with its large effects."""
        columns = self.column_covariance(solution.covariance)
        small, ends = np.zeros(self._small.nnz), self._small.indptr
        for at, net in self._net_of_cells(solution.cell_response):
            entries = slice(ends[at.start], ends[at.start + len(net)])
            rows = self._row_of_small[entries] - at.start
            small[entries] = (net @ columns)[rows, self._small.indices[entries]]
        explained = with_entries(self._small, small * self._small.data).sum(axis=1)
        rest = solution.row_variances[self._kinds] - explained
        large = sparse.diags_array(rest) @ solution.split[self._cell_of]
        return with_entries(self._small, small)[self._kind_of], large[self._kind_of]

    def _summed(self, evidence: Evidence) -> Evidence:
        return Evidence(*(np.bincount(self._kind_of, each) for each in evidence))

    def _sums(self, parameters: Floats) -> Floats:
        return self._rows @ (self._basis @ parameters)

    def _net_of_cells(self, cell_response: Any) -> Iterator[tuple[slice, Floats]]:
        """Yield the rows' small columns less the part that their cells would take up."""
        for at in blocks_of(self._small):
            yield at, (self._small[at] - cell_response[self._cell_of[at]]).toarray()

    def _split(self, beliefs: Beliefs) -> Any:
        shares, left = np.empty(self._paths.nnz), np.ones(len(self._cells))
        for going, entries, nodes in self._steps:
            shares[entries] = left[going] * beliefs.parts[nodes]
            left[going] -= shares[entries]
        return with_entries(self._paths, shares)

    def _means(
        self,
        evidence: Evidence,
        centres: Floats,
        sds: Floats,
        start: Floats,
        covariance: Floats,
        response: Any,
        tolerance: float,
    ) -> Floats:
        """Solve in units of the prior's sds, in which a parameter may also be held still."""
        few, precisions, back = self._few, evidence.precisions, response.T
        diagonal = 1 / (sds[few:] ** -2.0 + self._large.T @ precisions)

        def pull(by_row: Floats) -> Floats:
            return sds * (self._basis_back @ (self._columns @ by_row))

        def curvature(step: Floats) -> Floats:
            return step + pull(precisions * self._sums(sds * step))

        def guess(force: Floats) -> Floats:
            force = force / sds
            small = covariance @ (force[:few] - self._small_basis.T @ (back @ force[few:]))
            large = diagonal * force[few:] - response @ (self._small_basis @ small)
            return np.append(small, large) / sds

        force = pull(evidence.naturals - precisions * self._sums(start)) - (start - centres) / sds
        matrix, inverse = (
            LinearOperator((len(sds),) * 2, each, dtype=float) for each in (curvature, guess)
        )
        step, _ = cg(matrix, force, rtol=tolerance, atol=1e-7, maxiter=MOST_STEPS, M=inverse)
        return start + sds * step


def covariance_given(information: Floats, sds: Floats) -> Floats:
    """Return the posterior covariance, from the data's information and the prior's sds."""
    scale = np.outer(sds, sds)
    return scale * np.linalg.inv(np.eye(len(sds)) + scale * information)
