"""Draws of the effects, for ArviZ. They are made when first read."""

from functools import cached_property

import numpy as np

from rankprior.arrays import Floats, in_blocks
from rankprior.catalogue.propagation.sweeps import Effects, Values
from rankprior.inference.linear import Solution, covariance_given

DRAWS = 1000


class EffectDraws:
    """Draws of the effects, each given one draw of the hyperparameters and the same sites."""

    def __init__(
        self,
        effects: Effects,
        solution: Solution,
        values: Values,
        slopes: Values,
        draws: Values,
        seed: int,
    ) -> None:
        self._effects, self._solution, self._seed = effects, solution, seed
        self._values, self._slopes, self._draws = values, slopes, draws
        self.large_names = [term.variables[0].name for term in effects.large]

    def _prior(self, draw: int, large: bool = True) -> tuple[Floats, Floats]:
        values = {name: each[draw] for name, each in self._draws.items()}
        return self._effects.prior(values, self._slopes, large)

    @cached_property
    def _small(self) -> Floats:
        solution, rng = self._solution, np.random.default_rng(self._seed)
        information, few = solution.information, len(solution.information)
        centres, sds = self._effects.prior(self._values, self._slopes, large=False)
        moved = solution.means[:few] - centres
        pull = information @ moved + moved / sds**2
        found = np.empty((DRAWS, few))
        for draw in range(DRAWS):
            covariance = covariance_given(information, self._prior(draw, large=False)[1])
            noise = np.linalg.cholesky(covariance) @ rng.standard_normal(few)
            found[draw] = centres + covariance @ pull + noise
        return found

    @property
    def small(self) -> dict[str, Floats]:
        found = self._effects.by_name(self._small)
        return {
            name: found[name] if dim else found[name][:, 0]
            for term in self._effects.small
            for name, dim, _, _ in term.variables
        }

    @cached_property
    def _all(self) -> dict[str, Floats]:
        small, found = self._small, np.empty((DRAWS, len(self._solution.means)))

        def fill(at: slice) -> None:
            rng, sds = np.random.default_rng([self._seed, at.start]), self._prior(at.start)[1]
            large = self._effects.model.draw_large(self._solution, small[at.start], sds, rng)
            found[at] = np.append(small[at.start], large)

        in_blocks(fill, DRAWS, 1)
        return self._effects.by_name(found)

    def large(self, name: str) -> Floats:
        return self._all[name]
