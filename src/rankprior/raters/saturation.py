"""Which ratings were given after an end of the scale had been used up."""

import numpy as np
import pandas as pd

from rankprior.arrays import Flags, Floats
from rankprior.errors import InputError
from rankprior.raters.panel import ENDS, Panel

RULES = ("sequence", "variance", "none")
# Variance has collapsed below this share of its median, with the mean this near an end.
COLLAPSED, NEAR_END = 1 / 3, 1 / 4
FEWEST_WORKERS = 3
MIXED = "mixed"


def saturated(panel: Panel, rule: str, ratings: Floats) -> dict[str, Flags]:
    """Flag ratings for each end of the scale. Any rule not in `RULES` means the user's column."""
    if rule not in RULES:
        return {end: panel.rows[end].to_numpy(bool) for end in ENDS}
    if rule == "none" or (rule == "sequence" and not panel.is_ordered):
        return {}
    if rule == "variance":
        order = orders(panel)
        first = regions(panel, ratings).set_index(["end", "order"])["first"]
        points = {end: order.map(first.get(end, {})).to_numpy(float) for end in ENDS}
    else:
        points = {end: first_use(panel, ratings, end)[panel.worker] for end in ENDS}
    # Strictly after: the rating that reaches an end is extreme by selection, not by a shift.
    return {end: panel.position > point for end, point in points.items()}


def first_use(panel: Panel, ratings: Floats, end: str) -> Floats:
    """Return the position at which each worker first uses an end, or infinity."""
    reached = ratings >= panel.ends[end] if end == "top" else ratings <= panel.ends[end]
    return np.minimum.reduceat(np.where(reached, panel.position, np.inf), panel.starts[:-1])


def orders(panel: Panel) -> pd.Series:
    """Name the order behind each rating: as the user did, or by who saw the same sequence."""
    if not panel.is_ordered:
        raise InputError("This needs the order of presentation. Set --position or --time.")
    if "order" in panel.rows:
        return panel.rows["order"]
    sequences = pd.Series([part.tobytes() for part in np.split(panel.task, panel.starts[1:-1])])
    shared = sequences.map(sequences.value_counts()) >= FEWEST_WORKERS
    # In a sparse crowd, workers with a rating or two share a sequence by chance.
    sizes = np.diff(panel.starts)
    shared &= sizes >= min(3, sizes.max())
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
