"""Open priors that were saved at format version 1."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import softmax

from rankprior.arrays import Floats
from rankprior.catalogue.groups.grouping import Curve, Doubt, GroupEffects, Grouping
from rankprior.catalogue.quality import LEAST_SHARE, NODES, Quality
from rankprior.inference.quadrature import normal_nodes
from rankprior.scale import Scale

ROUNDS, WIDEST_SPREAD = 300, 20.0


def from_version_1(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Return the fields of version 2.

    Version 1 held any mixture of Dirichlets, and a grouped prior's lay on a lattice of shifts.
    Each draw becomes the tilted mixture with the same expected shares, concentration and variance
    of quality, so that the prior keeps its mean and its strength.
    """
    counts, weights = (np.array(fields[name], float) for name in ("pseudo_counts", "node_weights"))
    if len(weights) == 1:
        return dict(fields)
    grouping = fields["grouping"] and dict(fields["grouping"])
    if grouping:
        lattice, spreads = np.array(grouping.pop("lattice")), np.array(grouping.pop("spreads"))
        weights = softmax(-((lattice / spreads[:, None]) ** 2) / 2, axis=1)
    places = Scale(tuple(fields["levels"])).places
    shares, deviations = _moments(counts, weights, places)
    concentrations = (counts.sum(axis=-1) * weights).sum(axis=-1)
    quality, node_weights = (
        Quality(shares, concentrations, np.ones(len(shares)), places),
        normal_nodes(NODES)[1],
    )
    for _ in range(ROUNDS):
        new_shares, new_deviations = _moments(quality.pseudo_counts(NODES), node_weights, places)
        if np.allclose(new_shares, shares, 1e-6, 1e-9) and np.allclose(new_deviations, deviations):
            break
        # Part steps, since the shares and the spread each move the other's moment.
        moved = quality.shares * (shares / new_shares) ** 0.7
        widened = quality.spreads * (deviations / new_deviations.clip(min=1e-12)) ** 0.7
        quality = replace(
            quality,
            shares=(moved / moved.sum(axis=1, keepdims=True)).clip(min=LEAST_SHARE),
            spreads=widened.clip(max=WIDEST_SPREAD),
        )
    return {
        **fields,
        "pseudo_counts": quality.pseudo_counts(NODES),
        "node_weights": node_weights,
        "grouping": grouping and _grouping(grouping).to_dict(),
    }


def _grouping(saved: Mapping[str, Any]) -> Grouping:
    """Version 1 held straight slopes, no doubt about them, and effects as independent."""
    groups = {
        name: GroupEffects(
            [name],
            each["labels"],
            np.append(each["shifts"], each["baseline"]),
            np.array(each["variances"]),
            each["unseen_variance"],
            explained=each["unseen_variance"],
        )
        for name, each in saved["groups"].items()
    }
    curves = {}
    for name, each in saved["covariates"].items():
        knots, slope = np.array([each["low"], each["high"]]), each["per_unit"]
        curves[name] = Curve(knots, slope * (knots - each["centre"]), np.zeros(2), slope, None)
    doubt = Doubt.independent(list(groups), 2 * len(curves))
    return Grouping(groups, curves, doubt, separator=saved["separator"])


def _moments(pseudo_counts: Floats, weights: Floats, places: Floats) -> tuple[Floats, Floats]:
    """Return by draw the expected shares, and the standard deviation of the nodes' means."""
    by_node = pseudo_counts / pseudo_counts.sum(axis=-1, keepdims=True)
    shares = (by_node * weights[..., None]).sum(axis=1)
    gaps = (by_node - shares[:, None]) @ places
    return shares, np.sqrt((gaps**2 * weights).sum(axis=1))
