"""The log likelihood of rows that each belong to one unknown node of a grid."""

from typing import Any

import pytensor.tensor as pt
from pytensor.gradient import disconnected_grad

from rankprior.arrays import Ints


def add_rows(table: Any, picks: Ints, places: Ints) -> Any:
    """Add row `picks[i]` of a table to row `places[i]` of the result, for every i."""
    return pt.zeros((int(places.max()) + 1, table.type.shape[1]))[places].inc(table[picks])


def log_sum_over_nodes(by_node: Any) -> Any:
    """Return log-sum-exp along the rows, safely even where no rewrite steadies it."""
    peak = disconnected_grad(pt.max(by_node, axis=1))
    return peak + pt.log(pt.exp(by_node - peak[:, None]).sum(axis=1))
