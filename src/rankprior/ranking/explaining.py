"""One item's score, built up part by part."""

import numpy as np
import pandas as pd

from rankprior.arrays import Floats
from rankprior.counts.catalogue import Catalogue, raw_means, totals
from rankprior.ranking.interface import ItemModel


def explanation(item: Catalogue, prior: ItemModel, utilities: Floats) -> pd.DataFrame:
    parts, unrated = prior.stages(item)
    scores = prior.expected(np.vstack([unrated, prior.statistics(item)]), utilities)
    (n,), (mean,) = totals(item.counts), raw_means(item.counts, item.scale.values)
    own = f"{n:,.1f}".removesuffix(".0") + f", with mean {mean:.3g}" if n else "none"
    table = pd.DataFrame(
        [("catalogue", ""), *parts, ("own ratings", own)], columns=["part", "value"]
    )
    return table.assign(change=np.diff(scores, prepend=np.nan), score=scores)
