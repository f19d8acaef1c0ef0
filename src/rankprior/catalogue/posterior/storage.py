"""A posterior as one Parquet file: a row per item, with the prior in the metadata."""

import json
from dataclasses import asdict

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from rankprior.arrays import frozen
from rankprior.catalogue.counts import Catalogue
from rankprior.catalogue.posterior.snapshot import Posterior
from rankprior.catalogue.prior.value import Prior
from rankprior.catalogue.weighting import Weighting
from rankprior.inference.storage import METADATA_KEY, cut_short, decoding, locate
from rankprior.tables.atomic import PathLike, replacing

FORMAT, VERSION = "rankprior.posterior", 1


def save_posterior(posterior: Posterior, path: PathLike) -> None:
    catalogue = posterior.catalogue
    own = {
        "item": catalogue.items,
        **{f"count:{at}": column for at, column in enumerate(catalogue.counts.T)},
    }
    rows = pd.concat(
        [pd.DataFrame(own), catalogue.attributes.add_prefix("attribute:")], axis="columns"
    )
    header = {
        "format": FORMAT,
        "version": VERSION,
        "prior": posterior.prior.to_dict(),
        "utilities": posterior.utilities.tolist(),
        "weighting": asdict(catalogue.weighting),
        "notes": catalogue.notes,
    }
    mixed = [
        name
        for name in rows
        if pd.api.types.infer_dtype(rows[name]) in ("mixed-integer", "mixed-integer-float")
    ]
    table = pa.Table.from_pandas(rows.astype(dict.fromkeys(mixed, "str")), preserve_index=False)
    with replacing(path) as draft:
        table = table.replace_schema_metadata(
            {**table.schema.metadata, METADATA_KEY: json.dumps(header)}
        )
        pq.write_table(table, draft, write_page_checksum=True)


def load_posterior(path: PathLike) -> Posterior:
    try:
        table = pq.ParquetFile(locate(path), page_checksum_verification=True).read()
    except (pa.ArrowException, OSError) as error:
        raise cut_short(path) from error
    header = json.loads((table.schema.metadata or {}).get(METADATA_KEY, "{}"))
    with decoding(path, header, FORMAT, VERSION):
        prior, rows = Prior.from_dict(header["prior"]), table.to_pandas()
        counts = np.column_stack([rows.pop(f"count:{at}") for at in range(len(prior.scale))])
        items = pd.Index(rows.pop("item")).rename(None)
        attributes = rows.rename(columns=lambda name: name.removeprefix("attribute:"))
        weighting = Weighting(**header["weighting"])
        catalogue = Catalogue(
            items, counts, prior.scale, attributes, tuple(header["notes"]), weighting
        )
        return Posterior.of(catalogue, prior, frozen(header["utilities"]))
