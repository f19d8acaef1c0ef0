"""Expectation propagation over the effects of groups and covariates, given the hyperparameters."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from rankprior.arrays import Floats
from rankprior.catalogue.groups.design import GroupedDesign, Term, by_size
from rankprior.catalogue.propagation.sites import NODES, Likelihood, nodes_for
from rankprior.catalogue.quality import effective_ratings, levelled_off, tilt_per_logit, widened
from rankprior.catalogue.sample import capped
from rankprior.counts.catalogue import totals
from rankprior.inference.linear import Evidence, LinearModel, Solution
from rankprior.inference.sparse import side_by_side

LEAST_SD, LEAST_STEP = 1e-6, 0.01
# A log width, beyond which only groups that are all unanimous would go.
WIDEST = 4.0
# With no room for quirks of shape, a likelihood sees only counts and sums.
MULTINOMIAL = 1e9

type Values = Mapping[str, Floats]


class Effects:
    """A linear model of the items, and the place of each of the PyMC model's variables in it."""

    def __init__(self, small: Sequence[Term], large: Sequence[Term], size: int) -> None:
        self.small, self.large, self.model = small, large, LinearModel(small, large, size)
        self.variables = [variable for term in (*small, *large) for variable in term.variables]
        self._sizes = [variable.size for variable in self.variables]

    def prior(self, values: Values, slopes: Values, large: bool = True) -> tuple[Floats, Floats]:
        """Return each parameter's prior mean and sd, or only the small terms'.

        `slopes` has both for each slope.
        """
        wanted = self.variables[: len(self.variables) - (0 if large else len(self.large))]
        pairs = [(0, values[sd]) if sd else slopes[name] for name, _, _, sd in wanted]
        table = np.array(pairs, float).reshape(-1, 2)
        centres, sds = np.repeat(table, self._sizes[: len(wanted)], axis=0).T
        return centres, sds.clip(min=LEAST_SD)

    def by_name(self, parameters: Floats) -> dict[str, Floats]:
        """Split parameters along their last axis."""
        parts = np.split(parameters, np.cumsum(self._sizes), axis=-1)
        return {each.name: part for each, part in zip(self.variables, parts, strict=False)}

    def gradients(self, solution: Solution, values: Values) -> dict[str, float]:
        """Return the log marginal likelihood's gradient in each log sd."""
        means, variances, found = self.by_name(solution.means), self.by_name(solution.variances), {}
        large = [term.variables[0].name for term in self.large]
        for name, _, size, sd in self.variables:
            if sd:
                prior = np.maximum(values[sd], LEAST_SD) ** 2
                # Ratings say nothing of the effects' common level, as shifts are from the average.
                # Only a small term's variances know that.
                learned = (size - (name in large)) * (1 - variances[name].mean() / prior)
                found[sd] = float(means[name] @ means[name] / prior - learned)
        return found


class State(NamedTuple):
    """`sites` are about whole shifts, an item's own quality included."""

    sites: Evidence
    shifts: Solution
    widths: Solution | None
    breadth: float = 0.0

    def since(self, before: "State") -> Floats:
        """Return how far each item's offset and log width have moved."""
        pairs = ((self.shifts, before.shifts), (self.widths, before.widths))
        return np.concatenate([new.row_means - old.row_means for new, old in pairs if new and old])


class Refit(NamedTuple):
    """New `sites`, the `evidence` that they pass to the effects, and the likelihood's gradients."""

    sites: Floats
    evidence: Floats
    by_variance: Floats
    by_width: Floats
    gradient: Floats
    breadth: float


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
        self._with_nodes = partial(Likelihood, counts, catalogue.scale.places)
        self._likelihood, self._refinable = self._with_nodes(nodes or NODES), nodes is None
        self._members = side_by_side([term.rows[:, :-1] for term in design.widths], self.size)

    def start(self, values: Values) -> State:
        """Return the state before any rating is seen."""
        nothing = Evidence(np.zeros(self.size), np.zeros(self.size))
        widths = self._solve(self.widths, nothing, values, None) if self.widths else None
        return State(nothing, self._solve(self.shifts, nothing, values, None), widths)

    def logs(self, values: Values) -> Floats:
        """Return, for draws of the hyperparameters, the logs that `sweep` has gradients in."""
        shares, places = values["shares"], self.design.catalogue.scale.places
        columns = [shares, tilt_per_logit(shares, places), levelled_off(values["concentration"])]
        columns += [values["spread"]] if self._mixture else []
        columns += [values[sd] for *_, sd in self.design.variables if sd]
        return np.log(np.column_stack(columns).clip(min=1e-300))

    def parts(self, state: State) -> list[tuple[Effects, Solution]]:
        """Return the shifts' model and solution, and the widths' if there are any."""
        pairs = ((self.shifts, state.shifts), (self.widths, state.widths))
        return [(effects, solution) for effects, solution in pairs if effects and solution]

    def refine(self, state: State) -> bool:
        """Add nodes if the items' posteriors have grown too broad for those in use."""
        needed = nodes_for(state.breadth)
        if coarse := self._refinable and needed > self._likelihood.nodes:
            self._likelihood = self._with_nodes(needed + 2)
        return coarse

    def sweep(self, values: Values, state: State, pace: float) -> tuple[Floats, State]:
        """Refit every site and then the effects. Also return the marginal likelihood's gradient.

        New evidence takes the share `pace` of the old one's place.
        """
        widths = state.widths
        if self.widths and widths:
            # Two points, a standard deviation either side, average over the doubt about a width.
            step = np.sqrt(widths.row_variances).clip(min=LEAST_STEP)
            low, high = (self._refit(values, state, widths.row_means + by) for by in (-step, step))
            pairs: Any = zip(low, high, strict=True)
            refit = Refit(*((one + other) / 2 for one, other in pairs))
            curvatures = (low.by_width - high.by_width) / (2 * step)
            information = self._pooled(refit.by_width, curvatures)
            evidence = Evidence(information, refit.by_width + information * widths.row_means)
            widths = self._solve(self.widths, evidence, values, widths, pace)
        else:
            refit = self._refit(values, state, np.zeros(self.size))
        shifts = self._solve(self.shifts, Evidence(*refit.evidence), values, state.shifts, pace)

        state = State(Evidence(*refit.sites), shifts, widths, refit.breadth)
        by_sd: dict[str, float] = {}
        for effects, solution in self.parts(state):
            by_sd |= effects.gradients(solution, values)
        for name, lacking in self.design.blanks.items():
            by_sd[name] += float(2 * values[name] ** 2 * (lacking @ refit.by_variance))
        gradient = np.append(refit.gradient, [by_sd[sd] for *_, sd in self.design.variables if sd])
        return gradient, state

    def _refit(self, values: Values, state: State, log_widths: Floats) -> Refit:
        own, concentrations = widened(
            values.get("spread", 0.0),
            levelled_off(values["concentration"]),
            np.exp(2 * log_widths.clip(-WIDEST, WIDEST)),
            self._mixture,
        )
        means_only = self.design.catalogue.means_only
        private = own + self.design.unknown_variance(values, slice(None))
        means, variances = state.shifts.cavities
        tilted = self._likelihood.tilt(
            values["shares"],
            np.broadcast_to(MULTINOMIAL if means_only else concentrations, self.size),
            means + self._offsets,
            (variances + private).clip(min=LEAST_SD**2),
            state.sites,
        )
        precisions, naturals = sites = np.array(tilted.sites)
        by_spread = 2 * own * tilted.by_variance
        gradient = [
            *tilted.by_shares,
            tilted.by_unit,
            tilted.by_concentration.sum() * (not means_only),
        ]
        return Refit(
            sites,
            np.array([precisions, naturals - precisions * self._offsets])
            / (1 + precisions * private),
            tilted.by_variance,
            by_spread if self._mixture else -2 * tilted.by_concentration,
            np.array(gradient + [by_spread.sum()] * self._mixture),
            tilted.breadth,
        )

    def _pooled(self, scores: Floats, curvatures: Floats) -> Floats:
        """Share each group's information about its width among its items.

        One item's curvature may be negative. So may a group's, far from its peak, and the floor
        then keeps the step of its log width to 1.
        """
        members = self._members
        by_group = np.maximum(members.T @ curvatures, np.abs(members.T @ scores))
        each = by_group / members.sum(axis=0).clip(min=1)
        return members @ each / members.sum(axis=1).clip(min=1)

    def _solve(
        self,
        effects: Effects,
        evidence: Evidence,
        values: Values,
        last: Solution | None,
        pace: float = 1.0,
    ) -> Solution:
        if last and pace < 1:
            evidence = Evidence(*(pace * np.array(evidence) + (1 - pace) * np.array(last.evidence)))
        return effects.model.solve(evidence, *effects.prior(values, self.slopes), last)
