"""Read what stands above the tasks, and the covariates of single ratings."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from rankprior.arrays import Flags, Floats, Ints
from rankprior.errors import InputError
from rankprior.io.ids import id_text
from rankprior.io.numbers import VOTE_WORDS, fold, read_measurements
from rankprior.io.other_columns import free_names
from rankprior.io.reshaping import KEY_SEPARATOR
from rankprior.io.table import Cells, Table
from rankprior.raters.panel import COVARIATE, FACTORS

MOST_COVARIATES = 20


def with_conditions_crossed(
    table: Table, rows: pd.DataFrame, roles: Mapping[str, str]
) -> tuple[pd.DataFrame, dict[str, str]]:
    """If a task is rated under several conditions, each pair is a task and it is their block."""
    if "condition" not in roles:
        return rows, dict(roles)
    task, condition = (
        Cells.of(table, rows, roles[role]).ids(role) for role in ("task", "condition")
    )
    if condition.groupby(task).nunique().max() < 2:
        return rows, dict(roles)
    (key,) = free_names([KEY_SEPARATOR.join([roles["task"], roles["condition"]])], table.columns)
    left, right = (id_text(ids).str.replace("|", "||") for ids in (task, condition))
    rows = rows.assign(**{key: (left + KEY_SEPARATOR + right).to_numpy()})
    return rows, {"block": roles["task"], **roles, "task": key}


def read_factors(cells: Mapping[str, Cells], task: Ints) -> dict[str, pd.Categorical]:
    """Return each task's condition and block, where those columns are named."""
    factors, first = {}, np.unique(task, return_index=True)[1]
    for role in (role for role in FACTORS if role in cells):
        codes, labels = pd.factorize(cells[role].ids(role), sort=True)
        cells[role].refuse(
            codes != codes[first][task], f"is a second {role} for its task. Keep one."
        )
        if len(labels) < 2:
            raise InputError(f"The column {cells[role].name!r} holds one {role}. Drop `{role}=`.")
        factors[role] = pd.Categorical.from_codes(codes[first], pd.Index(labels))
    return factors


def read_covariates(columns: Sequence[Cells], rated: Flags) -> dict[str, Floats]:
    """Return a column of numbers for each term. Each label but the first gets its own."""
    found: dict[str, Floats] = {}
    for cells in columns:
        for label, values in _as_numbers(cells, rated).items():
            name = re.sub(r"\W+", "_", label).strip("_") or "covariate"
            while name + COVARIATE in found or name in FACTORS:
                name += "_2"
            found[name + COVARIATE] = values
    if len(found) > MOST_COVARIATES:
        raise InputError(_too_many(len(found)))
    return found


def _as_numbers(cells: Cells, rated: Flags) -> dict[str, Floats]:
    numbers, ambiguous = read_measurements(cells.values)
    words = cells.values.astype("str").where(rated).map(fold, na_action="ignore")
    if words.dropna().isin(VOTE_WORDS).all():
        numbers = words.map(VOTE_WORDS).to_numpy(float)
    is_number = np.isfinite(numbers[rated]).sum() > np.isinf(numbers[rated]).sum()
    blank = np.isnan(numbers) if is_number else words.isna().to_numpy()
    cells.refuse(blank & rated, "is no value of a covariate. Fill it in or remove the row.")
    if is_number:
        cells.refuse(np.isinf(numbers) & rated, "is not a number, as the others are. Correct it.")
        cells.refuse(ambiguous & rated, "could be read two ways. Write it without separators.")
        columns = {cells.name: numbers}
    else:
        codes, labels = pd.factorize(words, sort=True)
        if len(labels) > MOST_COVARIATES + 1:
            raise InputError(_too_many(len(labels) - 1))
        columns = {
            f"{cells.name} {labels[at]}": 1.0 * (codes == at) for at in range(1, len(labels))
        }
    if not any(np.ptp(values[rated]) for values in columns.values()):
        raise InputError(f"The covariate {cells.name!r} never varies. Drop it from `covariates=`.")
    return columns


def _too_many(effects: int) -> str:
    return (
        f"`covariates=` makes {effects:,} effects; the limit is {MOST_COVARIATES}. For a property "
        "of tasks with many labels, use `block=`."
    )
