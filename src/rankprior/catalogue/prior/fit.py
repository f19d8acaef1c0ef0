"""Learn a prior from a catalogue."""

import logging
from typing import TYPE_CHECKING, Literal, Unpack

import numpy as np

from rankprior.arrays import Floats, Seed
from rankprior.catalogue.counts import totals
from rankprior.catalogue.prior.evidence import GRID_REACH
from rankprior.catalogue.prior.points import condense
from rankprior.catalogue.prior.result import INDISTINGUISHABLE, PriorFit
from rankprior.catalogue.prior.sample import Sample
from rankprior.catalogue.reading.options import ReadOptions
from rankprior.catalogue.reading.read import read_ratings
from rankprior.inference.storage import describe
from rankprior.tables.errors import InputError, require_choice
from rankprior.tables.sources import Source

if TYPE_CHECKING:
    from rankprior.inference.fitting import Method
    from rankprior.inference.hyperpriors import Hyperpriors

log = logging.getLogger(__name__)

type Family = Literal["auto", "mixture", "dirichlet"]

NODES, MOST_NODES = 41, 641


def fit_prior(
    source: Source,
    method: "Method" = "auto",
    seed: Seed = 0,
    *,
    family: Family = "auto",
    hyperpriors: "Hyperpriors | None" = None,
    nodes: int | None = None,
    subsample: bool = True,
    **options: Unpack[ReadOptions],
) -> PriorFit:
    """Fit the hierarchical prior of a catalogue with PyMC.

    Parameters
    ----------
    source
        A path, a data frame or a `Catalogue`.
    method
        `"auto"` tries importance sampling and falls through to NUTS; `"importance"` and
        `"nuts"` use only that.
    seed
        Fixes every random choice.
    family
        `"dirichlet"` is the textbook prior, a Beta for two levels. `"mixture"` lets a hidden
        quality shift it. `"auto"` takes the Beta for two levels and the mixture for more.
    hyperpriors
        By name: text such as `"HalfNormal(sigma=1)"`, a PyMC `.dist()`, or a fixed value.
    nodes
        The size of the mixture's grid. By default 41, or more where the data can resolve it.
    subsample
        Whether a catalogue with very many distinct rows may be fitted to a balanced sample.
    **options
        As for `read_ratings`.

    Raises
    ------
    ConvergenceError
        If no sampler converged.
    """
    require_choice("family", family, ("auto", "mixture", "dirichlet"))
    if nodes is not None and not 11 <= nodes <= MOST_NODES:
        raise InputError(f"The grid needs 11 to {MOST_NODES} nodes; got {nodes}.")
    catalogue = read_ratings(source, **options)
    whole = Sample.of(catalogue)
    if not len(whole.rows):
        raise InputError("There are no ratings to learn a prior from. Rank with a saved prior.")

    from rankprior.catalogue.prior.model import build_model, default_hyperpriors
    from rankprior.inference import hyperpriors as hyper
    from rankprior.inference.fitting import Fitter, fit_model

    scale, rng = catalogue.scale, np.random.default_rng(seed)
    mixture = family == "mixture" or (family == "auto" and len(scale) > 2)
    chosen = hyper.resolve(default_hyperpriors(scale, mixture), hyperpriors)
    if mixture and hyper.is_fixed(chosen["spread"]) and not np.any(chosen["spread"]):
        mixture = False
    size = (nodes or NODES) if mixture else 1
    while True:
        # A grid that the user chose is compared on the same sample as the default one.
        budgeted = min(size, NODES) if nodes else size
        sample = whole.affordable(budgeted, rng) if subsample else whole
        fitter = Fitter(build_model(sample, scale, size, chosen))
        needed = _nodes_needed(fitter.mode, sample) if mixture and nodes is None else size
        if needed <= size:
            break
        size = min(2 * int(0.6 * needed) + 1, MOST_NODES)  # with room, as the mode will move
    sampled = fit_model(fitter, method, rng, sample.work(budgeted))

    fit = PriorFit(
        prior=condense(sampled.weighted, sampled.weights, scale, size, sample.rows),
        diagnostics=sampled.diagnostics,
        hyperpriors={name: describe(value) for name, value in chosen.items()},
        items=round(whole.weights.sum()),
        items_used=round(sample.weights.sum()),
        distinguishable=not whole.differ_by_chance(),
        _idata=lambda: sampled.idata,
        _model=fitter.model,
    )
    log.info("%s", fit.summary)
    if not fit.distinguishable:
        log.warning(INDISTINGUISHABLE)
    return fit


def _nodes_needed(mode: dict[str, Floats], sample: Sample) -> int:
    """Return a grid fine enough that a well-rated item cannot fall between its nodes.

    No convergence diagnostic notices a coarse grid. A rating tells about a third of a unit of
    precision on the logit scale, and the trapezoid rule is exact to three digits while nodes
    are within 1.6 standard deviations of each other.
    """
    large = np.quantile(totals(sample.rows), 0.95, weights=sample.weights, method="inverted_cdf")
    blur = np.sqrt(3 * (1 / large + 1 / mode["concentration"]))
    return min(int(2 * GRID_REACH * mode["spread"] / (1.6 * blur)) + 1, MOST_NODES)
