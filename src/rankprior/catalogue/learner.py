"""Choose a back end, quadrature and sample for a catalogue's model, and fit it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pymc as pm
import xarray as xr

from rankprior.arrays import Floats
from rankprior.catalogue.collapsed import (
    LATTICE_NODES,
    blurred,
    grouped_model,
    item_draws,
    lattice_for,
    plain_model,
)
from rankprior.catalogue.condensing import WeightedDraws, draws_of
from rankprior.catalogue.design import MOST_GROUPS, GroupedDesign
from rankprior.catalogue.model import (
    add_hyperparameters,
    build_model,
    default_hyperpriors,
    has_quality,
    rated_dim,
)
from rankprior.catalogue.prior import Prior
from rankprior.catalogue.quality import FEWEST_NODES, NODES
from rankprior.catalogue.result import PriorFit
from rankprior.catalogue.sample import Sample
from rankprior.counts.catalogue import Catalogue, totals
from rankprior.errors import InputError
from rankprior.inference.diagnostics import Diagnostics
from rankprior.inference.fitting import (
    Collapsed,
    Fitter,
    Method,
    Sampled,
    fit_by_nuts,
    fit_collapsed,
)
from rankprior.inference.graphs import draw
from rankprior.inference.hyperpriors import Hyperpriors, describe, resolve
from rankprior.inference.idata import Deferred, flat_draws
from rankprior.inference.lazy import with_integrated_out
from rankprior.inference.quadrature import REACH
from rankprior.inference.specification import (
    new_model,
    parameter_names,
    require_variables,
    supported_hyperpriors,
)

MOST_NODES = 641


@dataclass(frozen=True)
class Learner:
    """One catalogue, and the choices that apply to any model of its prior."""

    catalogue: Catalogue
    design: GroupedDesign | None
    mixture: bool
    rng: np.random.Generator
    method: Method = "auto"
    nodes: int | None = None
    subsample: bool = True

    def __post_init__(self) -> None:
        if self.nodes is not None and not FEWEST_NODES <= self.nodes <= MOST_NODES:
            raise InputError(
                f"`nodes=` must be from {FEWEST_NODES} to {MOST_NODES}; got {self.nodes}."
            )

    @cached_property
    def whole(self) -> Sample:
        return Sample.of(self.catalogue)

    def hyperpriors(self, given: Hyperpriors) -> dict[str, Any]:
        """Lay the user's hyperpriors over the defaults."""
        defaults = default_hyperpriors(self.catalogue, self.mixture, given)
        return resolve(defaults | (self.design.default_hyperpriors() if self.design else {}), given)

    def fit(self, given: Hyperpriors) -> PriorFit:
        """Fit the standard model, in its collapsed form."""
        chosen, start = self.hyperpriors(given), None
        if self.catalogue.means_only:
            # Means say so little about shapes that the posterior is a long, thin ridge. So the
            # hyperparameters that only describe shape are held at their mode.
            held = {"sharpness", "concentration"} if has_quality(chosen) else {"sharpness"}
            start = self._mode(chosen)
            chosen |= {name: float(start[name]) for name in held & set(chosen) - set(given)}
        fit = self._grouped if self.design else self._plain
        sampled, draws, sample = fit(chosen, start)
        posterior = sampled.idata["posterior"].to_dataset()
        posterior = posterior[[name for name in posterior if not str(name).endswith("__")]]
        model = Deferred(partial(build_model, self.catalogue, self.design, chosen))
        nodes = max(draws.nodes, NODES) if has_quality(chosen) else 1
        seed = int(self.rng.integers(2**63))
        idata = partial(self._with_items, sampled.idata, posterior, model, nodes, seed)
        return self._result(draws, sampled.diagnostics, chosen, sample, posterior, model, idata)

    def fit_model(self, model: pm.Model) -> PriorFit:
        """Fit a user's model: as the standard one if that is what it is, and else by NUTS."""
        shapes = {"shares": (len(self.catalogue.scale),), "concentration": ()}
        shapes |= self.design.shapes if self.design else {}
        optional = {"spread": (), "offset": (len(self.catalogue),)}
        shapes |= {name: shape for name, shape in optional.items() if name in model.named_vars}
        require_variables(model, shapes, "prior_model")
        free_shares = {"shares": model["shares"]} if "location" not in model.named_vars else {}
        defaults = default_hyperpriors(self.catalogue, self.mixture, free_shares)
        defaults |= self.design.default_hyperpriors() if self.design else {}
        build = partial(build_model, self.catalogue, self.design)
        if (changed := supported_hyperpriors(model, defaults, build, self.method)) is not None:
            return self.fit(changed | (free_shares if self.catalogue.means_only else {}))

        idata, diagnostics = fit_by_nuts(model, self.rng)
        draws = draws_of(idata, self.catalogue.scale, self.catalogue, self.design)
        posterior = idata["posterior"].to_dataset()
        shared = [
            str(name)
            for name, values in posterior.items()
            if not {"item", "rated_item"} & set(values.dims) and values[0, 0].size <= MOST_GROUPS
        ]
        listed = parameter_names(model, list(self.design.coords) if self.design else [])
        priors = {name: model[name] for name in listed if name in shared}
        kept = Deferred(lambda: model)
        return self._result(
            draws, diagnostics, priors, self.whole, posterior[shared], kept, lambda: idata
        )

    def _plain(
        self, chosen: Hyperpriors, start: Mapping[str, Floats] | None
    ) -> tuple[Sampled, WeightedDraws, Sample]:
        scale, samples = self.catalogue.scale, []

        def collapse(nodes: int) -> Collapsed:
            # A grid that the user chose is fitted to the same sample as the default one.
            budgeted = min(nodes, NODES) if self.nodes else nodes
            sample = self.whole.affordable(budgeted, self.rng) if self.subsample else self.whole
            samples.append(sample)
            return Collapsed(
                plain_model(self.whole, sample, scale, nodes, chosen),
                sample.work(budgeted),
                lambda mode: self._needed(nodes, 2 * REACH * mode.get("spread", 0), mode, sample),
            )

        first = (self.nodes or NODES) if has_quality(chosen) else 1
        sampled, nodes = fit_collapsed(collapse, first, self.method, self.rng, start=start)
        weighting = self.catalogue.weighting
        draws = WeightedDraws(sampled.weighted, sampled.weights, scale, nodes, None, weighting)
        return sampled, draws, samples[-1]

    def _grouped(
        self, chosen: Hyperpriors, start: Mapping[str, Floats] | None
    ) -> tuple[Sampled, WeightedDraws, Sample]:
        design, pilot = self.design, self._pilot()
        assert design is not None
        items = design.sample(self.rng if self.subsample else None)
        sample = Sample.of_rows(design.catalogue.counts[items], self.catalogue.means_only)[0]

        def collapse(nodes: int) -> Collapsed:
            lattice = lattice_for(pilot, nodes)
            return Collapsed(
                *grouped_model(self.whole, design, items, pilot, lattice, chosen),
                lambda mode: self._needed(nodes, np.ptp(lattice), mode, sample),
            )

        first = self.nodes or LATTICE_NODES
        sampled, nodes = fit_collapsed(collapse, first, self.method, self.rng, start=start)
        found, weights = sampled.weighted, sampled.weights
        spread = blurred(found.get("spread", 0 * weights), lattice_for(pilot, nodes))
        draws = WeightedDraws(
            found | {"spread": spread},
            weights,
            pilot.scale,
            nodes,
            design.grouping(found, weights),
            self.catalogue.weighting,
        )
        return sampled, draws, sample

    def _mode(self, hyperpriors: Hyperpriors) -> dict[str, Floats]:
        """Return the hyperparameters at the mode of the model without groups."""
        nodes = NODES if has_quality(hyperpriors) else 1
        sample = self.whole.affordable(nodes, self.rng)
        return Fitter(
            plain_model(self.whole, sample, self.catalogue.scale, nodes, hyperpriors)
        ).mode

    def _pilot(self) -> Prior:
        """Return the prior without groups, at its mode."""
        mixture = len(self.catalogue.scale) > 2
        mode = self._mode(default_hyperpriors(self.catalogue, mixture))
        one = {name: value[None] for name, value in mode.items()}
        draws = WeightedDraws(one, np.ones(1), self.catalogue.scale, NODES if mixture else 1)
        return draws.prior_at(Prior, draws.coordinates)

    def _needed(self, nodes: int, width: Any, mode: Mapping[str, Floats], sample: Sample) -> int:
        """Return a grid fine enough that a well-rated item cannot fall between its nodes.

        No convergence diagnostic notices a coarse grid. A rating tells about a third of a unit of
        precision on the logit scale, and the trapezoid rule is exact to three digits while nodes
        are within 1.6 standard deviations of each other. `width` is the grid's, in logits.
        """
        large = np.quantile(
            totals(sample.rows), 0.95, weights=sample.weights, method="inverted_cdf"
        )
        needed = int(width / (1.6 * np.sqrt(3 * (1 / large + 1 / mode["concentration"])))) + 1
        if self.nodes or sample.means_only or needed <= nodes:
            return nodes
        return min(2 * int(0.6 * needed) + 1, MOST_NODES)  # with room, as the mode will move

    def _with_items(
        self,
        sampled: xr.DataTree,
        posterior: xr.Dataset,
        model: Deferred[pm.Model],
        nodes: int,
        seed: int,
    ) -> xr.DataTree:
        tree = sampled.copy()
        tree["posterior"] = posterior
        if self.catalogue.means_only:
            return with_integrated_out(tree, model.value)
        draws = flat_draws(tree, map(str, posterior))
        both = Deferred(partial(item_draws, self.catalogue, self.design, draws, nodes, seed))
        return with_integrated_out(
            tree,
            model.value,
            rated_dim(self.catalogue),
            {"quality": lambda: both.value[0]} if nodes > 1 else {},
            {model.value.observed_RVs[0].name: lambda: both.value[1]},
        )

    def _result(
        self,
        draws: WeightedDraws,
        diagnostics: Diagnostics,
        hyperpriors: Hyperpriors,
        sample: Sample,
        posterior: xr.Dataset,
        model: Deferred[pm.Model],
        idata: Callable[[], xr.DataTree],
    ) -> PriorFit:
        prior = draws.condensed(Prior, sample.rows)
        return PriorFit(
            prior=prior,
            diagnostics=diagnostics,
            hyperpriors={name: describe(value) for name, value in hyperpriors.items()},
            items=round(self.whole.weights.sum()),
            items_used=round(sample.weights.sum()),
            distinguishable=not self.whole.differ_by_chance(prior.shares),
            _shared=Deferred(partial(xr.DataTree.from_dict, {"posterior": posterior})),
            _idata=Deferred(idata),
            _model=model,
        )


def draw_priors(
    catalogue: Catalogue, hyperpriors: Hyperpriors, size: int, rng: np.random.Generator
) -> list[Prior]:
    """Draw priors from the hyperpriors of the model without groups."""
    scale = catalogue.scale
    mixture = "spread" in hyperpriors if hyperpriors else len(scale) > 2
    defaults = default_hyperpriors(catalogue, mixture)
    chosen = resolve(
        defaults, {name: hyperpriors[name] for name in defaults if name in hyperpriors}
    )
    names = ["shares", "concentration", *["spread"] * mixture]
    with new_model({"level": scale.levels}) as model:
        add_hyperparameters(Sample.of(catalogue), scale, chosen)
        values = draw([model[name] for name in names], size, rng)
    draws = WeightedDraws(
        dict(zip(names, values, strict=True)),
        np.full(size, 1 / size),
        scale,
        NODES if mixture else 1,
    )
    return [draws.prior_at(Prior, at[None]) for at in draws.coordinates]
