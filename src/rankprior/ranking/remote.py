"""Join a ranking of nameless items back to the real ones on Spark."""

from typing import Any

import narwhals as nw
import pandas as pd
import pyarrow as pa

from rankprior.counts.reading.remote import KEY, RemoteCatalogue
from rankprior.io.other_columns import free_names
from rankprior.io.table import SPARK_DOT
from rankprior.ranking.table import ahead_of_ties, tie_key

AHEAD, LIST = "_rankprior_ahead", "_rankprior_list"


def ranked_on_spark(catalogue: RemoteCatalogue, table: pd.DataFrame, within: list[str]) -> Any:
    """Return a Spark DataFrame, best first. Spark ranks only within ties, and so in parallel."""
    ours = list(
        table.columns[2 : len(table.columns) - len(catalogue.attributes.columns) + len(within)]
    )
    ranks = table["rank"].to_numpy()
    ahead = ahead_of_ties(ranks, [tie_key(table["score"].to_numpy()), table["n"].to_numpy()])
    scores = table[[KEY, *ours]].assign(**{AHEAD: ahead, LIST: (ranks == 1).cumsum()})
    scores = scores.drop_duplicates([KEY, LIST])
    frame = catalogue.frame.drop(within)
    session = frame.to_native().sparkSession
    sent = nw.from_native(
        session.createDataFrame(pa.Table.from_pandas(scores, preserve_index=False))
    )
    theirs = [name for name in frame.collect_schema() if name not in (catalogue.item, KEY)]
    names = dict(zip(theirs, free_names(theirs, ["item", "rank", *ours]), strict=True))
    joined = frame.rename({**names, catalogue.item: "item"}).join(sent, on=KEY)
    rank = nw.col(AHEAD) + nw.col("item").rank("ordinal").over(LIST, AHEAD)
    ranked = (
        joined.with_columns(rank=rank)
        .sort(LIST, "rank")
        .select("item", "rank", *ours, *names.values())
        .to_native()
    )
    return ranked.toDF(*(name.replace(SPARK_DOT, ".") for name in ranked.columns))
