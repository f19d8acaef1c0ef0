"""Every item's posterior under one prior: tables, draws, slates and updates."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import TYPE_CHECKING, Any, Self, Unpack, cast

import numpy as np
import pandas as pd

from rankprior.arrays import Floats, Ints, Seed
from rankprior.counts.catalogue import Catalogue
from rankprior.counts.reading.options import ReadOptions
from rankprior.errors import InputError, interval_tails
from rankprior.io.atomic import PathLike
from rankprior.io.options import Names
from rankprior.io.sources import Source
from rankprior.ranking import decisions
from rankprior.ranking.criteria import Criterion, Formula
from rankprior.ranking.draws import at_random_draw, draw_utilities
from rankprior.ranking.explaining import explanation
from rankprior.ranking.interface import ItemModel
from rankprior.ranking.layers import Layer, look_up
from rankprior.ranking.slates import NOTHING, best_of
from rankprior.ranking.table import ranked_table
from rankprior.ranking.updates import updated
from rankprior.ranking.within import within_columns
from rankprior.signatures import with_options

if TYPE_CHECKING:
    import xarray as xr

type Items = Iterable[Any] | None


@dataclass(frozen=True, eq=False, repr=False)
class Posterior[M: ItemModel]:
    """What is believed about each item's expected utility, given its ratings.

    A snapshot never changes, so any number of threads may use it. Wherever ids are asked for,
    an unknown one gets the prior.
    """

    layers: tuple[Layer, ...]

    @property
    def prior(self) -> M:
        """The prior that the items share."""
        return cast(M, self.layers[0].prior)

    @property
    def utilities(self) -> Floats:
        """What each level is worth, from the lowest up."""
        return self.layers[0].utilities

    @property
    def catalogue(self) -> Catalogue:
        """The items and their current counts."""
        return self._whole.catalogue

    def __repr__(self) -> str:
        return f"Posterior of {len(self.catalogue):,} items. {self.prior}."

    def table(
        self,
        by: str | Formula = "mean",
        interval: float = 0.9,
        percentile: bool = False,
        *,
        within: Names | None = None,
        group_separator: str | None = None,
    ) -> pd.DataFrame:
        """Return every item, best first, as `rank` does.

        Parameters
        ----------
        by
            What to order by, as for `rank`.
        interval
            The probability between `lower` and `upper`.
        percentile
            Add the share of items that score no higher.
        within
            Item columns. Each of their groups gets a ranking of its own.
        group_separator
            The text between an item's labels there. By default, the prior's or else `|`.

        Returns
        -------
        pandas.DataFrame
            The columns of `rank`.
        """
        tails = interval_tails(interval)
        return ranked_table(
            self.catalogue,
            self.prior,
            self.utilities,
            Criterion.read(by, tails[0]),
            tails,
            percentile,
            within_columns(self.catalogue, within),
            group_separator or self.prior.separator,
        )

    def explain(self, item: Any) -> pd.DataFrame:
        """Say why one item scores as it does: catalogue, groups, covariates and own ratings.

        Parameters
        ----------
        item
            Its id.

        Returns
        -------
        pandas.DataFrame
            Each `part` with its `value`, the `score` once that is known too, and the `change` that
            it made. A group's part leaves out the item's own ratings.

        Examples
        --------
        >>> import pandas as pd
        >>> import rankprior as rp
        >>> votes = pd.DataFrame({"item": ["new"], "up": [5], "down": [0]})
        >>> rp.posterior(votes, rp.Prior.from_counts({"up": 3, "down": 2})).explain("new")
                  part          value  change  score
        0    catalogue                    NaN    0.6
        1  own ratings  5, with mean 1     0.2    0.8
        """
        places = self._whole.positions([item])
        if places[0] < 0:
            raise InputError(f"There is no item {item!r}.")
        return explanation(self.catalogue.take(places), self.prior, self.utilities)

    def draw(self, items: Items = None, seed: Seed = None) -> Floats:
        """Return one draw of expected utility for each item, as plain numbers.

        Parameters
        ----------
        items
            The ids to use. By default, all.
        seed
            Fixes the draw. By default each call differs.

        Returns
        -------
        numpy.ndarray
            One value for each id, in order.
        """
        return draw_utilities(
            self.prior, self._statistics(items)[1], self.utilities, 1, np.random.default_rng(seed)
        )[0]

    def sample(self, draws: int = 1000, items: Items = None, seed: Seed = 0) -> "xr.DataArray":
        """Return many joint draws of expected utility, as ArviZ takes them.

        Parameters
        ----------
        draws
            How many draws to make.
        items
            The ids to use. By default, all.
        seed
            Fixes the draws.

        Returns
        -------
        xarray.DataArray
            Values by `chain`, `draw` and `item`. There is one chain, of independent draws.

        Examples
        --------
        >>> import rankprior as rp
        >>> rp.posterior("examples/thermoses.csv", "reference_stars").sample(100).shape
        (1, 100, 20)
        """
        import xarray as xr

        ids, rows = self._statistics(items)
        decisions.check_size(draws, len(rows), bytes_each=8)
        values = draw_utilities(
            self.prior, rows, self.utilities, draws, np.random.default_rng(seed)
        )
        coords = {"chain": [0], "draw": np.arange(draws), "item": np.asarray(pd.Index(ids))}
        return xr.DataArray(values[None], coords, name="utility")

    def thompson(self, k: int, candidates: Items = None, seed: Seed = None) -> list[Any]:
        """Draw once for every item or candidate, and return the `k` best ids, best first.

        With one seed, a longer slate starts with the shorter one.

        Parameters
        ----------
        k
            How many items.
        candidates
            The ids to choose among. By default, all.
        seed
            Fixes the slate. By default each call differs.

        Returns
        -------
        list
            Up to `k` ids.
        """
        if not isinstance(k, int | np.integer) or k < 1:
            raise InputError(f"A slate needs a whole number of items, 1 or more; got {k!r}.")
        rng = np.random.default_rng(seed)
        if candidates is not None:
            ids, rows = self._statistics(candidates, distinct=True)
            values = draw_utilities(self.prior, rows, self.utilities, 1, rng)[0]
            return [ids[at] for at in best_of(values, k, rng).tolist()]
        prior, base, changed = at_random_draw(self.prior, rng), self.layers[0], self._changed
        if changed is None:
            return [base.ids[at] for at in base.index.top(k, prior, NOTHING, rng)[0].tolist()]
        drawn = draw_utilities(prior, changed.rows, self.utilities, 1, rng)[0]
        best = best_of(drawn, k, rng)
        places, values = base.index.top(k, prior, self._overridden, rng)
        ids = [base.ids[at] for at in places.tolist()] + [changed.ids[at] for at in best.tolist()]
        return [
            ids[at]
            for at in np.argsort(-np.append(values, drawn[best]), kind="stable")[:k].tolist()
        ]

    def prob_better(self, a: Any, b: Any, draws: int = 400_000, seed: Seed = 0) -> float:
        """Return the chance that one item is better than another.

        Parameters
        ----------
        a, b
            The two ids.
        draws
            How many draws to make. The default is good to about 0.001.
        seed
            Fixes the draws.

        Returns
        -------
        float
            The chance that `a` has the higher expected utility.
        """
        values = self._joint(self._statistics([a, b], distinct=True)[1], draws, seed)
        signs = np.concatenate([np.sign(each[:, 0] - each[:, -1]) for each in values])
        return float(0.5 + signs.mean() / 2)

    def ranks(
        self,
        top: int = 10,
        items: Items = None,
        draws: int = 1000,
        interval: float = 0.9,
        seed: Seed = 0,
    ) -> pd.DataFrame:
        """Summarise the place that each item truly holds.

        Parameters
        ----------
        top
            How many places `p_top` counts.
        items
            The ids to use. By default, all.
        draws
            How many draws to make.
        interval
            The probability between `lower` and `upper`.
        seed
            Fixes the draws.

        Returns
        -------
        pandas.DataFrame
            Each `item` with its `expected_rank`, `lower`, `upper` and `p_top`.
        """
        ids, rows = self._statistics(items, distinct=True)
        decisions.check_size(draws, len(rows), bytes_each=4)
        table = decisions.rank_summary(
            self._joint(rows, draws, seed), draws, len(rows), top, interval_tails(interval)
        )
        return decisions.labelled(table, ids, "expected_rank")

    def expected_loss(self, items: Items = None, draws: int = 4000, seed: Seed = 0) -> pd.DataFrame:
        """Return what choosing each item is expected to lose against the best of them.

        Parameters
        ----------
        items
            The ids to use. By default, all.
        draws
            How many draws to make.
        seed
            Fixes the draws.

        Returns
        -------
        pandas.DataFrame
            Each `item` with its `expected_loss` and `p_best`, least loss first.
        """
        ids, rows = self._statistics(items, distinct=True)
        decisions.check_size(draws, len(rows), bytes_each=1)
        return decisions.labelled(
            decisions.losses(self._joint(rows, draws, seed), draws), ids, "expected_loss"
        )

    def enough_ratings(
        self, precision: float, items: Items = None, interval: float = 0.9
    ) -> pd.DataFrame:
        """Say whether each interval is within ± `precision`, or how many ratings it lacks.

        Parameters
        ----------
        precision
            The half-width wanted, in units of utility.
        items
            The ids to use. By default, all.
        interval
            The probability within the interval.

        Returns
        -------
        pandas.DataFrame
            Each `item` with `n`, `half_width`, `enough` and `more_needed`.
        """
        ids, rows = self._statistics(items)
        return decisions.labelled(
            decisions.shortfall(
                self.prior, rows, self.utilities, precision, interval_tails(interval)
            ),
            ids,
        )

    @with_options
    def update(
        self, add: Source = None, remove: Source = None, **options: Unpack[ReadOptions]
    ) -> Self:
        """Add and withdraw ratings; do both to change one. The prior stays as it is.

        Under decay, a later `as_of` ages every item, which costs a pass over them all.

        Parameters
        ----------
        add, remove
            Ratings in any shape that `read_ratings` takes.
        **options
            How to read them.

        Returns
        -------
        Posterior
            A new snapshot.
        """
        return replace(self, layers=updated(self.layers, add, remove, options))

    def save(self, path: PathLike) -> None:
        """Write the counts, the prior and the utilities as one Parquet file.

        Parameters
        ----------
        path
            The file to write.
        """
        from rankprior.ranking.storage import save_posterior

        save_posterior(self.catalogue, self.prior, self.utilities, path)

    @cached_property
    def _changed(self) -> Layer | None:
        return reduce(Layer.under, self.layers[1:]) if len(self.layers) > 1 else None

    @cached_property
    def _overridden(self) -> Ints:
        return self.layers[0].positions(self._changed.ids) if self._changed else NOTHING

    @cached_property
    def _whole(self) -> Layer:
        return self.layers[0].under(self._changed) if self._changed else self.layers[0]

    def _statistics(self, items: Items, distinct: bool = False) -> tuple[Any, Floats]:
        if items is None:
            return self._whole.catalogue.items, self._whole.rows
        if isinstance(items, str):
            raise InputError(f"Expected a list of ids; got the text {items!r}.")
        ids = items.tolist() if hasattr(items, "tolist") else list(items)
        return look_up(self.layers, ids, distinct)

    def _joint(self, rows: Floats, draws: int, seed: Seed) -> Iterable[Floats]:
        """Yield the draws a few at a time, to bound the memory."""
        decisions.check_size(draws, len(rows), bytes_each=1)
        rng, step = np.random.default_rng(seed), max(10_000_000 // max(len(rows), 1), 1)
        for at in range(0, draws, step):
            yield draw_utilities(self.prior, rows, self.utilities, min(step, draws - at), rng)


def posterior_of[M: ItemModel](catalogue: Catalogue, prior: M, utilities: Floats) -> Posterior[M]:
    return Posterior((Layer(catalogue, prior, utilities),))
