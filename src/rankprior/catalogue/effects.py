"""What a prior says of its groups and covariates, as tables."""

import numpy as np
import pandas as pd

from rankprior.arrays import Floats
from rankprior.catalogue.groups.grouping import GroupEffects, Grouping
from rankprior.catalogue.prior import Prior
from rankprior.catalogue.quality import tilt_per_logit, widened

ITEMS_THEMSELVES = "(the items themselves)"


def grouping_in(prior: Prior) -> Grouping:
    if prior.grouping is None:
        raise AttributeError("This prior was fitted without groups or covariates.")
    return prior.grouping


def effects_table(prior: Prior) -> pd.DataFrame:
    grouping = grouping_in(prior)
    tables = [group_table(prior, name) for name in grouping.groups]
    tables += [
        pd.DataFrame({"column": [name], "shift": curve.per_unit})
        for name, curve in grouping.covariates.items()
    ]
    return pd.concat(tables, ignore_index=True)


def group_table(prior: Prior, name: str) -> pd.DataFrame:
    effects = grouping_in(prior).groups[name]
    shifts, widths = effects.shifts[:-1] + effects.shifts[-1], _log_widths(effects)
    above = effects.inherited if len(effects.inherited) else 0
    table = _scored(prior, shifts + above, effects.variances, widths).assign(shift=shifts)
    table.insert(0, "group", effects.labels)
    table.insert(0, "column", name)
    return table.assign(width=np.exp(widths), items=effects.sizes if len(effects.sizes) else np.nan)


def curves_table(prior: Prior) -> pd.DataFrame:
    tables = [
        _scored(prior, curve.shifts, curve.variances, 0 * curve.knots).assign(
            column=name, value=curve.knots
        )
        for name, curve in grouping_in(prior).covariates.items()
    ]
    table = pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()
    return table.reindex(columns=["column", "value", "shift", "sd", "score"])


def explained_table(prior: Prior) -> pd.DataFrame:
    grouping, quality = grouping_in(prior), prior.quality
    assert quality is not None
    wider = np.prod(
        [
            np.average(np.exp(2 * _log_widths(effects)), weights=effects.sizes)
            for effects in grouping.groups.values()
            if len(effects.widths)
        ]
    )
    of_quality, concentrations = widened(
        quality.spreads, quality.concentrations, wider, quality.is_mixture
    )
    # A Dirichlet moves an item's mean too, and a logit moves it by the tilt times the variance.
    shares, places = quality.shares, quality.places
    variances = shares @ places**2 - (shares @ places) ** 2
    of_shape = 1 / ((concentrations + 1) * tilt_per_logit(shares, places)[:, 0] ** 2 * variances)
    parts = np.array(
        [*(term.explained for _, term in grouping.terms), np.mean(of_quality + of_shape)], float
    )
    sizes = [len(effects.labels) for effects in grouping.groups.values()]
    return pd.DataFrame(
        {
            "column": [*(name for name, _ in grouping.terms), ITEMS_THEMSELVES],
            "groups": pd.Series(sizes, dtype="Int64").reindex(range(len(parts))),
            "sd": np.sqrt(parts),
            "share": parts / parts.sum(),
        }
    )


def _log_widths(effects: GroupEffects) -> Floats:
    known = effects.widths if len(effects.widths) else np.zeros(len(effects.shifts))
    return known[:-1] + known[-1]


def _scored(prior: Prior, shifts: Floats, variances: Floats, widths: Floats) -> pd.DataFrame:
    """Give each shift the score of an unrated item that is average in every other way."""
    unrated = np.column_stack(
        [np.zeros((len(shifts), len(prior.scale))), shifts, variances, widths]
    )
    scores = prior.unrated_means(unrated)
    return pd.DataFrame({"shift": shifts, "sd": np.sqrt(variances), "score": scores})
