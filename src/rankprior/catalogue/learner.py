"""Choose a back end, quadrature and sample for a catalogue's model, and fit it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pymc as pm
import xarray as xr

from rankprior.arrays import Floats
from rankprior.catalogue.collapsed import item_draws, plain_model
from rankprior.catalogue.condensing import WeightedDraws, draws_of
from rankprior.catalogue.groups.design import GroupedDesign
from rankprior.catalogue.model import (
    add_hyperparameters,
    build_model,
    default_hyperpriors,
    has_quality,
    rated_dim,
)
from rankprior.catalogue.prior import Prior
from rankprior.catalogue.propagation.draws import DRAWS
from rankprior.catalogue.propagation.fit import fit_grouped, normal_slopes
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
    fit_by_nuts,
    fit_collapsed,
)
from rankprior.inference.graphs import draw
from rankprior.inference.hyperpriors import Hyperpriors, describe, is_fixed, resolve
from rankprior.inference.idata import Deferred, as_tree, flat_draws
from rankprior.inference.lazy import Makers, with_integrated_out
from rankprior.inference.quadrature import REACH
from rankprior.inference.specification import (
    new_model,
    parameter_names,
    require_nuts,
    require_variables,
    supported_hyperpriors,
)

MOST_NODES = 641
# The hyperparameters that describe only the shape of an item's ratings.
SHAPE = {"sharpness", "concentration"}
# A saved fit keeps the draws of no variable with more entries.
MOST_SAVED = 1000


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
        chosen = resolve(
            defaults | (self.design.default_hyperpriors() if self.design else {}), given
        )
        if not (self.design and self.catalogue.means_only):
            return chosen
        # The grouped model of means is blind to shape, and takes it from the model without groups.
        if "shares" in given and not is_fixed(chosen["shares"]):
            raise InputError("Means with groups cannot have free 'shares'. Fix them, or drop that.")
        free = {name for name in SHAPE & set(chosen) if not is_fixed(chosen[name])}
        mode = self._mode(chosen) if free else {}
        return chosen | {name: float(mode[name]) for name in free}

    def fit(self, given: Hyperpriors) -> PriorFit:
        """Fit the standard model, by its fast back end unless that cannot serve."""
        chosen = self.hyperpriors(given)
        if self.design is None:
            return self._plain(chosen, given)
        if self.method != "nuts":
            if (slopes := normal_slopes(self.design, chosen)) is not None:
                return self._grouped(self.design, chosen, slopes)
            require_nuts(self.method)
        return self._by_nuts(build_model(self.catalogue, self.design, chosen), chosen)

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
        listed = parameter_names(model, list(self.design.coords) if self.design else [])
        return self._by_nuts(model, {name: model[name] for name in listed})

    def _by_nuts(self, model: pm.Model, hyperpriors: Hyperpriors) -> PriorFit:
        idata, diagnostics = fit_by_nuts(model, self.rng)
        draws = draws_of(idata, self.catalogue.scale, self.catalogue, self.design)
        posterior = idata["posterior"].to_dataset()
        shared = [
            str(name)
            for name, values in posterior.items()
            if not {"item", "rated_item"} & set(values.dims) and values[0, 0].size <= MOST_SAVED
        ]
        listed = {name: each for name, each in hyperpriors.items() if name in shared}
        tree = partial(xr.DataTree.from_dict, {"posterior": posterior[shared]})
        return self._result(
            draws,
            diagnostics,
            listed,
            self.whole,
            Deferred(tree),
            Deferred(lambda: model),
            lambda: idata,
        )

    def _plain(self, chosen: Hyperpriors, given: Hyperpriors) -> PriorFit:
        scale, samples, start = self.catalogue.scale, [], None
        if self.catalogue.means_only:
            # Means say so little about shapes that the posterior is a long, thin ridge. So the
            # hyperparameters that only describe shape are held at their mode.
            held, start = SHAPE if has_quality(chosen) else {"sharpness"}, self._mode(chosen)
            chosen = {
                **chosen,
                **{name: float(start[name]) for name in held & set(chosen) - set(given)},
            }

        def collapse(nodes: int) -> Collapsed:
            # A grid that the user chose is fitted to the same sample as the default one.
            budgeted = min(nodes, NODES) if self.nodes else nodes
            sample = self.whole.affordable(budgeted, self.rng) if self.subsample else self.whole
            samples.append(sample)
            return Collapsed(
                plain_model(self.whole, sample, scale, nodes, chosen),
                sample.work(budgeted),
                lambda mode: self._needed(nodes, mode, sample),
            )

        first = (self.nodes or NODES) if has_quality(chosen) else 1
        sampled, nodes = fit_collapsed(collapse, first, self.method, self.rng, start=start)
        weighting = self.catalogue.weighting
        draws = WeightedDraws(sampled.weighted, sampled.weights, scale, nodes, None, weighting)
        posterior = sampled.idata["posterior"].to_dataset()
        posterior = posterior[[name for name in posterior if not str(name).endswith("__")]]
        shared = Deferred(partial(xr.DataTree.from_dict, {"posterior": posterior}))
        idata = self._completing(chosen, nodes, shared, sampled.idata, {})
        return self._result(draws, sampled.diagnostics, chosen, samples[-1], shared, *idata)

    def _grouped(
        self, design: GroupedDesign, chosen: Hyperpriors, slopes: Mapping[str, Floats]
    ) -> PriorFit:
        part = design.sample(self.rng) if self.subsample else design
        fit = fit_grouped(design, part, self.whole, chosen, slopes, self.nodes, self.rng)
        scale, size = self.catalogue.scale, len(fit.draws["shares"])
        draws = WeightedDraws(
            fit.draws, np.full(size, 1 / size), scale, NODES, fit.grouping, self.catalogue.weighting
        )

        def tree() -> xr.DataTree:
            chain = {
                name: each[None, :DRAWS] for name, each in (fit.draws | fit.small.value).items()
            }
            dims = {name: [dim] for name, dim, _, _ in design.variables if dim}
            return as_tree(
                chain, {"shares": ["level"]} | dims, {"level": scale.levels} | design.coords
            )

        shared = Deferred(tree)
        idata = self._completing(chosen, NODES, shared, xr.DataTree(), fit.large)
        return self._result(
            draws, fit.diagnostics, chosen, Sample.of(part.catalogue), shared, *idata
        )

    def _mode(self, hyperpriors: Hyperpriors) -> dict[str, Floats]:
        """Return the hyperparameters at the mode of the model without groups."""
        nodes = NODES if has_quality(hyperpriors) else 1
        sample = self.whole.affordable(nodes, self.rng)
        return Fitter(
            plain_model(self.whole, sample, self.catalogue.scale, nodes, hyperpriors)
        ).mode

    def _needed(self, nodes: int, mode: Mapping[str, Floats], sample: Sample) -> int:
        """Return a grid fine enough that a well-rated item cannot fall between its nodes.

        No convergence diagnostic notices a coarse grid. A rating tells about a third of a unit of
        precision on the logit scale, and the trapezoid rule is exact to three digits while nodes
        are within 1.6 standard deviations of each other.
        """
        large = np.quantile(
            totals(sample.rows), 0.95, weights=sample.weights, method="inverted_cdf"
        )
        width = 2 * REACH * mode.get("spread", 0)
        needed = int(width / (1.6 * np.sqrt(3 * (1 / large + 1 / mode["concentration"])))) + 1
        if self.nodes or sample.means_only or needed <= nodes:
            return nodes
        return min(2 * int(0.6 * needed) + 1, MOST_NODES)  # with room, as the mode will move

    def _completing(
        self,
        chosen: Hyperpriors,
        nodes: int,
        shared: Deferred[xr.DataTree],
        sampled: xr.DataTree,
        effects: Makers,
    ) -> tuple[Deferred[pm.Model], Callable[[], xr.DataTree]]:
        """Return the full model, and a maker of draws with all that a back end integrated out."""
        catalogue, design, seed = self.catalogue, self.design, int(self.rng.integers(2**63))
        model = Deferred(partial(build_model, catalogue, design, chosen))
        nodes = max(nodes, NODES) if has_quality(chosen, design) else 1

        def by_item() -> tuple[Floats, Floats]:
            draws = flat_draws(shared.value, map(str, shared.value["posterior"].data_vars))
            draws |= {name: make() for name, make in effects.items()}
            return item_draws(catalogue, design, draws, nodes, seed)

        def idata() -> xr.DataTree:
            tree, both = sampled.copy(), Deferred(by_item)
            tree["posterior"] = shared.value["posterior"].to_dataset()
            if catalogue.means_only and not design:
                return with_integrated_out(tree, model.value)
            return with_integrated_out(
                tree,
                model.value,
                rated_dim(catalogue),
                {**effects, **({"quality": lambda: both.value[0]} if nodes > 1 else {})},
                {model.value.observed_RVs[0].name: lambda: both.value[1]},
            )

        return model, idata

    def _result(
        self,
        draws: WeightedDraws,
        diagnostics: Diagnostics,
        hyperpriors: Hyperpriors,
        sample: Sample,
        shared: Deferred[xr.DataTree],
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
            _shared=shared,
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
