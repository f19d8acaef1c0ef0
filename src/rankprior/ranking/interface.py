"""All that ranking needs to know of a model of items."""

from collections.abc import Sequence
from typing import Any, Protocol, Self

from rankprior.arrays import Floats, Ints
from rankprior.counts.catalogue import Catalogue
from rankprior.scale import Scale


class ItemModel(Protocol):
    """Gives each item a posterior, from a row of sufficient statistics that begins with its counts.

    The posterior is an equal mixture over `n_draws` draws of the hyperparameters, which all items
    share. Under one draw, an item's utility is the mean worth of a Dirichlet's `n_outcomes`.
    """

    @property
    def scale(self) -> Scale: ...

    @property
    def strength(self) -> float:
        """How many ratings the prior is worth."""

    @property
    def n_draws(self) -> int: ...

    @property
    def n_outcomes(self) -> int: ...

    @property
    def by_draw(self) -> Sequence[Self]:
        """The model under each draw alone."""

    @property
    def separator(self) -> str:
        """The text between the labels of an item that is in several groups."""

    def stages(self, item: Catalogue) -> tuple[list[tuple[str, str]], Floats]:
        """Return the name and value of each thing that moves one item's prior, and unrated rows.

        The first row knows none of those things, and each other knows one more.
        """

    def histograms(self, catalogue: Catalogue) -> Floats:
        """Return the counts or, where only means are known, those that the model expects."""

    def statistics(self, catalogue: Catalogue) -> Floats:
        """Return a row for each item."""

    def distinct_statistics(self, catalogue: Catalogue) -> tuple[Floats, Ints]:
        """Return the distinct rows, and which of them each item has."""

    def dirichlets(self, rows: Floats, utilities: Floats) -> tuple[Floats, Floats]:
        """Return the Dirichlets' parameters and each outcome's worth, by row, draw and outcome.

        Outcomes come in increasing order, and a worth that all rows share may be given once.
        """

    def expected(self, rows: Floats, values: Floats) -> Floats:
        """Return each row's posterior mean of `values`, which has the levels as its first axis."""

    def unrated_means(self, rows: Floats) -> Floats:
        """Return each row's expected rating before any of its ratings."""

    def to_dict(self) -> dict[str, Any]:
        """Return plain data to save."""
