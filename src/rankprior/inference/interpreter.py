"""Evaluate PyTensor graphs with NumPy. For a small graph, compiling takes longer than the fit."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pytensor
import pytensor.tensor as pt
from pymc.logprob.utils import local_check_parameter_to_ninf_switch
from pytensor.compile.mode import Mode
from pytensor.graph.basic import Apply, Constant
from pytensor.graph.op import Op
from pytensor.graph.rewriting.basic import in2out, node_rewriter
from pytensor.graph.rewriting.db import RewriteDatabaseQuery
from pytensor.tensor.subtensor import AdvancedIncSubtensor
from scipy.sparse import csr_array

from rankprior.arrays import Ints


@contextmanager
def interpreted() -> Iterator[None]:
    """Keep PyTensor from calling the C compiler, for the length of a block only."""
    with pytensor.config.change_flags(cxx=""):
        yield


def interpret(inputs: list[Any], outputs: Any) -> Callable[..., Any]:
    """Return a function that evaluates a graph."""
    # Once it has freed a block this large, glibc keeps smaller ones for reuse. Otherwise every
    # temporary array is fetched from the kernel anew, which triples the time of an evaluation.
    np.empty(30_000_000, dtype=np.uint8)
    rewrites = RewriteDatabaseQuery(include=["merge", "minimum_compile"]).register(
        (in2out(_scatter_by_matrix, local_check_parameter_to_ninf_switch), 50)
    )
    with interpreted():
        function: Callable[..., Any] = pytensor.function(
            inputs, outputs, mode=Mode(linker="py", optimizer=rewrites), on_unused_input="ignore"
        )
    return function


class ScatterRows(Op):  # type: ignore[misc]
    """`base[index] += rows` as a sparse product, which is twenty times faster than `np.add.at`."""

    def __init__(self, index: Ints) -> None:
        self.matrix = csr_array((np.ones(len(index)), (index, np.arange(len(index)))))

    def make_node(self, base: Any, rows: Any) -> Any:
        return Apply(self, [base, rows], [base.type()])

    def perform(self, node: Any, inputs: Any, outputs: Any) -> None:
        total = np.array(inputs[0])
        total[: self.matrix.shape[0]] += self.matrix @ inputs[1]
        outputs[0][0] = total


@node_rewriter([AdvancedIncSubtensor])  # type: ignore[untyped-decorator]
def _scatter_by_matrix(graph: Any, node: Any) -> list[Any] | None:
    """Speed up the gradient of `table[index]`."""
    base, rows, index, *others = node.inputs
    plain = not others and len(node.op.idx_list) == 1 and not node.op.set_instead_of_inc
    if not (plain and isinstance(index, Constant) and index.ndim == 1 and "int" in index.dtype):
        return None
    if base.ndim != 2 or rows.ndim != 2 or rows.broadcastable[0] or index.data.min() < 0:
        return None
    return [ScatterRows(index.data)(base, pt.as_tensor(rows))]
