"""Evaluate and compare PyTensor graphs. No other module touches PyTensor's internals.

For a small graph, compiling takes longer than the fit, so graphs are interpreted with NumPy
wherever that works.
"""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.logprob.utils import local_check_parameter_to_ninf_switch
from pymc.pytensorf import rvs_in_graph
from pytensor.compile.builders import OpFromGraph
from pytensor.compile.mode import Mode
from pytensor.compile.rewriting import inline_ofg_node
from pytensor.gradient import disconnected_grad
from pytensor.graph.basic import Apply, Constant, equal_computations
from pytensor.graph.fg import FunctionGraph
from pytensor.graph.op import Op
from pytensor.graph.replace import _vectorize_node, graph_replace, vectorize_graph
from pytensor.graph.rewriting.basic import in2out, node_rewriter, out2in
from pytensor.graph.rewriting.db import RewriteDatabaseQuery
from pytensor.graph.traversal import graph_inputs
from pytensor.graph.utils import MethodNotDefined
from pytensor.link.basic import PerformLinker
from pytensor.tensor.basic import MakeVector
from pytensor.tensor.elemwise import CAReduce, DimShuffle, Elemwise
from pytensor.tensor.random.type import RandomType
from pytensor.tensor.subtensor import AdvancedIncSubtensor, AdvancedSubtensor
from scipy.sparse import csr_array

from rankprior.arrays import Floats, Ints

# PyTensor's settings belong to the process, and it changes them itself as it builds a graph.
_SETTINGS = threading.RLock()
_NOT_INTERPRETED = (NotImplementedError, MethodNotDefined)


@contextmanager
def building() -> Iterator[None]:
    """Build graphs in double precision, one thread at a time. Running them needs no such block."""
    with _SETTINGS, pytensor.config.change_flags(floatX="float64"):
        yield


def add_rows(table: Any, picks: Ints, places: Ints, size: int = 0) -> Any:
    """Add row `picks[i]` of a table to row `places[i]` of the result, for every i."""
    result = pt.zeros((size or int(places.max()) + 1, table.type.shape[1]))
    return take(result, places).inc(take(table, picks))


def take(values: Any, picks: Ints) -> Any:
    """Return `values[picks]`. PyTensor would go through a plain array of indices in Python."""
    return values[picks if isinstance(values, np.ndarray) else pt.constant(picks)]


def log_sum_exp(logs: Any) -> Any:
    """Sum along the last axis, safely even where no rewrite steadies it."""
    peak = disconnected_grad(pt.max(logs, axis=-1))
    return peak + pt.log(pt.exp(logs - peak[..., None]).sum(axis=-1))


def is_random(variable: Any) -> bool:
    return bool(rvs_in_graph([variable]))


def evaluate(graphs: Sequence[Any]) -> list[Floats]:
    """Return the values of graphs that have no inputs."""
    with building(), np.errstate(all="ignore"):
        outputs = [pt.as_tensor(graph) for graph in graphs]
        with suppress(*_NOT_INTERPRETED):
            return _interpreted([], outputs)()
        return pm.compile([], outputs)()


def draw(variables: list[Any], size: int, rng: np.random.Generator) -> list[Floats]:
    """Return joint draws of a few random variables, which is quicker without compiling."""
    with building():
        mode = Mode(PerformLinker(), "minimum_compile")
        return pm.draw(_rewritten(variables, _inline), size, rng, mode=mode)


def substitute(graphs: Sequence[Any], replacements: Mapping[Any, Any]) -> list[Any]:
    typed = {old: old.type.filter_variable(new) for old, new in replacements.items()}
    return graph_replace(list(graphs), typed, strict=False)


def with_gradient(vector: Any, scalar: Any, trial: Floats) -> Callable[[Floats], Any]:
    """Return a function for a scalar and its gradient, which is tried out at `trial`."""
    with building(), np.errstate(all="ignore"):
        with suppress(*_NOT_INTERPRETED):
            (sparse,) = _rewritten([scalar], _as_product)
            function = _interpreted([vector], [sparse, pt.grad(sparse, vector)])
            value, gradient = function(trial)
            # Some densities are finite only after the rewrites that come with compiling.
            hopeless = value == -np.inf or not np.isfinite(trial).all()
            if hopeless or np.isfinite([value, *gradient]).all():
                return function
        return pm.compile([vector], [scalar, pt.grad(scalar, vector)])


def over_rows(vector: Any, outputs: list[Any], trial: Floats) -> Callable[[Floats], Any]:
    """Return a function for the outputs at each row of a matrix, which is tried out at `trial`."""
    with building(), np.errstate(all="ignore"):
        with suppress(*_NOT_INTERPRETED):
            matrix = pt.matrix(shape=(None, len(trial)))
            flat = _rewritten(_rewritten(outputs, _as_product), _inline)
            function = _interpreted([matrix], vectorize_graph(flat, {vector: matrix}))
            if not any(np.isnan(values).any() for values in function(trial[None])):
                return function
        one = pm.compile([vector], outputs, on_unused_input="ignore")
    return lambda rows: [np.array(values) for values in zip(*map(one, rows), strict=True)]


def same_model(one: pm.Model, other: pm.Model) -> bool:
    """Whether two models have the same log density, term by term, and the same data."""

    def graphs(model: pm.Model) -> list[Any]:
        terms, named = (
            sorted(variables, key=lambda variable: variable.name)
            for variables in ([*model.basic_RVs, *model.potentials], model.deterministics)
        )
        return [*model.logp(terms, sum=False), *model.replace_rvs_by_values(named)]

    with building():
        return same_graphs(graphs(one), graphs(other))


def same_graphs(ours: list[Any], theirs: list[Any]) -> bool:
    """Whether graphs are equal but for their random generators."""
    left, right = (
        [root for root in graph_inputs(graphs) if not isinstance(root, Constant)]
        for graphs in (ours, theirs)
    )
    return (
        (len(ours), len(left)) == (len(theirs), len(right))
        and all(map(_same_root, left, right))
        and equal_computations(ours, theirs, left, right)
    )


def _same_root(one: Any, other: Any) -> bool:
    alike = (one.type, one.name, type(one)) == (other.type, other.name, type(other))
    if not alike or not hasattr(one, "get_value"):
        return alike
    return isinstance(one.type, RandomType) or np.array_equal(
        one.get_value(borrow=True), other.get_value(borrow=True), equal_nan=True
    )


def _interpreted(inputs: list[Any], outputs: list[Any]) -> Callable[..., Any]:
    checks = (in2out(local_check_parameter_to_ninf_switch, _fill_with_numpy, _fold), 50)
    rewrites = RewriteDatabaseQuery(include=["merge", "minimum_compile"]).register(checks)
    # Each temporary array lives until its successor is made. Freed all at once, they would go back
    # to the kernel, and fetching them anew triples the time of an evaluation.
    linker = PerformLinker(allow_gc=False)
    # A nested graph would be handed to the C compiler, or be vectorised by a Python loop.
    flat = _rewritten(outputs, _inline)
    return pytensor.function(inputs, flat, Mode(linker, rewrites), on_unused_input="ignore")


def _rewritten(outputs: list[Any], rewriter: Any) -> list[Any]:
    copy = FunctionGraph(outputs=outputs, copy_inputs=False)
    out2in(rewriter).rewrite(copy)
    return copy.outputs


@node_rewriter([OpFromGraph])  # type: ignore[untyped-decorator]
def _inline(graph: Any, node: Any) -> list[Any]:
    return inline_ofg_node(node)


@node_rewriter([Elemwise, DimShuffle, CAReduce, MakeVector])  # type: ignore[untyped-decorator]
def _fold(graph: Any, node: Any) -> list[Any] | None:
    """Compute constants once. PyTensor's own folding would call the C compiler."""
    if not all(isinstance(given, Constant) for given in node.inputs):
        return None
    storage: list[Any] = [[None] for _ in node.outputs]
    node.op.prepare_node(node, None, None, "py")  # or an integer's reciprocal would be 0
    node.op.perform(node, [given.data for given in node.inputs], storage)
    return [old.type.make_constant(new) for old, (new,) in zip(node.outputs, storage, strict=True)]


@node_rewriter([pt.second])  # type: ignore[untyped-decorator]
def _fill_with_numpy(graph: Any, node: Any) -> list[Any]:
    """Gradients broadcast with `second`, which the interpreter runs element by element."""
    template, value = node.inputs
    return [pt.switch(pt.gt(template, 0), value, value)]


class SparseProduct(Op):  # type: ignore[misc]
    """`matrix @ table` for a fixed sparse matrix, over any leading axes of the table."""

    def __init__(self, matrix: Any) -> None:
        self.matrix = matrix

    def make_node(self, table: Any) -> Any:
        shape = (*table.type.shape[:-2], self.matrix.shape[0], table.type.shape[-1])
        return Apply(self, [table], [pt.tensor(dtype="float64", shape=shape)])

    def perform(self, node: Any, inputs: Any, outputs: Any) -> None:
        table = np.moveaxis(inputs[0], -2, 0)
        product = self.matrix @ table.reshape(len(table), -1)
        outputs[0][0] = np.moveaxis(product.reshape(-1, *table.shape[1:]), 0, -2)

    def pullback(self, inputs: Any, outputs: Any, gradients: Any) -> list[Any]:
        return [SparseProduct(self.matrix.T.tocsr())(gradients[0])]


@_vectorize_node.register(SparseProduct)  # type: ignore[untyped-decorator]
def _over_leading_axes(op: SparseProduct, node: Any, table: Any) -> Any:
    return op.make_node(table)


@node_rewriter([AdvancedIncSubtensor, AdvancedSubtensor])  # type: ignore[untyped-decorator]
def _as_product(graph: Any, node: Any) -> list[Any] | None:
    """Gather and add up rows as one sparse product, many times faster than `np.add.at`."""
    adding = isinstance(node.op, AdvancedIncSubtensor)
    gather = node.inputs[1].owner if adding else node
    if gather is None or not isinstance(gather.op, AdvancedSubtensor):
        return None
    table, picks, places = gather.inputs[0], _row_index(gather), _row_index(node)
    if picks is None or places is None or (adding and node.op.set_instead_of_inc):
        return None
    size = node.inputs[0].type.shape[0] if adding else len(picks)
    places = places if adding else np.arange(size)
    if size is None or table.type.shape[0] is None:
        return None
    matrix = csr_array((np.ones(len(picks)), (places, picks)), (size, table.type.shape[0]))
    product = SparseProduct(matrix)(table)
    if adding and not _is_zero(node.inputs[0]):
        product += node.inputs[0]
    return [product]


def _row_index(node: Any) -> Any:
    index = node.inputs[-1]
    plain = len(node.op.idx_list) == 1 and node.inputs[0].ndim == 2 and index.ndim == 1
    fixed = plain and isinstance(index, Constant) and "int" in index.dtype
    return index.data if fixed and index.data.min(initial=0) >= 0 else None


def _is_zero(variable: Any) -> bool:
    value = pt.get_underlying_scalar_constant_value(variable, raise_not_constant=False)
    return isinstance(value, np.ndarray | np.number) and not value.any()
