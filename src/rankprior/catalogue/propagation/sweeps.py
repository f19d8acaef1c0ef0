"""Expectation propagation over the effects of groups and covariates, given the hyperparameters."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from rankprior.arrays import Floats
from rankprior.catalogue.groups.design import GroupedDesign, Term, by_size
from rankprior.catalogue.propagation.sites import NODES, Likelihood, Tilted
from rankprior.catalogue.quality import effective_ratings, levelled_off, tilt_per_logit, widened
from rankprior.catalogue.sample import capped
from rankprior.counts.catalogue import totals
from rankprior.inference.linear import Evidence, LinearModel, Solution

LEAST_SD = 1e-6
# With no room for quirks of shape, a likelihood sees only counts and sums.
MULTINOMIAL = 1e9

type Values = Mapping[str, Floats]


class Effects:
    """A linear model of the items, and the place of each of the PyMC model's variables in it."""

    def __init__(self, small: Sequence[Term], large: Sequence[Term], size: int) -> None:
        self.small, self.large, self.model = small, large, LinearModel(small, large, size)
        self.variables = [variable for term in (*small, *large) for variable in term.variables]
        self._sizes = [variable.size for variable in self.variables]

    def prior(self, values: Values, slopes: Values) -> tuple[Floats, Floats]:
        """Return each parameter's prior mean and sd. `slopes` has both for each slope."""
        pairs = [(0, values[sd]) if sd else slopes[name] for name, _, _, sd in self.variables]
        centres, sds = np.repeat(np.array(pairs, float), self._sizes, axis=0).T
        return centres, sds.clip(min=LEAST_SD)

    def by_name(self, parameters: Floats) -> dict[str, Floats]:
        """Split parameters along their last axis."""
        parts = np.split(parameters, np.cumsum(self._sizes), axis=-1)
        return {each.name: part for each, part in zip(self.variables, parts, strict=False)}

    def gradients(self, solution: Solution, values: Values) -> dict[str, float]:
        """Return the log marginal likelihood's gradient in each log sd."""
        squares = self.by_name(solution.means**2 + solution.variances)
        return {
            sd: float(squares[name].sum() / np.maximum(values[sd], LEAST_SD) ** 2 - size)
            for name, _, size, sd in self.variables
            if sd
        }


class State(NamedTuple):
    """`sites` are about whole shifts, an item's own quality included."""

    sites: Evidence
    shifts: Solution
    widths: Solution | None


class Propagation:
    """`slopes` has each slope's prior mean and sd. `offsets` are known parts of the shifts."""

    def __init__(
        self,
        design: GroupedDesign,
        slopes: Values,
        start: Values,
        nodes: int | None = None,
        offsets: Floats | float = 0.0,
    ) -> None:
        self.design, self.slopes, self._offsets = design, slopes, offsets
        catalogue, (small, large) = design.catalogue, by_size(design.groups)
        self.size, counts = len(catalogue), capped(catalogue.counts)
        self.shifts = Effects([*design.curves, *small], large, self.size)
        self.widths = Effects(*by_size(design.widths), self.size) if design.widths else None
        self._mixture = bool(np.any(start.get("spread", 0)))
        if catalogue.means_only:
            n = totals(counts)[:, None]
            counts = counts / n * effective_ratings(n, levelled_off(start["concentration"]))
        self._likelihood = Likelihood(counts, catalogue.scale.places, nodes or NODES)
        nothing = Evidence(np.zeros(self.size), np.zeros(self.size))
        self.start = State(nothing, self._solve(self.shifts, nothing, start, None), None)

    def logs(self, values: Values) -> Floats:
        """Return, for draws of the hyperparameters, the logs that `sweep` has gradients in."""
        shares, places = values["shares"], self.design.catalogue.scale.places
        columns = [shares, tilt_per_logit(shares, places), levelled_off(values["concentration"])]
        columns += [values["spread"]] if self._mixture else []
        columns += [values[sd] for *_, sd in self.design.variables if sd]
        return np.log(np.column_stack(columns).clip(min=1e-300))

    def sweep(self, values: Values, state: State) -> tuple[Floats, State]:
        """Refit every site and then the effects. Also return the marginal likelihood's gradient."""
        log_widths = state.widths.row_means if state.widths else np.zeros(self.size)
        own, concentrations = widened(
            values.get("spread", 0.0),
            levelled_off(values["concentration"]),
            np.exp(2 * log_widths),
            self._mixture,
        )
        if means_only := self.design.catalogue.means_only:
            concentrations = MULTINOMIAL
        private = own + self.design.unknown_variance(values, slice(None))
        means, variances = state.shifts.cavities
        variances = (variances + private).clip(min=LEAST_SD**2)
        tilted = self._likelihood.tilt(
            values["shares"],
            np.broadcast_to(concentrations, self.size),
            means + self._offsets,
            variances,
            state.sites,
        )
        sites = tilted.sites
        passed = 1 / (1 + sites.precisions * private)
        naturals = sites.naturals - sites.precisions * self._offsets
        evidence = Evidence(passed * sites.precisions, passed * naturals)
        shifts = self._solve(self.shifts, evidence, values, state.shifts)

        by_sd, widths = self.shifts.gradients(shifts, values), state.widths
        for name, lacking in self.design.blanks.items():
            by_sd[name] += float(2 * values[name] ** 2 * (lacking @ tilted.by_variance))
        if self.widths:
            evidence = self._of_widths(tilted, own, concentrations, variances, log_widths)
            widths = self._solve(self.widths, evidence, values, widths)
            by_sd |= self.widths.gradients(widths, values)
        gradient = [
            *tilted.by_shares,
            tilted.by_unit,
            tilted.by_concentration.sum() * (not means_only),
            *[2 * np.sum(own * tilted.by_variance)] * self._mixture,
            *(by_sd[sd] for *_, sd in self.design.variables if sd),
        ]
        return np.array(gradient), State(sites, shifts, widths)

    def _solve(
        self, effects: Effects, evidence: Evidence, values: Values, last: Solution | None
    ) -> Solution:
        return effects.model.solve(evidence, *effects.prior(values, self.slopes), last)

    def _of_widths(
        self,
        tilted: Tilted,
        own: Floats,
        concentrations: Floats,
        variances: Floats,
        log_widths: Floats,
    ) -> Evidence:
        """Return the items' evidence about their log widths, by Fisher scoring.

        An item's information goes with the square of the share of its scatter that its width
        makes. The total is set by the scores' own size, so that heavy tails do not pass for widths.
        """
        precisions, n = tilted.sites.precisions, self._likelihood.n
        share = 1 / (1 + precisions * variances)
        if self._mixture:
            scores, share = 2 * own * tilted.by_variance, share * own * precisions
        else:
            scores = -2 * tilted.by_concentration
            share = share * (n - 1).clip(min=0) / (n + concentrations)
        information = share**2 * (scores @ scores) / np.maximum(share @ share, 1e-300)
        return Evidence(information, scores + information * log_widths)
