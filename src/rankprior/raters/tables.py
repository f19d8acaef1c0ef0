"""From posterior draws to tables of tasks, workers and shifts."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from rankprior.arrays import Flags, Floats, ratio
from rankprior.inference.idata import flat_draws
from rankprior.io.ids import id_text
from rankprior.raters.design import Design
from rankprior.raters.terms import TERMS, shifts

CROWD = "(crowd)"
MOST_DRAWS = 2000
COLUMNS_AT_ONCE = 128
# A worker is flagged when this likely to be worth under this share of a typical one.
FLAG_PROBABILITY, FLAG_SHARE = 0.8, 0.4

type Draws = Mapping[str, Floats]


def draws_of(design: Design, tree: Any) -> Draws:
    """Return the model's variables with chains and draws on one axis, as views where possible.

    A user's model may list tasks and workers in any order, and these are in the panel's.
    """
    groups = {name: group.to_dataset() for name, group in tree.children.items()}
    posterior, panel = groups["posterior"], design.panel
    step = max(posterior.sizes["chain"] * posterior.sizes["draw"] // MOST_DRAWS, 1)
    by_worker = ["precision", *design.effects]
    names = ["latent", "offset", *by_worker, *design.default_hyperpriors()]
    draws = flat_draws(groups, names)
    if "offsets" in groups:
        draws |= flat_draws({"posterior": groups["offsets"]}, ["offset"])
    draws = {name: values[::step] for name, values in draws.items()}
    for dim, ids, names in (
        ("task", panel.tasks, ["latent"]),
        ("worker", panel.workers, by_worker),
    ):
        labels = next(group.indexes[dim] for group in groups.values() if dim in group.coords)
        # Ids that a file has turned into text may not be found, and were then never reordered.
        if (
            not labels.equals(ids)
            and (order := id_text(labels).get_indexer(id_text(ids))).min() >= 0
        ):
            draws |= {name: draws[name][:, order] for name in names}
    return draws


def summarise(
    name: str,
    draws: Floats,
    tails: tuple[float, float],
    prefix: str = "",
    derived: Callable[[slice], Floats | Flags] | None = None,
) -> dict[str, Floats]:
    """Return means and intervals, a few columns at a time to bound the memory.

    `derived` computes what to summarise in place of those columns of the draws.
    """
    parts = []
    for start in range(0, draws.shape[1], COLUMNS_AT_ONCE):
        at = slice(start, start + COLUMNS_AT_ONCE)
        block = np.sort((derived(at) if derived else draws[:, at]).T.copy())
        places = np.round(np.array(tails) * (block.shape[1] - 1)).astype(int)
        parts.append(np.vstack([block.mean(axis=1, dtype=float), block[:, places].T]))
    return dict(zip((name, prefix + "lower", prefix + "upper"), np.hstack(parts), strict=True))


def task_table(design: Design, draws: Draws, tails: tuple[float, float]) -> pd.DataFrame:
    panel, latent = design.panel, draws["latent"]
    n = np.bincount(panel.task, minlength=len(panel.tasks))
    noise = draws["noise"][:, None] if design.rounded else np.empty(0)
    scores = summarise("score", latent, tails, "", lambda at: design.scores(latent[:, at], noise))
    table = pd.DataFrame({"task": panel.tasks, **scores, "n": n})
    table["raw_mean"] = np.where(n > 0, panel.task_means(panel.rating), np.nan)
    table = table.assign(**summarise("latent", latent, tails, "latent_"))
    if "bias" not in design.pinned:
        table["gold"] = ~np.isnan(panel.gold)
        for column in (*scores, "latent", "latent_lower", "latent_upper"):
            table[column] = table[column].mask(table["gold"], panel.gold)
    return _with_groups(table, design, 1)


def worker_table(design: Design, draws: Draws, tails: tuple[float, float]) -> pd.DataFrame:
    panel, precision = design.panel, draws["precision"]

    def reliability(at: slice) -> Floats:
        # A rating tells about its task only through the slope, so a flat worker tells nothing.
        slope = draws["slope"][:, at].clip(min=0) if "slope" in draws else 1
        return precision[:, at] * slope**2

    def mean_of(name: str) -> Floats:
        return draws[name].mean(axis=0, dtype=float)

    shown = [TERMS[name] for name in design.effects if not TERMS[name].end]
    columns: dict[str, Floats] = {}
    for name in (term.name for term in shown if term.with_interval):
        columns |= summarise(name, draws[name], tails, f"{name}_")
    columns |= summarise("reliability", precision, tails, "reliability_", reliability)
    limit = FLAG_SHARE * np.median(columns["reliability"])
    below = summarise("chance", precision, tails, "", lambda at: reliability(at) < limit)
    poor = below["chance"] > FLAG_PROBABILITY
    n = np.diff(panel.starts)
    agreement = _agreement(design, mean_of("latent"))
    contrary = np.nan_to_num(agreement) * np.sqrt(n) < np.where(poor, -2.5, -4.5)
    constant = np.isnan(agreement) & (n >= 5) & (_centred(design, panel.rating)[1] == 0)
    table = pd.DataFrame({"worker": panel.workers, "bias": 0.0, "reliability": 0.0, "n": n})
    columns |= {term.name: mean_of(term.name) for term in shown if not term.with_interval}
    table = table.assign(**columns)
    table["agreement"] = agreement
    table["flag"] = np.select([contrary, constant, poor], ["contrary", "constant", "careless"], "")
    return _with_groups(table, design, 0)


def shift_table(design: Design, draws: Draws, tails: tuple[float, float]) -> pd.DataFrame | None:
    """Return the crowd's shifts, then each worker's. One that no rating shows is left blank."""
    if not design.flags:
        return None
    crowd, each = [], []
    for end, effect in ((str(term.end), term.name) for term in shifts()):
        n_after = design.panel.by_worker(design.flags[end]).astype(np.int64)
        workers = pd.DataFrame({"worker": design.panel.workers, "end": end, "n_after": n_after})
        whole = pd.DataFrame({"worker": [CROWD], "end": end, "n_after": n_after.sum()})
        if effect in design.columns and effect not in design.pinned:
            found = summarise("shift", draws[effect], tails)
            workers = workers.join(pd.DataFrame(found)[n_after > 0])
            whole = whole.assign(**summarise("shift", draws[f"{effect}_mean"][:, None], tails))
        crowd.append(whole)
        each.append(workers)
    table = pd.concat([*crowd, *each], ignore_index=True).astype({"worker": "str"})
    return table.reindex(columns=["worker", "end", "shift", "lower", "upper", "n_after"])


def _centred(design: Design, values: Floats) -> tuple[Floats, Floats]:
    """Return values less their worker's mean, and each worker's sum of squares."""
    panel = design.panel
    values = values - values[panel.starts[:-1]][panel.worker]  # so that equal values give exactly 0
    values = values - (panel.by_worker(values) / np.diff(panel.starts))[panel.worker]
    return values, panel.by_worker(values**2)


def _agreement(design: Design, latent: Floats) -> Floats:
    """Return the correlation of each worker's ratings with the scores of their tasks."""
    ratings, rating_squares = _centred(design, design.panel.rating)
    scores, score_squares = _centred(design, latent[design.panel.task])
    return ratio(design.panel.by_worker(ratings * scores), np.sqrt(rating_squares * score_squares))


def _with_groups(table: pd.DataFrame, design: Design, side: int) -> pd.DataFrame:
    groups = design.panel.groups
    return table.assign(group=groups[side] + 1) if groups[0].max() else table
