"""The script that rankprior replaces: read, compute Wilson's bound, sort, write."""

import sys

import numpy as np
import pandas as pd

table = pd.read_csv(sys.argv[1])
counts = table.iloc[:, 1:].to_numpy()
n, z = counts.sum(axis=1), 1.96
with np.errstate(all="ignore"):
    p = counts @ np.linspace(0, 1, counts.shape[1]) / n
    bound = (p + z * z / (2 * n) - z * np.sqrt((p * (1 - p) + z * z / (4 * n)) / n)) / (
        1 + z * z / n
    )
table["score"] = np.nan_to_num(bound)
table.sort_values("score", ascending=False).to_csv(sys.argv[2], index=False)
