"""Gathering and adding up rows as one sparse product, many times faster than `np.add.at`.

Models use plain indexing, which every backend compiles. Only the interpreted copy is rewritten.
"""

from typing import Any

import numpy as np
from pytensor.graph.basic import Apply, Constant
from pytensor.graph.fg import FunctionGraph
from pytensor.graph.op import Op
from pytensor.graph.replace import _vectorize_node
from pytensor.graph.rewriting.basic import node_rewriter, out2in
from pytensor.tensor import get_underlying_scalar_constant_value, tensor
from pytensor.tensor.subtensor import AdvancedIncSubtensor, AdvancedSubtensor
from scipy.sparse import csr_array


class SparseProduct(Op):  # type: ignore[misc]
    """`matrix @ table` for a fixed sparse matrix, over any leading axes of the table."""

    def __init__(self, matrix: Any) -> None:
        self.matrix = matrix

    def make_node(self, table: Any) -> Any:
        shape = (*table.type.shape[:-2], self.matrix.shape[0], table.type.shape[-1])
        return Apply(self, [table], [tensor(dtype="float64", shape=shape)])

    def perform(self, node: Any, inputs: Any, outputs: Any) -> None:
        table = np.moveaxis(inputs[0], -2, 0)
        product = self.matrix @ table.reshape(len(table), -1)
        outputs[0][0] = np.moveaxis(product.reshape(-1, *table.shape[1:]), 0, -2)

    def pullback(self, inputs: Any, outputs: Any, gradients: Any) -> list[Any]:
        return [SparseProduct(self.matrix.T.tocsr())(gradients[0])]


@_vectorize_node.register(SparseProduct)  # type: ignore[untyped-decorator]
def _over_leading_axes(op: SparseProduct, node: Any, table: Any) -> Any:
    return op.make_node(table)


def with_sparse_products(graph: Any) -> Any:
    """Rewrite `table[picks]`, and `base[places].inc(table[picks])`, for constant indices."""
    copy = FunctionGraph(outputs=[graph], copy_inputs=False)
    out2in(_as_product).rewrite(copy)
    return copy.outputs[0]


@node_rewriter([AdvancedIncSubtensor, AdvancedSubtensor])  # type: ignore[untyped-decorator]
def _as_product(graph: Any, node: Any) -> list[Any] | None:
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
    usable = plain and isinstance(index, Constant) and "int" in index.dtype
    return index.data if usable and index.data.min(initial=0) >= 0 else None


def _is_zero(variable: Any) -> bool:
    value = get_underlying_scalar_constant_value(variable, raise_not_constant=False)
    return isinstance(value, np.ndarray | np.number) and not value.any()
