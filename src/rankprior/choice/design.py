"""The stratified design of Talton et al. (2019)."""

from itertools import combinations_with_replacement, product

import numpy as np
import pandas as pd

from rankprior.arrays import Floats, Ints, Seed

COUNT_EDGES = (1, 10, 100, 1000, 10_000)
BINS = 4


def share_bin(shares: Floats) -> Ints:
    return np.minimum(shares * BINS, BINS - 1).astype(np.int64)


def count_bin(counts: Floats | Ints) -> Ints:
    return np.searchsorted(COUNT_EDGES[1:-1], counts)


def design(seed: Seed = 0) -> pd.DataFrame:
    """Draw one pair from each cell of share bins and count bins that a category allows.

    Parameters
    ----------
    seed
        Fixes the votes, and which option is A.

    Returns
    -------
    pandas.DataFrame
        `up_a`, `down_a`, `up_b`, `down_b` and `category`.

    Examples
    --------
    >>> import rankprior as rp
    >>> rp.study.design()["category"].value_counts(sort=False).to_dict()
    {1: 40, 2: 40, 3: 100, 4: 100}
    """
    rng, rows = np.random.default_rng(seed), []
    same = [(at, at) for at in range(BINS)]
    ordered = [(high, low) for low, high in combinations_with_replacement(range(BINS), 2)]
    cells = {
        1: product(ordered, same),
        2: product(same, ordered),
        3: product(ordered, ordered),
        4: product(ordered, [bins[::-1] for bins in ordered]),
    }
    for category, allowed in cells.items():
        for share_bins, count_bins in allowed:
            options = _draw_pair(category, np.c_[list(share_bins)], np.c_[list(count_bins)], rng)
            rows.append((*rng.permutation(options).ravel(), category))
    return pd.DataFrame(rows, columns=["up_a", "down_a", "up_b", "down_b", "category"])


def _draw_pair(category: int, share_bins: Ints, count_bins: Ints, rng: np.random.Generator) -> Ints:
    """Return up and down votes for the option with the higher share or count, then the other."""
    edges, tries = np.array(COUNT_EDGES), (2, 100)
    while True:
        n = rng.integers(edges[count_bins] + 1, edges[count_bins + 1] + 1, tries)
        if category == 1:
            n[0] = n[1]
        up = np.round((share_bins + rng.random(tries)) / BINS * n).astype(np.int64)
        if category == 2:
            times = np.maximum(n[0] // n[1], 2)
            up[0], n[0] = up[1] * times, n[1] * times
        in_bins = (
            (share_bin(up / n) == share_bins) & (count_bin(n) == count_bins) & (n <= edges[-1])
        )
        signs = np.sign([up[0] * n[1] - up[1] * n[0], n[0] - n[1]]).T
        wanted = {1: (1, 0), 2: (0, 1), 3: (1, 1), 4: (1, -1)}[category]
        for at in np.flatnonzero(in_bins.all(axis=0) & (signs == wanted).all(axis=1)):
            return np.column_stack([up[:, at], n[:, at] - up[:, at]])
