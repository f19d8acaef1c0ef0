"""The sparse linear model against dense algebra, and the ascent against known posteriors."""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats

from rankprior.inference.ascent import Ascent
from rankprior.inference.linear import Evidence, LinearModel

ROWS = 120


def term(rows):
    return SimpleNamespace(rows=sparse.csr_array(rows), basis=sparse.eye_array(rows.shape[1]))


def labels(codes):
    return term(np.eye(codes.max() + 1)[codes])


def one_large_term(rng):
    small = [term(rng.normal(size=(ROWS, 2))), labels(rng.integers(3, size=ROWS))]
    return small, [labels(rng.integers(50, size=ROWS))]


def nested_three_deep(rng):
    inner = rng.integers(40, size=ROWS)
    return [], [labels(inner // 12), labels(inner // 3), labels(inner)]


def twins(rng):
    codes = rng.integers(70, size=ROWS)
    return [], [labels(codes), labels(codes)]


def crossed(rng):
    return [term(np.ones((ROWS, 1)))], [labels(rng.integers(size, size=ROWS)) for size in (60, 40)]


def solved(layout, seed):
    rng = np.random.default_rng(seed)
    small, large = layout(rng)
    model, design = (
        LinearModel(small, large, ROWS),
        np.hstack([each.rows.toarray() for each in small + large]),
    )
    evidence = Evidence(rng.exponential(2, ROWS), rng.normal(0, 2, ROWS))
    centres, sds = rng.normal(size=design.shape[1]), rng.uniform(0.2, 1, design.shape[1])
    solution = None
    for _ in range(12):
        solution = model.solve(evidence, centres, sds, solution)

    def exact(used):
        covariance = np.linalg.inv(
            design.T * (used * evidence.precisions) @ design + np.diag(sds**-2)
        )
        return covariance @ ((used * evidence.naturals) @ design + centres / sds**2), covariance

    return model, solution, design, exact


@given(st.sampled_from([one_large_term, nested_three_deep, twins]), st.integers(0, 2**32))
def test_without_loops_the_posterior_and_every_cavity_are_exact(layout, seed):
    model, solution, design, exact = solved(layout, seed)
    means, covariance = exact(1)
    assert solution.means == pytest.approx(means, abs=1e-5)
    assert solution.variances == pytest.approx(covariance.diagonal())
    together = sparse.hstack(model.row_covariances(solution)).toarray()
    assert together == pytest.approx(design @ covariance * (design != 0))
    means, covariance = exact(np.arange(ROWS) > 0)
    without = design[0] @ means, design[0] @ covariance @ design[0]
    assert [each[0] for each in solution.cavities] == pytest.approx(without, abs=1e-4)


@given(st.integers(0, 2**32))
def test_with_loops_the_means_are_exact_and_the_variances_close(seed):
    _, solution, design, exact = solved(crossed, seed)
    means, covariance = exact(1)
    assert solution.means == pytest.approx(means, abs=1e-5)
    ratios = solution.row_variances / np.einsum("rc,rc->r", design @ covariance, design)
    assert ratios.mean() == pytest.approx(1, abs=0.03)


def test_the_ascent_finds_skewed_posteriors_through_a_swinging_gradient():
    shapes = np.array([2.0, 6, 4000])

    def sweep_at(point):
        def sweep(state, pace):
            move = pace * 1.9 * (point - state)  # which overshoots, and so swings
            return shapes - np.exp(state + move), move, state + move

        return sweep

    ascent = Ascent(
        sweep_at, lambda state: False, np.array([2.0, -1, 5]), np.array([2.0, -1, 5]), 0.1
    )
    draws = np.exp(ascent.draw(4000, np.random.default_rng(0)))
    assert ascent.converged
    for shape, column in zip(shapes, draws.T, strict=True):
        assert stats.kstest(column, stats.gamma(shape).cdf).statistic < 0.05


def test_a_gradient_that_is_only_noise_does_not_pass_for_a_mode():
    rng = np.random.default_rng(0)

    def sweep_at(point):
        gradient = rng.normal(0, 100, 6)
        return lambda state, pace: (gradient, 0 * point, state)

    assert not Ascent(sweep_at, lambda state: False, np.zeros(6), None, 0.1).converged
