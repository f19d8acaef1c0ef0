"""Read a catalogue from any source."""

import logging
from dataclasses import replace
from typing import Unpack

from rankprior.catalogue.counts import Catalogue
from rankprior.catalogue.reading.layout import find_layout, is_header
from rankprior.catalogue.reading.log import read_log
from rankprior.catalogue.reading.options import ReadOptions
from rankprior.catalogue.reading.tallies import read_tallies
from rankprior.tables.errors import InputError, listing
from rankprior.tables.options import given_options
from rankprior.tables.scale import Scale, declared_scale
from rankprior.tables.sources import Source, open_table

log = logging.getLogger(__name__)


def read_ratings(source: Source, **options: Unpack[ReadOptions]) -> Catalogue:
    """Read ratings in any of four shapes and count them per item and level.

    Parameters
    ----------
    source
        A path, `-` for standard input, a data frame or a `Catalogue`.
    **options
        Column names, the scale and file details, wherever the usual ones do not apply.
    """
    return read_for_scale(source, None, options)


def read_for_scale(source: Source, saved: Scale | None, options: ReadOptions, for_means: Scale | None = None) -> Catalogue:
    """Read ratings that must fit the scale of a prior, if one is given."""
    options = given_options(options, ReadOptions)
    if isinstance(source, Catalogue):
        if unused := set(options) - {"scale"}:
            raise InputError(f"A Catalogue is already read, so {listing(unused)} cannot apply.")
        catalogue = source.on(declared_scale(options["scale"])) if options else source
    else:
        catalogue = _read_table(source, saved, options, for_means)
    return catalogue.on(saved or catalogue.scale)


def _read_table(source: Source, saved: Scale | None, options: ReadOptions, for_means: Scale | None) -> Catalogue:
    with open_table(source, lambda names: is_header(names, options), options) as table:
        layout = find_layout(table.columns, options, table.name)
        if layout.shape == "ratings":
            catalogue = read_log(table, layout, options.get("scale"), saved)
        else:
            catalogue, layout = read_tallies(table, layout, options, saved or (for_means if layout.shape == "means" else None))
    summary = (
        f"Read {len(catalogue):,} items with {catalogue.counts.sum():,.0f} ratings on the scale "
        f"{catalogue.scale}. Columns: {layout}."
    )
    log.info(summary)
    for note in catalogue.notes:
        log.warning(note)
    return replace(catalogue, notes=(summary, *catalogue.notes))
