"""From posterior draws to tables of tasks, workers, shifts and covariates."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from rankprior.arrays import Flags, Floats, in_blocks, ratio
from rankprior.inference.idata import flat_draws
from rankprior.io.ids import id_text
from rankprior.raters.design import Design
from rankprior.raters.panel import COVARIATE, Panel
from rankprior.raters.placebo import Placebo
from rankprior.raters.scores import Draws, Scorer
from rankprior.raters.screening import FEWEST_RATINGS, Screened
from rankprior.raters.terms import shifts

CROWD = "(crowd)"
MOST_DRAWS = 2000
COLUMNS_AT_ONCE = 128
# A worker is careless when this likely to be worth under this share of a typical one, provided
# that they also follow the scores clearly less well than a typical one.
FLAG_PROBABILITY, FLAG_SHARE, FLAG_AGREEMENT = 0.8, 0.4, 0.8

type Columns = Floats | tuple[int, Callable[[slice], Floats | Flags]]
"""Draws by column; or how many columns there are, and a function that computes some of them."""


def draws_of(design: Design, tree: Any) -> Draws:
    """Return the model's variables with chains and draws on one axis, as views where possible.

    A user's model may list tasks and workers in any order, and these are in the panel's.
    """
    groups = {name: group.to_dataset() for name, group in tree.children.items()}
    posterior, coords = groups["posterior"], design.coords()
    step = max(posterior.sizes["chain"] * posterior.sizes["draw"] // MOST_DRAWS, 1)
    draws = flat_draws(groups, [*design.dims, "offset", *design.default_hyperpriors()])
    if "offsets" in groups:
        draws |= flat_draws({"posterior": groups["offsets"]}, ["offset"])
    draws = {name: values[::step] for name, values in draws.items()}
    for name, dim in design.dims.items():
        labels = next(group.indexes[dim] for group in groups.values() if dim in group.coords)
        # Ids that a file has turned into text may not be found, and were then never reordered.
        if (
            not labels.equals(coords[dim])
            and (order := id_text(labels).get_indexer(id_text(coords[dim]))).min() >= 0
        ):
            draws[name] = draws[name][:, order]
    return draws


def summarise(
    name: str, columns: Columns, tails: tuple[float, float], prefix: str = ""
) -> dict[str, Floats]:
    """Return means and intervals, a few columns at a time to bound the memory.

    An interval is stretched to hold its mean, which a very skewed posterior can leave outside.
    """

    def block(at: slice) -> Floats:
        values = np.sort(
            (columns[1](at) if isinstance(columns, tuple) else columns[:, at]).T.copy()
        )
        mean = values.mean(axis=1, dtype=float)
        lower, upper = values[:, np.round(np.array(tails) * (values.shape[1] - 1)).astype(int)].T
        return np.vstack([mean, np.minimum(lower, mean), np.maximum(upper, mean)])

    size = columns[0] if isinstance(columns, tuple) else columns.shape[1]
    parts = np.hstack(in_blocks(block, size, COLUMNS_AT_ONCE))
    return dict(zip((name, prefix + "lower", prefix + "upper"), parts, strict=True))


def task_table(scorer: Scorer, screened: Screened, tails: tuple[float, float]) -> pd.DataFrame:
    design, panel, latent = scorer.design, screened.whole, scorer.draws["latent"]
    n = np.bincount(panel.task, minlength=len(panel.tasks))
    scores = summarise("score", (len(n), lambda at: scorer(latent[:, at])), tails)
    table = pd.DataFrame({"task": panel.tasks, **scores, "n": n})
    table["raw_mean"] = np.where(n > 0, panel.task_means(panel.rating), np.nan)
    table = table.assign(**summarise("latent", latent, tails, "latent_"))
    if design.is_anchored:
        table["gold"] = ~np.isnan(panel.gold)
        for column in (*scores, "latent", "latent_lower", "latent_upper"):
            table[column] = table[column].mask(table["gold"], panel.gold)
    table = table.assign(**{name: np.asarray(each) for name, each in panel.factors.items()})
    return _with_groups(table, design, 1)


def worker_table(
    design: Design, draws: Draws, screened: Screened, tails: tuple[float, float]
) -> pd.DataFrame:
    """Return the table for every worker, with plain estimates for those who were set aside."""
    table, whole, aside = _modelled(design, draws, tails), screened.whole, screened.aside
    table = table.set_axis(np.flatnonzero(~aside)).reindex(range(len(aside)))
    table = table.assign(worker=whole.workers, n=whole.sizes, set_aside=aside)
    if aside.any():
        means = draws["latent"].mean(axis=0, dtype=float)
        typical = {name: values.mean(axis=0, dtype=float)[None] for name, values in draws.items()}
        scores = Scorer(design, typical)(means[None])[0]
        misses = whole.rating - scores[whole.task]
        bias, n = whole.by_worker(misses) / whole.sizes, whole.sizes
        error = np.sqrt(ratio(whole.by_worker(whole.centred(misses) ** 2), n * (n - 1)))
        agreement, slope = _against(whole, scores)
        plain = {"bias": bias, "slope": slope, "agreement": agreement, "flag": screened.reasons}
        for side, tail in zip(("lower", "upper"), tails, strict=True):
            plain[f"bias_{side}"] = bias + error * stdtrit(n - 1, tail)
        for name in set(plain) & set(table):
            table[name] = table[name].mask(aside, plain[name])
    # A worker who never varies tells no task from another, however little noise that suggests.
    table.loc[aside | (table["flag"] == "constant"), table.filter(regex="^reliability").columns] = 0
    return table


def _modelled(design: Design, draws: Draws, tails: tuple[float, float]) -> pd.DataFrame:
    panel, precision = design.panel, draws["precision"]

    def reliability(at: slice) -> Floats:
        # A rating tells about its task only through the slope, so a flat worker tells nothing.
        slope = draws["slope"][:, at].clip(min=0) if "slope" in draws else 1
        return precision[:, at] * slope**2

    def mean_of(name: str) -> Floats:
        return draws[name].mean(axis=0, dtype=float)

    shown = [design.terms[name] for name in design.effects if not design.terms[name].end]
    columns: dict[str, Floats] = {}
    n = panel.sizes
    for name in (term.name for term in shown if term.with_interval):
        columns |= summarise(name, draws[name], tails, f"{name}_")
    columns |= summarise("reliability", (len(n), reliability), tails, "reliability_")
    # Beyond an end of the scale, latent values differ in ways that no rating can follow.
    agreement = _against(panel, mean_of("latent").clip(panel.ends["bottom"], panel.ends["top"]))[0]
    judged = ~np.isnan(agreement)
    poor = np.zeros(len(n), bool)
    if judged.any():
        limit = FLAG_SHARE * np.median(columns["reliability"][judged])
        below = summarise("chance", (len(n), lambda at: reliability(at) < limit), tails)["chance"]
        poor = below > FLAG_PROBABILITY
        poor &= agreement < FLAG_AGREEMENT * np.median(agreement[judged])
    contrary = agreement * np.sqrt(n) < np.where(poor, -2.5, -4.5)
    constant = (n >= FEWEST_RATINGS) & (panel.by_worker(panel.centred(panel.rating) ** 2) == 0)
    table = pd.DataFrame({"worker": panel.workers, "bias": 0.0, "reliability": 0.0, "n": n})
    columns |= {term.name: mean_of(term.name) for term in shown if not term.with_interval}
    table = table.assign(**columns)
    table["agreement"] = agreement
    table["flag"] = np.select([contrary, constant, poor], ["contrary", "constant", "careless"], "")
    return _with_groups(table, design, 0)


def shift_table(
    design: Design,
    draws: Draws,
    placebos: Mapping[str, Placebo],
    everyone: pd.Index,
    tails: tuple[float, float],
) -> pd.DataFrame | None:
    """Return the crowd's shifts, then each worker's. One that has no placebo is left blank."""
    if not design.flags:
        return None
    crowd, each = [], []
    for end, effect in ((str(term.end), term.name) for term in shifts()):
        n_after = design.panel.by_worker(design.flags[end]).astype(np.int64)
        workers = pd.DataFrame({"n_after": n_after})
        whole = pd.DataFrame({"worker": [CROWD], "end": end, "n_after": n_after.sum()})
        if effect in placebos:
            mean = draws[f"{effect}_mean"].astype(float)
            lower, upper = bounds = placebos[effect].interval(mean, tails)
            p_value = placebos[effect].p_value(mean)
            whole = whole.assign(shift=mean.mean(), lower=lower, upper=upper, p_value=p_value)
            found = pd.DataFrame(summarise("shift", draws[effect], tails))
            found[["lower", "upper"]] += bounds - np.quantile(mean, tails)
            workers = workers.join(found[n_after > 0])
        workers = workers.set_axis(design.panel.workers).reindex(everyone).fillna({"n_after": 0})
        crowd.append(whole)
        each.append(workers.assign(worker=everyone, end=end))
    table = pd.concat([*crowd, *each], ignore_index=True)
    table = table.astype({"worker": "str", "n_after": np.int64})
    return table.reindex(columns=["worker", "end", "shift", "lower", "upper", "n_after", "p_value"])


def covariate_table(
    design: Design, draws: Draws, tails: tuple[float, float]
) -> pd.DataFrame | None:
    """Return the crowd's effect of each covariate. One that the tasks could mimic is left blank."""
    if not (names := design.panel.covariates):
        return None
    unknown = np.full(len(draws["latent"]), np.nan)
    means = np.column_stack([draws.get(f"{name}_mean", unknown) for name in names])
    labels = [name.removesuffix(COVARIATE) for name in names]
    return pd.DataFrame({"covariate": labels, **summarise("effect", means, tails)})


def _against(panel: Panel, by_task: Floats) -> tuple[Floats, Floats]:
    """Return the correlation and the slope of each worker's ratings on their tasks' values."""
    xx, xy, yy = panel.cross_products(by_task[panel.task])
    return ratio(xy, np.sqrt(xx * yy)), ratio(xy, xx)


def _with_groups(table: pd.DataFrame, design: Design, side: int) -> pd.DataFrame:
    groups = design.panel.groups
    return table.assign(group=groups[side] + 1) if groups[0].max() else table
