"""Notice when one file holds ratings on several criteria, which must not be pooled."""

import logging
from collections.abc import Collection, Mapping
from typing import Any

import pandas as pd

from rankprior.errors import listing, question
from rankprior.io.names import plain
from rankprior.io.reshaping import KEY_SEPARATOR
from rankprior.io.table import Table, collect_rows
from rankprior.io.vocabulary import CRITERION_NAMES, OCCASION_NAMES

log = logging.getLogger(__name__)

MOST_CRITERIA = 50
# A column with no telling name is suspected when this share of the rows repeat a worker's task,
# and is the cause if it tells this share of those apart.
OFTEN, EXPLAINED = 0.3, 0.9


def criterion_column(
    table: Table, rows: pd.DataFrame, roles: Mapping[str, str], used: Collection[str]
) -> str | None:
    """Return a column to split by, if its name and contents leave no doubt. In doubt, ask."""
    task = [roles[role] for role in ("task", "condition", "split") if role in roles]
    pair = [*task, roles["worker"]]
    repeats, schema = rows.duplicated(pair).sum(), table.frame.collect_schema()
    others = [name for name in table.columns if name not in used and not schema[name].is_nested()]
    named = [name for name in others if plain(name) in CRITERION_NAMES]
    unnamed = [name for name in others if plain(name) not in CRITERION_NAMES | OCCASION_NAMES]
    if not (suspects := named + unnamed * int(repeats > OFTEN * len(rows))):
        return None
    rows = collect_rows(table, list(dict.fromkeys([*pair, *suspects])))
    # A column that numbers or times the ratings has far more values than a task has repeats.
    most_unnamed = 1.5 * rows.value_counts(pair).max()
    for name in suspects:
        if not 2 <= rows[name].nunique() <= (MOST_CRITERIA if name in named else most_unnamed):
            continue
        holds = f"The column {name!r} holds {listing(rows[name].dropna().unique(), 5)}"
        if name in named and rows.groupby(task, observed=True)[name].nunique().max() < 2:
            log.warning(
                "%s, whose tasks are fitted together, with one scale and one bias for each worker. "
                "To fit them apart, set `split=`.",
                holds,
            )
        elif name in named and "split" not in roles:
            log.warning("%s, so each is fitted apart.", holds)
            return name
        elif name in named or rows.duplicated([*pair, name]).sum() < (1 - EXPLAINED) * repeats:
            both = [*roles["split"].split(KEY_SEPARATOR), name] if "split" in roles else [name]
            answers: Any = [
                ("they are criteria, to be fitted apart", {"split": ",".join(both)}),
                ("they are systems or treatments, to be compared", {"condition": name}),
                ("they are occasions, to be pooled", {"covariates": name}),
            ]
            problem = f"{table.name}: {holds}, and a task is rated for more than one of them."
            raise question(
                problem, answers, {role: roles[role] for role in {"condition"} & {*roles}}
            )
    return None
