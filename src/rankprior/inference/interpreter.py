"""Evaluate PyTensor graphs with NumPy. For a small graph, compiling takes longer than the fit."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pytensor
import pytensor.tensor as pt
from pymc.logprob.utils import local_check_parameter_to_ninf_switch
from pytensor.compile.builders import OpFromGraph
from pytensor.compile.mode import Mode
from pytensor.compile.rewriting import inline_ofg_node
from pytensor.graph.fg import FunctionGraph
from pytensor.graph.rewriting.basic import in2out, node_rewriter, out2in
from pytensor.graph.rewriting.db import RewriteDatabaseQuery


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
    checks = (in2out(local_check_parameter_to_ninf_switch, _fill_with_numpy), 50)
    rewrites = RewriteDatabaseQuery(include=["merge", "minimum_compile"]).register(checks)
    with interpreted():
        function: Callable[..., Any] = pytensor.function(
            inputs, outputs, mode=Mode(linker="py", optimizer=rewrites), on_unused_input="ignore"
        )
    return function


def flattened(outputs: list[Any]) -> list[Any]:
    """Open up nested graphs, such as log-sum-exp, which would be vectorised by a Python loop."""
    copy = FunctionGraph(outputs=outputs, copy_inputs=False)
    out2in(_inline).rewrite(copy)
    return copy.outputs


@node_rewriter([OpFromGraph])  # type: ignore[untyped-decorator]
def _inline(graph: Any, node: Any) -> list[Any]:
    return inline_ofg_node(node)


@node_rewriter([pt.second])  # type: ignore[untyped-decorator]
def _fill_with_numpy(graph: Any, node: Any) -> list[Any]:
    """Gradients broadcast with `second`, which the interpreter runs element by element."""
    template, value = node.inputs
    return [pt.switch(pt.gt(template, 0), value, value)]
