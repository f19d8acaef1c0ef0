"""What a fit must show before it is trusted."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from rankprior.arrays import ratio
from rankprior.errors import RankpriorError

if TYPE_CHECKING:
    import xarray as xr

METHODS = ("auto", "importance", "nuts")
CHAINS = 4
MIN_ESS = 400
MAX_R_HAT = 1.01
MAX_DIVERGENT_SHARE = 0.002


def pareto_k_limit(draws: int) -> float:
    """Return the limit of ArviZ, which is stricter under 2,200 draws (Vehtari et al. 2024)."""
    return float(min(1 - 1 / np.log10(max(draws, 10)), 0.7))


@dataclass(frozen=True)
class Diagnostics:
    """How a fit was computed and whether it converged.

    Attributes
    ----------
    method
        What produced the draws. Those of `"propagation"` are independent, but come from an
        approximation.
    draws
        How many draws it made.
    ess
        The smallest effective sample size.
    pareto_k
        For importance sampling, the weight of the tail of the importance ratios.
    r_hat
        For Markov chains, the largest R-hat.
    divergences
        For NUTS, the number of divergent draws.
    """

    method: Literal["importance", "nuts", "gibbs", "propagation"]
    draws: int
    ess: float
    pareto_k: float | None = None
    r_hat: float | None = None
    divergences: int | None = None

    @property
    def converged(self) -> bool:
        # Written so that NaN fails.
        return (
            self.ess >= MIN_ESS
            and (self.pareto_k is None or self.pareto_k < pareto_k_limit(self.draws))
            and (self.r_hat is None or self.r_hat < MAX_R_HAT)
            and (self.divergences or 0) <= MAX_DIVERGENT_SHARE * self.draws
        )

    def __str__(self) -> str:
        method = {"importance": "importance sampling", "nuts": "NUTS", "gibbs": "Gibbs sampling"}
        verdict = "Converged" if self.converged else "Did not converge"
        if self.method == "propagation":
            return f"{verdict} by expectation propagation."
        figures = [f"ESS {self.ess:,.0f}"]
        if self.pareto_k is not None:
            figures.append(f"Pareto k {self.pareto_k:.2f}")
        if self.r_hat is not None:
            figures.append(f"R-hat {self.r_hat:.3f}")
        if self.divergences is not None:
            figures.append(f"{self.divergences} divergences")
        return f"{verdict} by {method[self.method]}: {', '.join(figures)}."


class ConvergenceError(RankpriorError, RuntimeError):
    """A fit did not converge. `diagnostics` and `idata` are there to find out why."""

    def __init__(self, diagnostics: Diagnostics, idata: object, advice: str) -> None:
        needed = f"and R-hat under {MAX_R_HAT}"
        if diagnostics.method == "importance":
            needed = f"and Pareto k under {pareto_k_limit(diagnostics.draws):.2f}"
        elif diagnostics.method == "nuts":
            needed = f"at most {MAX_DIVERGENT_SHARE:.1%} divergences, {needed}"
        needed = f"It needs ESS of {MIN_ESS} or more, {needed}."
        if diagnostics.method == "propagation":
            needed = "It found no mode of the hyperparameters."
        elif diagnostics.method != "importance" and (slowest := _slowest(idata)):
            needed += f" The slowest parameter is {slowest!r}."
        super().__init__(f"{diagnostics} {needed} {advice}")
        self.diagnostics, self.idata, self._advice = diagnostics, idata, advice

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.diagnostics, self.idata, self._advice)


def _slowest(idata: Any) -> str | None:
    """Name the quantity whose variance lies most between stretches of the chains."""
    shares = {}
    for name, variable in idata["posterior"].data_vars.items():
        draws = variable.to_numpy()
        stretches = np.array_split(draws, min(10, draws.shape[1]), axis=1)
        means = np.concatenate([each.mean(axis=1, dtype=float) for each in stretches])
        within = np.mean([each.var(axis=1).mean(axis=0) for each in stretches], axis=0)
        # The last term keeps a quantity that is fixed but for rounding from counting.
        share = ratio(means.var(axis=0), within + 1e-10 * means.mean(axis=0) ** 2, 0.0)
        if share.size:
            at = np.unravel_index(np.argmax(share), share.shape)
            labels = [
                str(variable[dim].data[i]) for dim, i in zip(variable.dims[2:], at, strict=True)
            ]
            shares[f"{name}[{', '.join(labels)}]" if labels else name] = share[at]
    return max(shares, key=shares.__getitem__, default=None)


def judge_chains(draws: "xr.Dataset") -> tuple[float, float]:
    """Return the least bulk ESS and the greatest R-hat. Chains that never move give NaN."""
    import arviz_stats

    with np.errstate(all="ignore"):
        ess, r_hat = (
            np.concatenate([values.to_numpy().ravel() for values in result.data_vars.values()])
            for result in (arviz_stats.ess(draws), arviz_stats.rhat(draws))
        )
    return float(ess.min()), float(r_hat.max())
