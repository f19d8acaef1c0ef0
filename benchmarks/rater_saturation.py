"""Saturation on real panels."""

import numpy as np

import rankprior as rp
from benchmarks import data

SHUFFLES, PLANTED = 20, 4
# Each panel's file, its part of that file, and the size of one level.
PANELS = {
    **{
        f"Wang sequential, {name}": ("wang2022_sequential", {"experiment": name}, 1)
        for name in ("conflict", "existence", "relativity")
    },
    **{
        f"Wang applicants, {name}": ("wang2022_applicants", {"condition": name}, 1)
        for name in ("20Q", "5Q")
    },
    "MegaVeridicality": ("megaveridicality", {}, 1),
    "Prior likelihood": ("prior_likelihood", {}, 0.1),
    "RankME, informativeness": ("rankme_likert", {"criterion": "informativeness"}, 1),
}


def _crowd(ratings, seed, shift=0):
    return rp.fit_raters(data.in_random_order(ratings, seed, shift)).shift.head(2)


def shuffled_and_planted():
    """Each worker's order is shuffled 20 times, and the 90% intervals that exclude zero are counted
    over both ends. Then, in 4 further shuffles each way, every rating after a worker's first use of
    the top is moved by one level, or by 0.1 on the slider. That shift counts as found when the
    interval excludes zero on its side.
    """
    counts = {}
    for name, (file, part, level) in PANELS.items():
        ratings = data.panel(file, **part)
        shuffled = [_crowd(ratings, seed).dropna() for seed in range(SHUFFLES)]
        seeds = range(SHUFFLES, SHUFFLES + PLANTED)
        outcomes = [
            [excludes for crowd in shuffled for excludes in crowd.lower * crowd.upper > 0],
            [_crowd(ratings, seed, -level).upper[0] < 0 for seed in seeds],
            [_crowd(ratings, seed, level).lower[0] > 0 for seed in seeds],
        ]
        counts[name] = np.array([(sum(each), len(each)) for each in outcomes])
    counts["All"] = sum(counts.values())
    headings = ["Shuffled: exclude zero", "Lowered: found", "Raised: found"]
    return [
        {"Panel": name}
        | {title: f"{k} of {n} ({k / n:.0%})" for title, (k, n) in zip(headings, rows, strict=True)}
        for name, rows in counts.items()
    ]


def real_orders():
    """The crowd's shifts in the orders that workers really saw, with 90% intervals and p-values."""
    rows = []
    for name, (file, part, _) in PANELS.items():
        crowd = rp.fit_raters(data.panel(file, **part)).shift.head(2).dropna()
        rows.append(
            {"Panel": name}
            | {
                f"After the {end}": f"{shift:+.2f} ({lower:+.2f}, {upper:+.2f}), "
                + ("p < 0.001" if p < 0.0005 else f"p = {p:.3f}")
                for _, end, shift, lower, upper, _, p in crowd.to_numpy()
            }
        )
    return rows


TABLES = [shuffled_and_planted, real_orders]
