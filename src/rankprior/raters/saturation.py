"""Which ratings were given after an end of the scale had been used up, and how orders differ."""

from itertools import permutations

import numpy as np
import pandas as pd
from scipy.special import rel_entr

from rankprior.arrays import Flags, Floats
from rankprior.errors import InputError
from rankprior.raters.panel import ENDS, Panel

RULES = ("sequence", "variance", "none")
# Variance has collapsed below this share of its median, with the mean this near an end.
COLLAPSED, NEAR_END = 1 / 3, 1 / 4
FEWEST_WORKERS = 3
MIXED = "mixed"
MOST_BINS, MOST_ORDERS = 11, 12


def saturated(panel: Panel, rule: str, ratings: Floats) -> dict[str, Flags]:
    """Flag ratings for each end of the scale. Any rule not in `RULES` means the user's column."""
    if rule not in RULES:
        return {end: panel.rows[end].to_numpy(bool) for end in ENDS}
    if rule == "none" or (rule == "sequence" and not panel.is_ordered):
        return {}
    if rule == "variance":
        order = orders(panel)
        first = regions(panel, ratings).set_index(["end", "order"])["first"]
        onsets = {end: order.map(first.get(end, {})).to_numpy(float) for end in ENDS}
    else:
        onsets = {end: first_use(panel, ratings, end)[panel.worker] for end in ENDS}
    # Strictly after: the rating that reaches an end is extreme by selection, not by a shift.
    return {end: panel.position > onset for end, onset in onsets.items()}


def first_use(panel: Panel, ratings: Floats, end: str) -> Floats:
    """Return the position at which each worker first uses an end, or infinity."""
    reached = ratings >= panel.ends[end] if end == "top" else ratings <= panel.ends[end]
    return np.minimum.reduceat(np.where(reached, panel.position, np.inf), panel.starts[:-1])


def orders(panel: Panel) -> pd.Series:
    """Name the order behind each rating: as the user did, or by who saw the same sequence."""
    if not panel.is_ordered:
        raise InputError("This needs the order of presentation. Set `position=` or `time=`.")
    if "order" in panel.rows:
        return panel.rows["order"]
    sequences = pd.Series([part.tobytes() for part in np.split(panel.task, panel.starts[1:-1])])
    shared = sequences.map(sequences.value_counts()) >= FEWEST_WORKERS
    # In a sparse crowd, workers with a rating or two share a sequence by chance.
    sizes = panel.sizes
    shared &= sizes >= min(3, int(sizes.max()))
    names = pd.Series(pd.factorize(sequences.where(shared))[0] + 1).map("order {}".format)
    return names.where(shared, MIXED)[panel.worker].reset_index(drop=True)


def by_position(panel: Panel, ratings: Floats) -> pd.DataFrame:
    """Return the mean and the variance across workers, for each order and position."""
    table = pd.DataFrame({"order": orders(panel), "position": panel.position, "rating": ratings})
    grouped = table.groupby(["order", "position"])["rating"]
    return grouped.agg(n="size", mean="mean", variance="var").reset_index()


def regions(panel: Panel, ratings: Floats) -> pd.DataFrame:
    """Return, per order and end, the first and last position where variance collapses there."""
    table = by_position(panel, ratings).query(f"n >= {FEWEST_WORKERS}")
    collapsed = table["variance"] <= COLLAPSED * table.groupby("order")["variance"].transform(
        "median"
    )
    reach = NEAR_END * (panel.ends["top"] - panel.ends["bottom"])
    at_ends = [
        table[collapsed & ((table["mean"] - level).abs() <= reach)].assign(end=end)
        for end, level in panel.ends.items()
    ]
    grouped = pd.concat(at_ends).groupby(["order", "end"])["position"]
    return grouped.agg(first="min", last="max").reset_index()


def divergence_by_task(panel: Panel) -> pd.DataFrame:
    """Return the KL divergence, in nats, between each two orders' histograms of each task.

    Half a rating is added to every level, since an unused one would make the divergence infinite.
    """
    order, names = pd.factorize(orders(panel), sort=True)
    if not 2 <= len(names) <= MOST_ORDERS:
        raise InputError(
            f"Comparing orders needs 2 to {MOST_ORDERS} of them, and the panel has {len(names)}. "
            "Name the column that holds them with `order=`."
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
