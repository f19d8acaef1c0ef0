"""From any source to a posterior or a ranking."""

from typing import Unpack

import pandas as pd

from rankprior.arrays import Seed
from rankprior.catalogue.fit import learn
from rankprior.catalogue.groups.options import column_names, read_for_fit, split_options
from rankprior.catalogue.prior import Prior
from rankprior.catalogue.result import PriorLike, as_prior
from rankprior.counts.attributes import ITEM, require_attributes
from rankprior.counts.reading.options import PriorOptions
from rankprior.counts.reading.read import Expected, read_expecting
from rankprior.counts.reading.remote import RemoteCatalogue
from rankprior.errors import InputError, interval_tails
from rankprior.io.options import Names
from rankprior.io.sources import Source
from rankprior.ranking.criteria import Criterion, Formula, Utilities, utility_per_level
from rankprior.ranking.posterior import Posterior, posterior_of
from rankprior.ranking.remote import ranked_on_spark
from rankprior.ranking.within import within_columns
from rankprior.signatures import with_options


@with_options
def posterior(
    source: Source,
    prior: PriorLike | None = None,
    utilities: Utilities | None = None,
    *,
    seed: Seed = 0,
    **options: Unpack[PriorOptions],
) -> Posterior[Prior]:
    """Return the items' posteriors, for draws, slates, decisions and updates.

    Parameters
    ----------
    source
        A path, a data frame or a `Catalogue`.
    prior
        A `Prior`, a `PriorFit`, or the path or name of one. By default it is learned from `source`.
    utilities
        What each level is worth, keyed by level. By default, the level itself.
    seed
        Fixes the fit of the prior.
    **options
        Groups, covariates, and how to read the source.

    Returns
    -------
    Posterior
        A snapshot that never changes.

    Examples
    --------
    >>> import rankprior as rp
    >>> posterior = rp.posterior("examples/thermoses.csv", "reference_stars")
    >>> len(posterior.thompson(3, seed=1))
    3
    """
    return _posterior(source, prior, utilities, seed, options, remote=None)


def _posterior(
    source: Source,
    prior: PriorLike | None,
    utilities: Utilities | None,
    seed: Seed,
    options: PriorOptions,
    remote: list[str] | None,
) -> Posterior[Prior]:
    if prior is None:
        catalogue, grouping = read_for_fit(source, options, remote)
        values = utility_per_level(utilities, catalogue.scale)
        return posterior_of(catalogue, learn(catalogue, grouping, seed).prior, values)
    given, (reading, grouping) = as_prior(prior), split_options(options)
    if grouping:
        raise InputError("A prior brings its own groups. Drop `prior=`, or the options for groups.")
    columns = given.grouping.columns if given.grouping else []
    if remote is not None and given.grouping:
        remote = [*remote, ITEM, *columns]
    expected = Expected(given.scale, given.weighting, remote=remote)
    catalogue = read_expecting(source, expected, reading)
    require_attributes(catalogue, columns)
    return posterior_of(catalogue, given, utility_per_level(utilities, catalogue.scale))


@with_options
def rank(
    source: Source,
    prior: PriorLike | None = None,
    by: str | Formula = "mean",
    utilities: Utilities | None = None,
    *,
    interval: float = 0.9,
    percentile: bool = False,
    within: Names | None = None,
    seed: Seed = 0,
    **options: Unpack[PriorOptions],
) -> pd.DataFrame:
    """Rank items, best first, each with a score and an interval.

    Parameters
    ----------
    source
        A path, a data frame or a `Catalogue`.
    prior
        A `Prior`, a `PriorFit`, or the path or name of one. By default it is learned from `source`.
    by
        `"mean"` for posterior-expected utility; `"lower"`, `"quantile:0.1"` or `"loss:5"` for a
        cautious order; the name of a classic score; or a function of `(counts, levels)`.
    utilities
        What each level is worth, keyed by level. By default, the level itself.
    interval
        The probability between `lower` and `upper`.
    percentile
        Add the share of items that score no higher, which is always above zero.
    within
        Item columns, separated by commas. Each of their groups gets a ranking of its own, and
        `rank` and `percentile` start again in each. The prior stays as it is.
    seed
        Fixes the fit of the prior.
    **options
        `group`, `covariates` and `by_count`, and those of `read_ratings`.

    Returns
    -------
    pandas.DataFrame
        `item`, `rank`, `score`, `lower`, `upper`, `n`, `raw_mean` and `prior_share`, then the
        source's other item columns. For a Spark DataFrame, the result is one too.

    Examples
    --------
    >>> import pandas as pd
    >>> import rankprior as rp
    >>> votes = pd.DataFrame({"item": ["new", "proven"], "up": [2, 90], "down": [0, 10]})
    >>> rp.rank(votes, rp.Prior.from_counts({"up": 3, "down": 2}))[["item", "score"]].round(2)
         item  score
    0  proven   0.89
    1     new   0.71
    """
    Criterion.read(by, interval_tails(interval)[0])  # a typing slip should not cost a fit
    found = _posterior(source, prior, utilities, seed, options, column_names(within))
    separator = options.get("group_separator")
    table = found.table(by, interval, percentile, within=within, group_separator=separator)
    if isinstance(found.catalogue, RemoteCatalogue):
        return ranked_on_spark(found.catalogue, table, within_columns(found.catalogue, within))
    return table
