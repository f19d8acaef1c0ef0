"""Choose a prior's grid and sample, fit its model, and condense the draws."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm

from rankprior.arrays import Floats
from rankprior.catalogue.evidence import GRID_REACH, NODES
from rankprior.catalogue.grouped import GroupedDesign
from rankprior.catalogue.lattice import LATTICE_NODES, blurred, lattice_for
from rankprior.catalogue.model import build_model, default_hyperpriors
from rankprior.catalogue.points import condense, coordinates, prior_at
from rankprior.catalogue.prior import Prior
from rankprior.catalogue.quality import FEWEST_NODES
from rankprior.catalogue.result import PriorFit
from rankprior.catalogue.sample import Sample
from rankprior.counts.catalogue import Catalogue, totals
from rankprior.counts.reading.options import GroupOptions
from rankprior.errors import InputError
from rankprior.inference.fitting import Fitter, Method, Sampled, fit_model
from rankprior.inference.graphs import building
from rankprior.inference.hyperpriors import Hyperpriors, describe, is_fixed, resolve

MOST_NODES = 641


@dataclass(frozen=True)
class Learner:
    """One catalogue, and the choices that apply to any model of its prior."""

    catalogue: Catalogue
    mixture: bool
    nodes: int | None
    subsample: bool
    rng: np.random.Generator

    def __post_init__(self) -> None:
        if self.nodes is not None and not FEWEST_NODES <= self.nodes <= MOST_NODES:
            raise InputError(
                f"--nodes must be from {FEWEST_NODES} to {MOST_NODES}; got {self.nodes}."
            )

    @cached_property
    def whole(self) -> Sample:
        return Sample.of(self.catalogue)

    def plain(self, hyperpriors: Hyperpriors | None, method: Method) -> PriorFit:
        scale = self.catalogue.scale
        chosen, start = self._hyperpriors(hyperpriors or {}, {})
        shifts = _has_quality(chosen)
        size = (self.nodes or NODES) if shifts else 1
        while True:
            # A grid that the user chose is fitted to the same sample as the default one.
            budgeted = min(size, NODES) if self.nodes else size
            sample = self.whole.affordable(budgeted, self.rng) if self.subsample else self.whole
            fitter = Fitter(build_model(sample, scale, size, chosen), start=start)
            width = 2 * GRID_REACH * fitter.mode["spread"] if shifts else 0
            if size == (size := self._refined(size, width, fitter.mode, sample)):
                break
        sampled = fit_model(fitter, method, self.rng, sample.work(budgeted))
        prior = condense(
            sampled.weighted, sampled.weights, lambda at: prior_at(at, scale, size), sample.rows
        )
        return self._result(prior, fitter, sampled, chosen, sample)

    def grouped(
        self, options: GroupOptions, hyperpriors: Hyperpriors | None, method: Method
    ) -> PriorFit:
        scale, design = self.catalogue.scale, GroupedDesign(self.catalogue, options)
        chosen, start = self._hyperpriors(hyperpriors or {}, design.default_hyperpriors())
        pilot, items = self._pilot(), design.sample(self.rng if self.subsample else None)
        size = self.nodes or LATTICE_NODES
        while True:
            lattice = lattice_for(pilot, size)
            model, sample, work = design.build(items, pilot, lattice, chosen)
            fitter = Fitter(model, start=start)
            if size == (size := self._refined(size, np.ptp(lattice), fitter.mode, sample)):
                break
        sampled = fit_model(fitter, method, self.rng, work)
        grouping = design.grouping(sampled.weighted, sampled.weights)

        def at(points: Floats) -> Prior:
            widened = np.array(points)
            widened[:, 1] = blurred(points[:, 1], lattice)
            return prior_at(widened, scale, size, grouping)

        prior = condense(sampled.weighted, sampled.weights, at, sample.rows)
        return self._result(prior, fitter, sampled, chosen, sample)

    def _hyperpriors(
        self, given: Hyperpriors, of_groups: Hyperpriors
    ) -> tuple[dict[str, Any], dict[str, Floats]]:
        """Lay the user's hyperpriors over the defaults, and say where to look for the mode.

        Means say so little about shapes that the posterior is a long, thin ridge. So the
        hyperparameters that only describe shape are held at their mode.
        """
        defaults = default_hyperpriors(self.catalogue, self.mixture, given)
        chosen = resolve({**defaults, **of_groups}, given)
        if not self.catalogue.means_only:
            return chosen, {}
        held = {"sharpness", "concentration"} if _has_quality(chosen) else {"sharpness"}
        mode = self._mode(chosen)
        return chosen | {name: float(mode[name]) for name in held & set(chosen) - set(given)}, mode

    def _mode(self, hyperpriors: Hyperpriors) -> dict[str, Floats]:
        """Return the hyperparameters at the mode of the model without groups."""
        size = NODES if _has_quality(hyperpriors) else 1
        sample = self.whole.affordable(size, self.rng)
        return Fitter(build_model(sample, self.catalogue.scale, size, hyperpriors)).mode

    def _pilot(self) -> Prior:
        """Return the prior without groups, at its mode."""
        mixture = len(self.catalogue.scale) > 2
        mode = self._mode(default_hyperpriors(self.catalogue, mixture))
        point = coordinates({name: value[None] for name, value in mode.items()})
        return prior_at(point, self.catalogue.scale, NODES if mixture else 1)

    def _refined(self, size: int, width: Any, mode: Mapping[str, Floats], sample: Sample) -> int:
        """Return a grid fine enough that a well-rated item cannot fall between its nodes.

        No convergence diagnostic notices a coarse grid. A rating tells about a third of a unit of
        precision on the logit scale, and the trapezoid rule is exact to three digits while nodes
        are within 1.6 standard deviations of each other. `width` is the grid's, in logits.
        """
        large = np.quantile(
            totals(sample.rows), 0.95, weights=sample.weights, method="inverted_cdf"
        )
        needed = int(width / (1.6 * np.sqrt(3 * (1 / large + 1 / mode["concentration"])))) + 1
        if self.nodes or sample.means_only or needed <= size:
            return size
        return min(2 * int(0.6 * needed) + 1, MOST_NODES)  # with room, as the mode will move

    def _result(
        self, prior: Prior, fitter: Fitter, sampled: Sampled, chosen: Hyperpriors, sample: Sample
    ) -> PriorFit:
        return PriorFit(
            prior=replace(prior, weighting=self.catalogue.weighting),
            diagnostics=sampled.diagnostics,
            hyperpriors={name: describe(value) for name, value in chosen.items()},
            items=round(self.whole.weights.sum()),
            items_used=round(sample.weights.sum()),
            distinguishable=not self.whole.differ_by_chance(prior.shares),
            _idata=lambda: sampled.idata,
            _model=fitter.model,
        )


def _has_quality(hyperpriors: Hyperpriors) -> bool:
    spread = hyperpriors.get("spread", 0)
    return not is_fixed(spread) or bool(np.any(spread))


def draw_priors(
    catalogue: Catalogue, hyperpriors: Hyperpriors, size: int, rng: np.random.Generator
) -> list[Prior]:
    """Draw priors from the hyperpriors of the model without groups."""
    scale = catalogue.scale
    mixture = "spread" in hyperpriors if hyperpriors else len(scale) > 2
    defaults = default_hyperpriors(catalogue, mixture)
    chosen = resolve(defaults, {name: own for name, own in hyperpriors.items() if name in defaults})
    model = build_model(Sample.of(catalogue), scale, NODES if mixture else 1, chosen)
    names = ["shares", "concentration", *["spread"] * mixture]
    with building():
        values = pm.draw(
            [model[name] for name in names], size, random_seed=rng, mode="FAST_COMPILE"
        )
    points = coordinates(dict(zip(names, values, strict=True)))
    return [prior_at(point[None], scale, NODES if mixture else 1) for point in points]
