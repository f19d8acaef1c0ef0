"""Notice when one file holds ratings on several criteria, which must not be pooled."""

import logging
from collections.abc import Collection, Mapping
from typing import Any

import pandas as pd

from rankprior.errors import listing, question
from rankprior.io.names import plain
from rankprior.io.table import Table
from rankprior.io.vocabulary import CRITERION_NAMES, OCCASION_NAMES

log = logging.getLogger(__name__)

MOST_CRITERIA = 50
# Another column is looked for when this share of the rows repeat a worker's task, and is the
# cause if it tells this share of those apart.
OFTEN, EXPLAINED = 0.3, 0.9


def criterion_column(
    table: Table,
    rows: pd.DataFrame,
    roles: Mapping[str, str],
    used: Collection[str],
    given: Mapping[str, Any],
) -> str | None:
    """Return a column to split by, if its name and contents leave no doubt. In doubt, ask."""
    keys = [roles[role] for role in ("task", "condition", "split") if role in roles]
    task = rows.groupby(keys, dropna=False, observed=True).ngroup()
    repeats = pd.concat([task, rows[roles["worker"]]], axis="columns").duplicated().sum()
    schema = table.frame.collect_schema()
    suspects = [
        name
        for name in table.columns
        if name not in used
        and not schema[name].is_nested()
        and (
            plain(name) in CRITERION_NAMES
            or (repeats > OFTEN * len(rows) and plain(name) not in OCCASION_NAMES)
        )
    ]
    if not suspects:
        return None
    others = table.collect(lambda frame: frame.select(suspects)).loc[rows.index]
    for name in sorted(suspects, key=lambda name: plain(name) not in CRITERION_NAMES):
        values, is_named = others[name], plain(name) in CRITERION_NAMES
        if not 2 <= values.nunique() <= MOST_CRITERIA:
            continue
        holds = f"The column {name!r} holds {listing(values.dropna().unique(), 5)}"
        left = pd.concat([task, rows[roles["worker"]], values], axis="columns").duplicated().sum()
        if is_named and values.groupby(task).nunique().max() < 2:
            log.warning(
                "%s, whose tasks are fitted together, with one scale and one bias for each worker. "
                "To fit them apart, set `split=`.",
                holds,
            )
        elif is_named and "split" not in roles:
            log.warning("%s, so each is fitted apart.", holds)
            return name
        elif is_named or left < (1 - EXPLAINED) * repeats:
            both = ",".join(filter(None, [given.get("split"), name]))
            answers: Any = [
                ("they are criteria, to be fitted apart", {"split": both}),
                ("they are systems or treatments, to be compared", {"condition": name}),
                ("they are occasions, to be pooled", {"covariates": name}),
            ]
            problem = f"{table.name}: {holds}, and a task is rated for more than one of them."
            raise question(
                problem, answers, {"condition": roles["condition"]} if "condition" in roles else {}
            )
    return None
