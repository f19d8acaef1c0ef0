"""The script that a ranking team would write: a pandas group-by and a damped mean."""

import sys

import pandas as pd

log = pd.read_parquet(sys.argv[1], columns=["item", "rating"])
items = log.groupby("item", sort=False).rating.agg(["sum", "count"])
items["score"] = (items["sum"] + 10 * items["sum"].sum() / items["count"].sum()) / (
    items["count"] + 10
)
items.sort_values("score", ascending=False).to_csv(sys.argv[2])
