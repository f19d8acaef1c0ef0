"""Data frames of any library, in types that pandas holds without loss."""

from decimal import Decimal
from typing import Any

import narwhals as nw
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rankprior.io.headers import column_names

# Floats hold every integer up to here.
EXACT_INTEGERS = 2**53
# Spark takes a dot for a path into a struct. This stands in for it, and options still match.
SPARK_DOT = "\N{ONE DOT LEADER}"


def to_pandas(frame: nw.DataFrame[Any]) -> pd.DataFrame:
    if frame.implementation.is_pandas():
        return frame.to_native()
    return _from_arrow(frame.to_arrow())


def plain_frame(native: Any) -> Any:
    """Return a user's frame in a form that Narwhals can query."""
    if isinstance(native, pa.Table):
        # Of the two, only pandas can aggregate ordered categories and durations.
        kinds = native.schema.types
        if not any(getattr(own, "ordered", False) or pa.types.is_duration(own) for own in kinds):
            return _plain_arrow(native)
        native = _from_arrow(native)
    if isinstance(native, pd.DataFrame):
        return _plain_pandas(native)
    if hasattr(native, "sparkSession"):
        return native.toDF(*(name.replace(".", SPARK_DOT) for name in native.columns))
    return native


def _plain_pandas(frame: pd.DataFrame) -> pd.DataFrame:
    """Move labels out of the index, and give names, mixed and Arrow columns one plain type."""
    labelled = any(frame.index.names) or not pd.api.types.is_numeric_dtype(frame.index)
    repeated = set(frame.index.names) & set(frame.columns)
    frame = frame.reset_index(drop=bool(repeated) or not labelled, allow_duplicates=True)
    frame = frame.set_axis(column_names(frame.columns), axis="columns")
    for name, kind in frame.dtypes.items():
        first = next(iter(frame[name].dropna()), "") if kind == "object" else None
        if isinstance(kind, pd.ArrowDtype) or isinstance(first, Decimal):
            frame[name] = _from_arrow(pa.table({name: pa.array(frame[name])}))[name]
        elif kind == "object" and pd.api.types.is_scalar(first):
            frame[name] = frame[name].astype("str")
    return frame


def _plain_arrow(table: pa.Table) -> pa.Table:
    """Replace the types that Arrow can neither group nor compare."""
    return pa.table([_plain_column(column) for column in table.columns], table.column_names)


def _plain_column(column: pa.ChunkedArray) -> pa.ChunkedArray:
    kind = column.type
    if pa.types.is_dictionary(kind) and not kind.ordered:
        return _plain_column(column.cast(kind.value_type))
    if pa.types.is_decimal(kind):
        # By way of text, 4.1 becomes the float nearest to it. Warehouses keep ids as decimals.
        text = column.cast(pa.large_string())
        longest = pc.max(pc.utf8_length(text)).as_py() or 0
        return text.cast(pa.float64() if kind.scale else pa.int64() if longest < 19 else text.type)
    return column.cast(pa.large_string()) if kind == pa.string_view() else column


def _from_arrow(table: pa.Table) -> pd.DataFrame:
    table = _plain_arrow(table)
    frame = table.to_pandas()
    for name, column in zip(table.column_names, table.columns, strict=True):
        if pa.types.is_integer(column.type) and column.null_count and is_long(frame[name]).any():
            nullable = pd.UInt64Dtype() if column.type == pa.uint64() else pd.Int64Dtype()
            frame[name] = nullable.__from_arrow__(column)
    return frame


def is_long(numbers: pd.Series, limit: float = EXACT_INTEGERS) -> pd.Series:
    return numbers.astype(float).abs() >= limit
