"""Fitting leaves the process as it was, and works in whatever state it finds it."""

import ast
import os
import pickle
import re
import sys
import tomllib
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from importlib.metadata import packages_distributions
from multiprocessing import get_context

import numpy as np
import pymc as pm
import pytensor
import pytest
from pytensor.graph.basic import Apply
from pytensor.graph.op import Op
from pytensor.link.numba.dispatch import basic, numba_funcify

import rankprior as rp
from rankprior.inference.density import Density
from rankprior.inference.diagnostics import Diagnostics
from rankprior.inference.hyperpriors import add_variable, describe
from rankprior.inference.specification import new_model
from tests.helpers import ROOT, THERMOSES, frame, python

VOTES = frame([[1, 4], [3, 3], [9, 2], [0, 7]] * 8)


def settings():
    names = "cxx floatX mode traceback__limit optdb__max_use_ratio warn_float64".split()
    return {name: getattr(pytensor.config, name) for name in names}


@pytest.mark.slow
def test_threads_that_fit_at_once_get_the_same_fits_and_change_no_setting():
    before, alone = settings(), [rp.fit_prior(VOTES, seed=seed).prior for seed in range(2)]
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-4)
    try:
        with ThreadPoolExecutor(4) as pool:
            together = list(pool.map(lambda at: rp.fit_prior(VOTES, seed=at % 2).prior, range(6)))
    finally:
        sys.setswitchinterval(interval)
    assert together == 3 * alone
    assert settings() == before


@pytest.mark.slow
def test_single_precision_changes_no_result(thermos_fit):
    choices = rp.simulate.crowd(rp.study.design(), people=5)
    usual = rp.fit_choice(choices, rule="wilson")
    with pytensor.config.change_flags(floatX="float32"):
        fit = rp.fit_prior(THERMOSES, model=rp.prior_model(THERMOSES))
        assert (fit.prior, pytensor.config.floatX) == (thermos_fit.prior, "float32")
        assert str(rp.fit_choice(choices, rule="wilson")) == str(usual)
        single = rp.fit_prior(VOTES, hyperpriors={"concentration": pm.Gamma.dist(2, 0.25)})
    assert (
        single.prior == rp.fit_prior(VOTES, hyperpriors={"concentration": "Gamma(2, 0.25)"}).prior
    )


@pytest.mark.slow
def test_a_fit_needs_no_home_to_write_to(thermos_fit, tmp_path):
    (tmp_path / "file").touch()
    done = python(
        "import sys, rankprior as rp\nprint(rp.fit_prior(sys.argv[1]).prior)",
        THERMOSES,
        env=os.environ | {"HOME": str(tmp_path / "file" / "home")},
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.strip() == str(thermos_fit.prior)


class Doubled(Op):
    """An operation that only a compiler can run."""

    __props__ = ()

    def make_node(self, x):
        return Apply(self, [x], [x.type()])

    def perform(self, node, inputs, outputs):
        raise NotImplementedError

    def pullback(self, inputs, outputs, gradients):
        return [2 * gradients[0]]


@numba_funcify.register(Doubled)
def _compiled(op, **_):
    return basic.numba_njit(lambda x: np.asarray(2 * x))


@pytest.mark.slow
def test_a_graph_that_cannot_be_interpreted_is_compiled():
    with new_model({}) as model:
        pm.Normal("y", pm.Deterministic("twice", Doubled()(pm.Normal("x"))), observed=1.0)
    density, x = Density(model), np.array([0.3, -1.0])
    expected = -(x**2 + (1 - 2 * x) ** 2) / 2 - np.log(2 * np.pi)
    assert density.values(x[:, None], 1) == pytest.approx(expected)
    assert density.value_and_gradient(x[:1])[1] == pytest.approx([2 - 5 * 0.3])
    assert density.variables(x[:, None])["twice"] == pytest.approx(2 * x)


@pytest.mark.slow
def test_a_process_pool_returns_a_fit():
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        fit = pool.submit(rp.fit_prior, VOTES).result()
    assert fit.prior == rp.fit_prior(VOTES).prior
    assert list(fit.idata["observed_data"]["up"]) == list(VOTES.up)


def test_a_convergence_error_pickles():
    error = rp.ConvergenceError(Diagnostics("importance", 512, 450, 0.65), "draws", "Advice.")
    again = pickle.loads(pickle.dumps(error))
    assert (str(again), again.idata) == (str(error), "draws")
    assert "Pareto k under 0.63" in str(again)


@pytest.mark.slow
@pytest.mark.parametrize(
    "make",
    [
        lambda: pm.Gamma.dist(mu=1 / 3, sigma=0.2),
        lambda: pm.HalfNormal.dist(0.123456789),
        lambda: pm.Exponential.dist(lam=3),
        lambda: pm.HalfStudentT.dist(3, 2),
        lambda: pm.TruncatedNormal.dist(1, 2, lower=0),
        lambda: pm.Truncated.dist(pm.Cauchy.dist(1, 2), lower=0.1),
        lambda: pm.Mixture.dist([0.3, 0.7], [pm.HalfNormal.dist(5), pm.Gamma.dist(2, 3)]),
    ],
)
def test_a_pymc_distribution_reads_back_from_its_description(make):
    densities = []
    for given in (make(), describe(make())):
        with new_model({}) as model:
            add_variable("x", given, positive=True)
        densities.append(Density(model).values(np.c_[[-1.0, 0.0, 0.4]], 3))
    assert np.isfinite(densities).all()
    assert densities[0] == pytest.approx(densities[1], rel=1e-6)


def imports():
    for path in (ROOT / "src").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from ((path.name, alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield path.name, node.module


def test_one_module_touches_pytensors_internals():
    inside = {file for file, name in imports() if re.match(r"pytensor(?!\.tensor$)", name)}
    assert inside == {"graphs.py"}


def test_every_package_that_is_imported_is_declared():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    declared = {re.match(r"[\w-]+", line)[0] for line in listed}
    used = {name.partition(".")[0] for _, name in imports()} - sys.stdlib_module_names
    owners = packages_distributions()
    needed = {owners[name][0].lower().replace("_", "-") for name in used - {"rankprior"}}
    assert needed <= declared
