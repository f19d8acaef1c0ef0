"""The classic ranking formulas. Each takes one item, or arrays of many."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaincinv

from rankprior.arrays import Floats, ratio
from rankprior.errors import InputError, require_choice

__all__ = [
    "bayesian_average",
    "cumulative",
    "difference",
    "jacobs",
    "laplace",
    "mean",
    "miller",
    "miller_stars",
    "proportion",
    "reddit",
    "steamdb",
    "wilson",
    "wilson_stars",
]

REDDIT_Z = 1.281551565545


def difference(up: ArrayLike, down: ArrayLike) -> Floats:
    """Up votes less down votes.

    Parameters
    ----------
    up, down
        Numbers of votes.

    Returns
    -------
    numpy.ndarray
        Net votes, which may be negative.
    """
    return _counts(up) - _counts(down)


def proportion(up: ArrayLike, down: ArrayLike) -> Floats:
    """The share of up votes.

    Parameters
    ----------
    up, down
        Numbers of votes.

    Returns
    -------
    numpy.ndarray
        From 0 to 1; NaN without votes.
    """
    return ratio(_counts(up), _counts(up) + _counts(down))


def laplace(up: ArrayLike, down: ArrayLike) -> Floats:
    """The share of up votes after adding one vote each way.

    Parameters
    ----------
    up, down
        Numbers of votes.

    Returns
    -------
    numpy.ndarray
        Between 0 and 1; one half without votes.
    """
    return proportion(_counts(up) + 1, _counts(down) + 1)


def wilson(up: ArrayLike, down: ArrayLike, z: float = 1.96) -> Floats:
    """The lower end of the Wilson interval (Miller 2009).

    Parameters
    ----------
    up, down
        Numbers of votes.
    z
        The normal quantile. 1.96 gives a 95% interval.

    Returns
    -------
    numpy.ndarray
        From 0 to 1; 0 without up votes.

    Examples
    --------
    >>> import rankprior as rp
    >>> rp.scores.wilson([2, 90], [0, 10]).round(3).tolist()
    [0.342, 0.826]
    """
    up, down = _counts(up), _counts(down)
    share = ratio(up, up + down, empty=0)
    # The usual formula with its numerator rationalised, so that no up votes gives exactly 0.
    return ratio(up * share, up + z * z / 2 + z * np.sqrt(share * down + z * z / 4), empty=0)


def reddit(up: ArrayLike, down: ArrayLike) -> Floats:
    """Wilson's lower end at the 80% confidence that Reddit uses.

    Parameters
    ----------
    up, down
        Numbers of votes.

    Returns
    -------
    numpy.ndarray
        From 0 to 1; 0 without up votes.
    """
    return wilson(up, down, REDDIT_Z)


def miller(up: ArrayLike, down: ArrayLike, loss: float = 5) -> Floats:
    """Miller (2012): the best guess at the share of up votes, if ranking too high costs more.

    Parameters
    ----------
    up, down
        Numbers of votes.
    loss
        How many times more it costs than ranking too low.

    Returns
    -------
    numpy.ndarray
        The quantile 1 / (1 + loss) of the posterior under a uniform prior.
    """
    return betaincinv(_counts(up) + 1, _counts(down) + 1, loss_quantile(loss))


def steamdb(up: ArrayLike, down: ArrayLike) -> Floats:
    """SteamDB's rating, which halves the pull towards 50% with each tenfold rise in votes.

    Parameters
    ----------
    up, down
        Numbers of votes.

    Returns
    -------
    numpy.ndarray
        Between 0 and 1; one half without votes.
    """
    n = _counts(up) + _counts(down)
    share = ratio(up, n, empty=0.5)
    return share - (share - 0.5) * 2 ** -np.log10(n + 1)


def mean(counts: ArrayLike, levels: ArrayLike | None = None) -> Floats:
    """The arithmetic mean.

    Parameters
    ----------
    counts
        Ratings per level, lowest first, along the last axis.
    levels
        The value of each level. By default 1, 2, 3...

    Returns
    -------
    numpy.ndarray
        In the units of `levels`; NaN without ratings.
    """
    return ratio(cumulative(counts, levels), _counts(counts).sum(axis=-1))


def cumulative(counts: ArrayLike, levels: ArrayLike | None = None) -> Floats:
    """The sum of all ratings.

    Parameters
    ----------
    counts
        Ratings per level, lowest first, along the last axis.
    levels
        The value of each level. By default 1, 2, 3...

    Returns
    -------
    numpy.ndarray
        In the units of `levels`; 0 without ratings.
    """
    counts = _counts(counts)
    return counts @ _per_level(counts, levels)


def wilson_stars(counts: ArrayLike, levels: ArrayLike | None = None, z: float = 1.96) -> Floats:
    """Wilson's lower end, with each rating as a fraction of an up vote.

    Parameters
    ----------
    counts
        Ratings per level, lowest first, along the last axis.
    levels
        The value of each level. By default 1, 2, 3...
    z
        The normal quantile. 1.96 gives a 95% interval.

    Returns
    -------
    numpy.ndarray
        From 0 to 1; 0 without ratings.
    """
    return wilson(*as_votes(counts, levels), z)


def miller_stars(counts: ArrayLike, levels: ArrayLike | None = None, z: float = 1.65) -> Floats:
    """Miller (2014): a lower bound on the mean, after adding one rating per level.

    Parameters
    ----------
    counts
        Ratings per level, lowest first, along the last axis.
    levels
        The value of each level. By default 1, 2, 3...
    z
        How many posterior standard deviations to subtract from the mean.

    Returns
    -------
    numpy.ndarray
        In the units of `levels`.
    """
    counts = _counts(counts) + 1
    levels = _per_level(counts, levels)
    centre = mean(counts, levels)
    variance = np.maximum(mean(counts, levels**2) - centre**2, 0) / (counts.sum(axis=-1) + 1)
    return centre - z * np.sqrt(variance)


def jacobs(
    counts: ArrayLike, pseudo_counts: ArrayLike, utilities: ArrayLike | None = None
) -> Floats:
    """Jacobs (2015): mean utility after adding pretend ratings.

    Parameters
    ----------
    counts
        Ratings per level, lowest first, along the last axis.
    pseudo_counts
        The ratings to add to each level.
    utilities
        What each level is worth. By default 1, 2, 3...

    Returns
    -------
    numpy.ndarray
        In the units of `utilities`.

    Examples
    --------
    >>> import rankprior as rp
    >>> down, up = 2, 4
    >>> float(rp.scores.jacobs([down, up], [10, 4], [0, 1]))
    0.4
    """
    counts = _counts(counts)
    return mean(counts + _counts(_per_level(counts, pseudo_counts)), utilities)


def bayesian_average(
    counts: ArrayLike,
    levels: ArrayLike | None = None,
    m: float | Literal["min", "mean", "max", "total"] = "mean",
    centre: float | None = None,
) -> Floats:
    """The IMDb-style average: add `m` ratings at `centre`.

    Parameters
    ----------
    counts
        Ratings per level, lowest first, along the last axis.
    levels
        The value of each level. By default 1, 2, 3...
    m
        A number, or the least, mean, greatest or total number of ratings of the rated items.
    centre
        By default, the mean of all ratings.

    Returns
    -------
    numpy.ndarray
        In the units of `levels`.

    Examples
    --------
    >>> import rankprior as rp
    >>> rp.scores.bayesian_average([[0, 0, 2], [0, 8, 0]], m=2, centre=2).tolist()
    [2.5, 2.0]
    """
    counts = _counts(counts)
    n, sums = counts.sum(axis=-1), cumulative(counts, levels)
    m = weight_of_average(n, m)
    pooled = ratio(sums.sum(), n.sum()) if centre is None else centre
    return ratio(_counts(m) * pooled + sums, m + n)


def weight_of_average(n: Floats, m: float | str) -> float:
    """Return `m` as a number, given the items' numbers of ratings."""
    if not isinstance(m, str):
        return m
    require_choice("m", m, ("min", "mean", "max", "total"))
    return float(getattr(np, "sum" if m == "total" else m)(n[n > 0])) if n.any() else 0.0


def as_votes(counts: ArrayLike, levels: ArrayLike | None = None) -> tuple[Floats, Floats]:
    """Return up and down votes, with each rating split by its place on the scale."""
    counts = _counts(counts)
    levels = _per_level(counts, levels)
    place = (levels - levels.min()) / np.ptp(levels)
    return counts @ place, counts @ (1 - place)


def loss_quantile(loss: float) -> float:
    """Return the quantile that minimises the expected loss."""
    if not 0 < loss < np.inf:
        raise InputError(f"The loss multiple must be positive; got {loss}.")
    return 1 / (1 + loss)


def _counts(values: ArrayLike) -> Floats:
    counts = np.asarray(values, dtype=np.float64)
    if counts.size and not (counts.min() >= 0 and counts.max() < np.inf):
        bad = counts[~((counts >= 0) & (counts < np.inf))].flat[0]
        raise InputError(f"Counts must be finite and not negative; got {bad}.")
    return counts


def _per_level(counts: Floats, values: ArrayLike | None) -> Floats:
    width = counts.shape[-1] if counts.ndim else 0
    given = np.arange(1.0, width + 1) if values is None else np.asarray(values, dtype=np.float64)
    if given.shape != (width,) or width < 2:
        raise InputError(
            f"Expected counts with two or more levels as columns, and one value per level; got "
            f"{width} levels and {given.size} values."
        )
    return given
