"""Read a catalogue from any source, with its second table of items if it has one."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Unpack

import numpy as np
import pandas as pd

from rankprior.counts.catalogue import Catalogue, empty_counts
from rankprior.counts.reading.choosing import choose_layout
from rankprior.counts.reading.layout import Layout, is_header
from rankprior.counts.reading.log import Log, without_repeats
from rankprior.counts.reading.options import ReadOptions
from rankprior.counts.reading.remote import RemoteCatalogue, read_remote_log, read_remote_tallies
from rankprior.counts.reading.tallies import read_tallies
from rankprior.counts.reading.weights import Weights, refuse_weighting
from rankprior.counts.weighting import Weighting
from rankprior.errors import InputError, keywords
from rankprior.io.coding import Coding
from rankprior.io.ids import id_text, join_keys
from rankprior.io.names import candidates, named, only
from rankprior.io.options import given_options
from rankprior.io.other_columns import beside, other_columns
from rankprior.io.reshaping import key_columns, keyed, melted, without_totals
from rankprior.io.sources import Source, open_table
from rankprior.io.survey import Survey
from rankprior.io.table import Cells, Table, collect_rows, is_long
from rankprior.io.vocabulary import ITEM_TIERS
from rankprior.scale import Scale, declared_scale
from rankprior.signatures import with_options
from rankprior.storage import is_posterior

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Expected:
    """What a prior or a model already says about the ratings to be read.

    With `remote`, items on Spark stay there, and only these of their columns are fetched.
    With `in_order`, the table is a ranking, which a list of single ratings cannot be.
    """

    scale: Scale | None = None
    weighting: Weighting = field(default_factory=Weighting)
    scale_of_means: Scale | None = None
    remote: list[str] | None = None
    in_order: bool = False


@with_options
def read_ratings(source: Source, **options: Unpack[ReadOptions]) -> Catalogue:
    """Read ratings in any shape and count them per item and level.

    Parameters
    ----------
    source
        A path, `-` for standard input, a data frame or a `Catalogue`.
    **options
        Column names, the scale, weights and file details, wherever the usual ones do not apply.

    Returns
    -------
    Catalogue
        The counts, with the scale, the other item columns and notes on what was read.

    Raises
    ------
    InputError
        If a cell or an option cannot be used, or the table can be read in several ways. Its
        `choices` then hold the options that select each.

    Examples
    --------
    >>> import rankprior as rp
    >>> rp.read_ratings("examples/thermoses.csv")
    Catalogue of 20 items with 4,704 ratings, 1 to 5
    """
    return read_expecting(source, Expected(remote=[]), options)


def read_expecting(source: Source, expected: Expected, options: ReadOptions) -> Catalogue:
    """Read ratings that must fit what is expected."""
    options = given_options(options, ReadOptions)
    if isinstance(source, RemoteCatalogue) and (expected.remote != [] or "items" in options):
        raise InputError(
            "This Catalogue holds only counts, as its items are on Spark. "
            "Pass the DataFrame itself."
        )
    if isinstance(source, Catalogue):
        if unused := set(options) - {"scale", "items"}:
            raise InputError(
                f"A Catalogue is already read, so {keywords(sorted(unused))} cannot apply."
            )
        catalogue = source.on(declared_scale(options["scale"])) if "scale" in options else source
        if "items" in options:
            catalogue = with_item_table(catalogue, *read_item_table(options["items"], None))
    else:
        with open_reader(source, expected, options) as reader:
            catalogue = reader.report(reader.read())
    return catalogue.on(expected.scale or catalogue.scale)


@contextmanager
def open_reader(source: Source, expected: Expected, options: ReadOptions) -> Iterator["Reader"]:
    if is_posterior(source):
        raise InputError(
            f"{source} is a saved posterior, not ratings. Use it with slate or rp.load."
        )
    with open_table(source, lambda names: is_header(names, options), options) as table:
        yield Reader(table, expected, options)


class Reader:
    """An open table whose shape is known."""

    def __init__(self, table: Table, expected: Expected, options: ReadOptions) -> None:
        self.table, self.expected, self.options = table, expected, options
        chosen: dict[str, Any] = dict(options)
        if "item" in options:
            self.table, chosen["item"] = keyed(table, options["item"], "item")
        if expected.weighting.weight in table.columns:
            chosen.setdefault("weight", expected.weighting.weight)
        scale_known = (expected.scale or expected.scale_of_means) is not None
        survey = Survey(self.table, chosen)
        self.layout = choose_layout(survey, scale_known)
        self.log: Log | None = None
        if self.layout.is_tally:
            self.table = survey.without_second_pass()
        else:
            self.log = self._single_ratings()

    def _single_ratings(self) -> Log:
        table, layout = self.table, self.layout
        coding = Coding.of(table, layout.roles.get("rating") or layout.columns[0], self.options)
        if layout.shape == "wide":
            if layout.item is None and "user" not in layout.roles:
                only([], "item", table.name, table.columns)
            table, rating, header = melted(table, layout.columns)
            roles = {"rating": rating, "header": header}
            return Log(
                table,
                Layout("ratings", layout.item or header, roles | layout.roles),
                coding,
                self.expected.scale,
            )
        ratings = Log(table, layout, coding, self.expected.scale)
        clock = {name: value for name, value in self.options.items() if name != "half_life"}
        weighting = self.expected.weighting.updated(clock)
        ratings.table, ratings.notes = without_repeats(table, layout, weighting, self.options)
        return ratings

    def read(self) -> Catalogue:
        carried = self.expected.remote if self.table.is_remote else None
        if carried is not None and "items" in self.options:
            raise InputError(
                "On Spark, join the table of items to the ratings there, not with `items=`."
            )
        if self.log is not None:
            if self.expected.in_order:
                raise InputError(
                    f"{self.table.name} has one row per rating, and so no order of items. "
                    "Give a ranking, with one row per item."
                )
            if carried is not None:
                return read_remote_log(self.log, *self.settle(self.log), carried)
            return self.with_items(self.log.count(*self.settle(self.log)))
        refuse_weighting(Weighting().updated(self.options), self.table.name)
        saved = self.expected.scale or (
            self.expected.scale_of_means if self.layout.shape == "means" else None
        )
        catalogue: Catalogue
        if carried is not None:
            catalogue = read_remote_tallies(self.table, self.layout, self.options, saved, carried)
        else:
            catalogue, self.layout = read_tallies(self.table, self.layout, self.options, saved)
        if self.expected.weighting.changes_counts:
            note = f"The counts are taken as already {self.expected.weighting}, like the prior's."
            catalogue = replace(
                catalogue, notes=(*catalogue.notes, note), weighting=self.expected.weighting
            )
        return self.with_items(catalogue)

    def settle(self, ratings: Log) -> tuple[Weights, Weighting]:
        """Return the log's weights and how to apply them."""
        weighting = self.expected.weighting.updated(self.options)
        weights = ratings.weights(weighting)
        inherited = "as_of" not in self.options and not weighting.latest
        if inherited and weighting.as_of is not None and weights.moment(1) > weighting.as_of:
            raise InputError(
                f"{self.table.name} has ratings newer than the prior's, which are {weighting}. "
                "Set `as_of=` to the present or to 'latest'."
            )
        return weights, weights.settled(weighting)

    def with_items(self, catalogue: Catalogue) -> Catalogue:
        return (
            with_item_table(catalogue, *self._item_table) if "items" in self.options else catalogue
        )

    @cached_property
    def _item_table(self) -> tuple[pd.Index, pd.DataFrame]:
        return read_item_table(self.options["items"], self.options.get("item", self.layout.item))

    def report(self, catalogue: Catalogue) -> Catalogue:
        """Log what was read, and keep it in the catalogue's notes."""
        weighted = f", {catalogue.weighting}," if catalogue.weighting.changes_counts else ""
        summary = (
            f"Read {len(catalogue):,} items with {catalogue.counts.sum():,.0f} ratings{weighted} "
            f"on the scale {catalogue.scale}. Columns: {self.layout}."
        )
        log.info("%s", summary)
        for note in catalogue.notes:
            log.warning("%s", note)
        return replace(catalogue, notes=(summary, *catalogue.notes))


def read_item_table(source: Source, key: Any) -> tuple[pd.Index, pd.DataFrame]:
    """Return ids and attributes. The ids are in the columns of `key`, or have a usual name."""

    def has_key(columns: list[str]) -> bool:
        return bool(key) and all(named(columns, name) for name in key_columns(columns, key))

    def is_header(columns: list[str]) -> bool:
        return has_key(columns) or bool(candidates(columns, *ITEM_TIERS))

    with open_table(source, is_header, {}) as table:
        if has_key(table.columns):
            table, name = keyed(table, key, "item")
        else:
            name = only(candidates(table.columns, *ITEM_TIERS), "item", table.name, table.columns)
        rows = without_totals(collect_rows(table), None, name)
        return Cells.of(table, rows, name).distinct_items(), other_columns(table, rows, {name})


def with_item_table(catalogue: Catalogue, ids: pd.Index, attributes: pd.DataFrame) -> Catalogue:
    """Add attributes to a catalogue, and the listed items that have no ratings."""
    rated = catalogue.items
    if rated.dtype != ids.dtype and not (rated.dtype.kind in "iu" and ids.dtype.kind in "iu"):
        rated, ids = id_text(rated), id_text(ids)
    rated_keys, keys = join_keys(rated, ids) if rated.dtype == "str" else (rated, ids)
    places = rated_keys.get_indexer(keys)
    unrated = places < 0
    items = rated.append(ids[unrated])
    places[unrated] = np.arange(len(rated), len(items))
    counts = empty_counts(len(items), catalogue.scale)
    counts[: len(rated)] = catalogue.counts
    existing = _padded(catalogue.attributes, len(items))
    added = _padded(attributes.set_axis(places), len(items))
    for name in existing.columns.intersection(added.columns):
        added[name] = added[name].combine_first(existing.pop(name))
    notes = catalogue.notes
    if unlisted := len(items) - len(ids):
        notes += (f"Rated items that the table of items lacks: {unlisted:,} of {len(rated):,}.",)
    attributes = beside(existing, added, after=len(existing.columns))
    return replace(catalogue, items=items, counts=counts, attributes=attributes, notes=notes)


def _padded(rows: pd.DataFrame, size: int) -> pd.DataFrame:
    """Add blank rows, without turning long ids into floats."""
    long = [name for name, column in rows.select_dtypes("integer").items() if is_long(column).any()]
    return rows.assign(**{name: rows[name].convert_dtypes() for name in long}).reindex(range(size))
