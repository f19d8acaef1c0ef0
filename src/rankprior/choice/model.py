"""The choice model in PyMC."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from rankprior.catalogue.evidence import quality_grid
from rankprior.choice.likelihood import Tally
from rankprior.choice.preference import VECTORS, Structure
from rankprior.inference.graphs import add_rows, building, log_sum_exp
from rankprior.inference.hyperpriors import add_variable


def add_parameters(hyperpriors: Mapping[str, Any]) -> dict[str, Any]:
    """Add the parameters to the open model."""
    return {
        name: add_variable(name, given, VECTORS.get(name)) for name, given in hyperpriors.items()
    }


def build_model(
    structure: Structure, tally: Tally, nodes: int, hyperpriors: Mapping[str, Any]
) -> pm.Model:
    """Return the model, with each person's taste integrated out on a grid of `nodes`."""
    with building(), pm.Model(coords=structure.coords, model=None) as model:
        chances = tally.chances(structure, add_parameters(hyperpriors), nodes, pt.erf)
        by_answer = pt.specify_shape(
            pt.log(pt.concatenate([chances, 1 - chances])), (tally.counts.shape[1], nodes)
        )
        if nodes == 1:
            total = (tally.counts.sum(axis=0) * by_answer[:, 0]).sum()
        else:
            entries = tally.counts.tocoo()
            answer, person = (
                np.repeat(each, entries.data.astype(np.int64))
                for each in (entries.col, entries.row)
            )
            total = log_sum_exp(
                add_rows(by_answer, answer, person) + np.log(quality_grid(nodes)[1])
            ).sum()
        pm.Potential("choices", total)
    return model
