"""A posterior as one Parquet file: a row per item, with the prior in the metadata."""

import json
from collections.abc import Callable, Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from rankprior.arrays import Floats, frozen
from rankprior.counts.catalogue import MEANS_ONLY, Catalogue
from rankprior.counts.weighting import Weighting
from rankprior.io.atomic import PathLike, replacing
from rankprior.ranking.interface import ItemModel
from rankprior.storage import METADATA_KEY, cut_short, decoding, locate, open_parquet

FORMAT, VERSION = "rankprior.posterior", 2


def save_posterior(
    catalogue: Catalogue, prior: ItemModel, utilities: Floats, path: PathLike
) -> None:
    columns = {
        "item": catalogue.items,
        **{f"count:{at}": column for at, column in enumerate(catalogue.counts.T)},
    }
    rows = pd.concat(
        [pd.DataFrame(columns), catalogue.attributes.add_prefix("attribute:")], axis="columns"
    )
    header = {
        "format": FORMAT,
        "version": VERSION,
        "prior": prior.to_dict(),
        "utilities": utilities.tolist(),
        "weighting": asdict(catalogue.weighting),
        "notes": catalogue.notes,
        "means_only": catalogue.means_only,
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


def load_posterior(
    path: PathLike, read_prior: Callable[[Any, int], ItemModel]
) -> tuple[Catalogue, ItemModel, Floats]:
    """Return what was saved. `read_prior` takes the prior's fields and the format's version."""
    try:
        table = open_parquet(locate(path)).read()
    except (pa.ArrowException, OSError) as error:
        raise cut_short(path) from error
    header = json.loads((table.schema.metadata or {}).get(METADATA_KEY, "{}"))
    with decoding(path, header, FORMAT, VERSION):
        prior, rows = read_prior(header["prior"], header["version"]), table.to_pandas()
        counts = np.column_stack([rows.pop(f"count:{at}") for at in range(len(prior.scale))])
        items = pd.Index(rows.pop("item")).rename(None)
        attributes = rows.rename(columns=lambda name: name.removeprefix("attribute:"))
        weighting = Weighting(**header["weighting"])
        notes, means_only = _notes(header, len(prior.scale))
        catalogue = Catalogue(items, counts, prior.scale, attributes, notes, weighting, means_only)
        return catalogue, prior, frozen(header["utilities"])


def _notes(header: Mapping[str, Any], levels: int) -> tuple[tuple[str, ...], bool]:
    """Return the notes, and whether only means are known, which version 1 said only in a note."""
    if header["version"] > 1:
        return tuple(header["notes"]), header["means_only"]
    notes = [MEANS_ONLY if note.startswith("Only means and") else note for note in header["notes"]]
    return tuple(notes), MEANS_ONLY in notes and levels > 2
