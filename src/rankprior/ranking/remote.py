"""Join a ranking of nameless items back to the real ones on Spark."""

from typing import Any

import narwhals as nw
import pandas as pd
import pyarrow as pa

from rankprior.counts.reading.remote import KEY, RemoteCatalogue
from rankprior.io.other_columns import free_names
from rankprior.io.table import SPARK_DOT
from rankprior.ranking.table import tie_key

AHEAD = "_rankprior_ahead"


def ranked_on_spark(catalogue: RemoteCatalogue, table: pd.DataFrame) -> Any:
    """Return a Spark DataFrame, best first. Spark ranks only within ties, and so in parallel."""
    ours = list(table.columns[2 : len(table.columns) - len(catalogue.attributes.columns)])
    ahead = (
        table["rank"].groupby([tie_key(table["score"].to_numpy()), table["n"]]).transform("min") - 1
    )
    scores = table[[KEY, *ours]].assign(**{AHEAD: ahead}).drop_duplicates(KEY)
    session = catalogue.frame.to_native().sparkSession
    sent = nw.from_native(
        session.createDataFrame(pa.Table.from_pandas(scores, preserve_index=False))
    )
    theirs = [
        name for name in catalogue.frame.collect_schema() if name not in (catalogue.item, KEY)
    ]
    names = dict(zip(theirs, free_names(theirs, ["item", "rank", *ours]), strict=True))
    joined = catalogue.frame.rename({**names, catalogue.item: "item"}).join(sent, on=KEY)
    rank = nw.col(AHEAD) + nw.col("item").rank("ordinal").over(AHEAD)
    ranked = (
        joined.with_columns(rank=rank)
        .select("item", "rank", *ours, *names.values())
        .sort("rank")
        .to_native()
    )
    return ranked.toDF(*(name.replace(SPARK_DOT, ".") for name in ranked.columns))
