"""How differently a task is rated in different orders."""

from itertools import permutations

import numpy as np
import pandas as pd
from scipy.special import rel_entr

from rankprior.errors import InputError
from rankprior.raters.panel import Panel
from rankprior.raters.saturation import orders

MOST_BINS, MOST_ORDERS = 11, 12


def divergence_by_task(panel: Panel) -> pd.DataFrame:
    """Return the KL divergence, in nats, between each two orders' histograms of each task.

    Half a rating is added to every level, since an unused one would make the divergence infinite.
    """
    order, names = pd.factorize(orders(panel), sort=True)
    if not 2 <= len(names) <= MOST_ORDERS:
        raise InputError(
            f"Comparing orders needs 2 to {MOST_ORDERS} of them, and the panel has {len(names)}. "
            "Name the column that holds them with --order."
        )
    bins = min(len(panel.scale), MOST_BINS) if panel.scale else MOST_BINS
    place = (panel.rating - panel.ends["bottom"]) / (panel.ends["top"] - panel.ends["bottom"])
    counts = np.zeros((len(names), len(panel.tasks), bins))
    np.add.at(counts, (order, panel.task, np.round(place * (bins - 1)).astype(int)), 1)
    n = counts.sum(axis=-1)
    shares = (counts + 0.5) / (n + bins / 2)[..., None]
    positions = panel.rows.groupby([order, panel.task])["position"].mean().unstack()
    tables = [
        pd.DataFrame(
            {
                "task": panel.tasks,
                "order": names[one],
                "against": names[other],
                "position": positions.loc[one].reindex(range(len(panel.tasks))),
                "kl": rel_entr(shares[one], shares[other]).sum(axis=-1),
            }
        )[(n[one] > 0) & (n[other] > 0)].sort_values("position", kind="stable")
        for one, other in permutations(range(len(names)), 2)
    ]
    return pd.concat(tables, ignore_index=True)
