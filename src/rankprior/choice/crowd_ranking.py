"""Rankings as the crowd sees them, without forming all pairs."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import erf

from rankprior.arrays import Floats, Ints, in_blocks
from rankprior.choice.options import DISPLAYS, Display
from rankprior.choice.pairs import Pairs, above_each_level
from rankprior.choice.prediction import Coverage, Crowd, predicted_shares
from rankprior.counts.catalogue import Catalogue, raw_means, totals
from rankprior.counts.scores import as_votes
from rankprior.errors import require_choice
from rankprior.io.ids import sort_order, stated_order
from rankprior.io.other_columns import beside
from rankprior.ranking.table import best_first

SIZE_BANDS, RIVALS_PER_BAND = 12, 20


def crowd_ranking(
    fit: Crowd, coverage: Coverage, catalogue: Catalogue, display: Display | None
) -> pd.DataFrame:
    """Score each distinct row against a panel of rivals that stands for the catalogue."""
    rows, which = catalogue.distinct
    n, means = totals(rows), raw_means(rows, catalogue.scale.values)
    rivals = _rivals(n, np.nan_to_num(means), which)
    even = {**fit.typical, "side_bias": 0.0}

    def wins(at: slice) -> Floats:
        shown = rows[at]
        places = np.array(
            [
                np.repeat(np.arange(len(shown)), len(rivals)),
                np.tile(len(shown) + np.arange(len(rivals)), len(shown)),
            ]
        )
        pairs = _pairs(np.vstack([shown, rows[rivals]]), places, catalogue, fit, display)
        return fit.structure.share(even, pairs, erf).reshape(len(shown), -1).mean(axis=1)

    score = np.concatenate(in_blocks(wins, len(rows), 200)) if len(rows) else np.empty(0)
    order = best_first(score, n, which, sort_order(catalogue.items))
    outside = coverage.misses(
        _pairs(rows, np.tile(np.arange(len(rows)), (2, 1)), catalogue, fit, display)
    )
    columns = {"score": score, "n": n, "raw_mean": means, "extrapolated": outside}
    table = pd.DataFrame(
        {"item": catalogue.items.take(order), "rank": np.arange(1, len(order) + 1)}
    )
    table = table.assign(**{name: values[which[order]] for name, values in columns.items()})
    return beside(table, catalogue.attributes.take(order), after=len(table.columns))


def inversions(
    fit: Crowd, coverage: Coverage, catalogue: Catalogue, display: Display | None
) -> pd.DataFrame:
    """Compare each item of a table with the next, showing them in either order."""
    catalogue = catalogue.take(stated_order(catalogue.items, catalogue.attributes, "The ranking"))
    upper = np.arange(max(len(catalogue) - 1, 0))
    pairs = _pairs(catalogue.counts, np.array([upper + 1, upper]), catalogue, fit, display)
    even = Crowd(fit.structure, {**fit.draws, "side_bias": 0 * fit.draws["side_bias"]})
    upper = upper[fit.structure.share(even.typical, pairs, erf) > 0.5]
    n, means = totals(catalogue.counts), raw_means(catalogue.counts, catalogue.scale.values)
    columns: dict[str, Any] = {"rank": upper + 1}
    for prefix, at in (("", upper), ("next_", upper + 1)):
        shown = {"item": catalogue.items.take(at), "raw_mean": means[at], "n": n[at]}
        columns |= {prefix + name: values for name, values in shown.items()}
    shares = predicted_shares(even, coverage, pairs.take(upper)).rename(columns={"p_a": "p_next"})
    table = pd.DataFrame(columns).join(shares).query("p_next > 0.5")
    return table.sort_values("p_next", ascending=False, kind="stable", ignore_index=True)


def _rivals(n: Floats, means: Floats, which: Ints) -> Ints:
    """Return the rows of all items or, of many, a panel spread evenly by size and mean."""
    if len(which) <= SIZE_BANDS * RIVALS_PER_BAND:
        return np.sort(which)
    by_size = np.sort(which)
    by_size = by_size[np.argsort(n[by_size], kind="stable")]
    rivals = []
    for band, rows in enumerate(np.array_split(by_size, SIZE_BANDS)):
        # A different offset in each band spreads the rivals' means more finely.
        steps = (np.arange(RIVALS_PER_BAND) + (0.5 + band * 0.618) % 1) / RIVALS_PER_BAND
        rivals.append(rows[np.argsort(means[rows], kind="stable")][(steps * len(rows)).astype(int)])
    return np.concatenate(rivals)


def _pairs(
    rows: Floats, places: Ints, catalogue: Catalogue, fit: Crowd, display: Display | None
) -> Pairs:
    """Pair up rows of counts; `places` has the rows of A and those of B."""
    require_choice("display", display or DISPLAYS[0], DISPLAYS)
    up, down = as_votes(rows, catalogue.scale.values)
    above = None
    has_histograms = catalogue.scale == fit.structure.scale and not catalogue.means_only
    if fit.structure.learns_utilities and has_histograms:
        above = above_each_level(rows.T)[:, places].swapaxes(0, 1)
    shown = np.full(places.shape[1], DISPLAYS.index(display) if display else -1)
    return Pairs(up[places], (up + down)[places].round(9), shown, catalogue.scale, above)
