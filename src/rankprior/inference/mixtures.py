"""The log likelihood of rows that each belong to one unknown node of a grid."""

from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import disconnected_grad

from rankprior.arrays import Floats, Ints


def mix_over_nodes(by_term: Any, term_of: Ints, row_of: Ints, node_weights: Floats) -> Any:
    """Add up each row's terms at every node, then average the nodes. All in logs."""
    by_node = pt.zeros((int(row_of.max()) + 1, len(node_weights)))[row_of].inc(by_term[term_of])
    by_node += np.log(node_weights)
    peak = disconnected_grad(pt.max(by_node, axis=1))
    return peak + pt.log(pt.exp(by_node - peak[:, None]).sum(axis=1))
