"""Tell which kind of data a source holds, and write its report."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Literal, Unpack

from rankprior.catalogue.result import PriorLike
from rankprior.choice.options import ChoiceColumns, Display, PairOptions
from rankprior.choice.reading import has_pairs
from rankprior.counts.catalogue import Catalogue
from rankprior.counts.reading.layout import is_header
from rankprior.counts.reading.options import PriorOptions
from rankprior.errors import InputError, keywords, require_choice
from rankprior.io.atomic import PathLike, check_target, replacing
from rankprior.io.names import candidates
from rankprior.io.options import FileOptions
from rankprior.io.sources import Source, open_table, rereadable
from rankprior.io.vocabulary import PANELLIST_NAMES
from rankprior.present.report.catalogue import catalogue_page
from rankprior.present.report.choice import choice_page
from rankprior.present.report.raters import raters_page
from rankprior.raters.fit import fit_raters
from rankprior.raters.options import PanelOptions, WorkerColumns
from rankprior.raters.result import RaterFit
from rankprior.raters.split import SplitFit
from rankprior.signatures import with_options

type Kind = Literal["auto", "catalogue", "raters", "choice"]

PANEL_OPTIONS = {*WorkerColumns.__annotations__, "split", "gold"}
OPTIONS = {
    "catalogue": {*PriorOptions.__annotations__, "prior"},
    "raters": {*PanelOptions.__annotations__, *PANEL_OPTIONS},
    "choice": set(PairOptions.__annotations__),
}


class ReportOptions(PriorOptions, PanelOptions, ChoiceColumns, total=False):
    """The options for reading any kind of source.

    Parameters
    ----------
    gold
        For a panel, a column of known task scores, or the scores by task.
    split
        For a panel, a column whose values are fitted as separate panels.
    display
        For choices, how votes were shown, if the table has no display column.
    """

    gold: str | Mapping[Any, float]
    split: str
    display: Display


@with_options
def report(
    source: Source,
    output: PathLike,
    kind: Kind = "auto",
    *,
    prior: PriorLike | None = None,
    seed: int = 0,
    **options: Unpack[ReportOptions],
) -> None:
    """Write one self-contained HTML page that opens with the finding in plain words.

    Parameters
    ----------
    source
        A path or a data frame, or a result of `fit_raters`, which allows other settings of the
        rater model.
    output
        The file to write.
    kind
        By default, pairs make a choice experiment, a column of workers or raters makes a panel,
        and anything else is a catalogue.
    prior
        For a catalogue, a prior to use instead of fitting one.
    seed
        Fixes every random choice.
    **options
        Those of `rank`, `fit_raters` or `fit_choice` for reading the source.

    Examples
    --------
    >>> import rankprior as rp
    >>> from pathlib import Path
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     page = Path(folder, "report.html")
    ...     rp.report("examples/thermoses.csv", page)
    ...     "ranks first of 20 items" in page.read_text(encoding="utf-8")
    True
    """
    write_report(source, output, kind, seed, {"prior": prior, **options})


def write_report(
    source: Source,
    output: PathLike,
    kind: Kind,
    seed: int,
    options: dict[str, Any],
    reword: Callable[[str], str] = str,
) -> None:
    """`options` may hold a prior. Each paragraph, which may name options, goes through `reword`."""
    require_choice("kind", kind, ("auto", "catalogue", "raters", "choice"))
    options = {name: value for name, value in options.items() if value is not None}
    prior = options.pop("prior", None)
    paths = tuple(
        each
        for each in (source, prior, options.get("items"))
        if isinstance(each, str | os.PathLike)
    )
    check_target(output, paths)
    name = (
        Path(source).name
        if isinstance(source, str | os.PathLike) and str(source) != "-"
        else "Ratings"
    )
    with rereadable(source) as source:
        kind = _kind_of(source, options) if kind == "auto" else kind
        if isinstance(source, RaterFit | SplitFit) and options:
            raise InputError(f"A fit is complete, so {keywords(options)} cannot apply.")
        if misfits := sorted({*options, *["prior"] * (prior is not None)} - OPTIONS[kind]):
            raise InputError(
                f"{name} is read as {kind!r}, to which {keywords(misfits)} cannot "
                "apply. Drop that, or set `kind=`."
            )
        if kind == "catalogue":
            page = catalogue_page(source, prior, seed, options)
        elif kind == "choice":
            page = choice_page(source, seed, options)
        else:
            page = raters_page(
                source
                if isinstance(source, RaterFit | SplitFit)
                else fit_raters(source, seed, **options)
            )
    with replacing(output) as draft:
        draft.write_text(page.html(name, reword), encoding="utf-8")


def _kind_of(source: Source, options: dict[str, Any]) -> Kind:
    if isinstance(source, RaterFit | SplitFit) or PANEL_OPTIONS & set(options):
        return "raters"
    if isinstance(source, Catalogue):
        return "catalogue"
    layout: Any = {
        name: value for name, value in options.items() if name in FileOptions.__annotations__
    }
    with open_table(
        source, lambda names: has_pairs(names) or is_header(names, layout), layout
    ) as table:
        if has_pairs(table.columns):
            return "choice"
        return "raters" if candidates(table.columns, PANELLIST_NAMES) else "catalogue"
