"""Summaries of joint draws, for decisions about items."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from rankprior.arrays import Floats, distinct_rows, in_blocks
from rankprior.counts.catalogue import totals
from rankprior.errors import InputError
from rankprior.ranking.draws import BLOCK
from rankprior.ranking.interface import ItemModel
from rankprior.ranking.summary import Summary

MOST_BYTES = 4_000_000_000


def check_size(draws: int, items: int, bytes_each: int) -> None:
    """Refuse, before allocating, more draws than memory or patience allows."""
    if draws < 1 or items < 1:
        raise InputError(f"At least one draw and one item are needed; got {draws} and {items}.")
    if draws * items * bytes_each > MOST_BYTES:
        raise InputError(
            f"{draws:,} draws of {items:,} items are more than the limit of "
            f"{MOST_BYTES // bytes_each:,} values. Ask for fewer draws, or list the items."
        )


def rank_summary(
    blocks: Iterable[Floats], draws: int, items: int, top: int, tails: tuple[float, float]
) -> pd.DataFrame:
    ranks, places = np.empty((draws, items), np.int32), np.arange(1, items + 1, dtype=np.int32)

    def rank(values: Floats, out: Any, at: slice) -> None:
        np.put_along_axis(out[at], np.argsort(-values[at]), places[None], axis=1)

    def summarise(at: slice) -> Floats:
        ordered = np.sort(ranks[:, at].T.copy())
        ends = (ordered[:, round(tail * (draws - 1))] for tail in tails)
        return np.array([ordered.mean(axis=1), *ends, (ordered <= top).mean(axis=1)])

    done = 0
    for block in blocks:
        out, done = ranks[done : done + len(block)], done + len(block)
        in_blocks(partial(rank, block, out), len(block), BLOCK // items + 1)
    found = np.hstack(in_blocks(summarise, items, BLOCK // draws + 1))
    table = pd.DataFrame(found.T, columns=["expected_rank", "lower", "upper", "p_top"])
    return table.astype({"lower": np.int64, "upper": np.int64})


def losses(blocks: Iterable[Floats], draws: int) -> pd.DataFrame:
    loss = wins = np.zeros(1)
    for block in blocks:
        behind = block.max(axis=1, keepdims=True) - block
        loss = loss + behind.sum(axis=0)
        wins = wins + 1 / (behind == 0).sum(axis=1) @ (behind == 0)
    return pd.DataFrame({"expected_loss": loss / draws, "p_best": wins / draws})


def shortfall(
    prior: ItemModel, rows: Floats, utilities: Floats, precision: float, tails: tuple[float, float]
) -> pd.DataFrame:
    if not precision > 0:
        raise InputError(f"The precision must be positive; got {precision}.")
    first, which = distinct_rows(rows.T)
    summary = Summary.of(prior, rows[first], utilities, tails)
    half_width = np.ptp(summary.quantiles, axis=0) / 2
    # Precision grows by one over the variance of single ratings with each further rating.
    noise = prior.expected(rows[first], utilities**2) - summary.mean**2 - summary.sd**2
    more = noise / np.maximum(summary.sd**2, 1e-300) * ((half_width / precision) ** 2 - 1)
    columns = {
        "n": totals(rows[first, : len(utilities)]),
        "half_width": half_width,
        "enough": half_width <= precision,
        "more_needed": np.ceil(more.clip(0, 1e15)).astype(np.int64),
    }
    return pd.DataFrame({name: values[which] for name, values in columns.items()})


def labelled(table: pd.DataFrame, ids: Any, by: str | None = None) -> pd.DataFrame:
    table.insert(0, "item", ids)
    return table if by is None else table.sort_values(by, kind="stable", ignore_index=True)
