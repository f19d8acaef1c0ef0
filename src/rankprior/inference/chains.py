"""Run Markov chains on threads until they converge, in bounded memory."""

import logging
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from rankprior.arrays import Floats, threads
from rankprior.inference.diagnostics import MAX_R_HAT, Diagnostics, judge_chains
from rankprior.progress import REPORT_SECONDS

log = logging.getLogger(__name__)

type Draws = NDArray[np.float32]
type Chain = Callable[[int, Draws], None]
"""Fills each row of its second argument after as many sweeps as its first says."""

WARM_UP = 150
BATCHES, BATCH = 20, 50
MOST_BYTES = 1_000_000_000
# Where all draws are kept, ArviZ's R-hat on them should pass too, and it is a little stricter.
AIMED_R_HAT = 1.008


def run_chains(
    chains: Sequence[Chain], size: int, closely: Sequence[int], most_sweeps: int
) -> tuple[Draws, Diagnostics]:
    """Return draws by chain, draw and quantity, doubling the run until every quantity converges.

    Every quantity is judged from batch means, which need no stored draws, and those at `closely`
    by ArviZ as well. Where 1,000 draws per chain would not fit in memory, fewer are kept.
    """
    fits = (n for n in (50, 25, 10) if 4 * len(chains) * BATCHES * n * size <= MOST_BYTES)
    kept = next(fits, 4)
    run, aim = _Run(chains, size, kept, closely), AIMED_R_HAT if kept == BATCH else MAX_R_HAT
    with ThreadPoolExecutor(min(len(chains), threads())) as pool:
        for _ in range(WARM_UP // BATCH):
            list(pool.map(lambda chain: chain(BATCH, np.empty((1, size), np.float32)), chains))
        thin, first = 1, 0
        while True:
            for batch in range(first, BATCHES):
                list(pool.map(partial(run.extend, batch, thin), range(len(chains))))
                run.report(f"sweep {(batch + 1) * BATCH * thin:,} of {BATCHES * BATCH * thin:,}")
            diagnostics = run.judge(thin)
            r_hat = diagnostics.r_hat or np.inf
            if (diagnostics.converged and r_hat < aim) or 2 * thin * BATCHES * BATCH > most_sweeps:
                return run.draws.reshape(len(chains), -1, size), diagnostics
            # Chains that are far apart have not warmed up, so what they drew is dropped.
            thin, first = 2 * thin, (BATCHES // 2 if r_hat < 1.1 else 0)
            run.halve()


class _Run:
    """Draws, and sums for judging them, by chain and batch."""

    def __init__(
        self, chains: Sequence[Chain], size: int, kept: int, closely: Sequence[int]
    ) -> None:
        self.chains, self.closely = chains, list(closely)
        self.draws = np.empty((len(chains), BATCHES, kept, size), np.float32)
        self.watched = np.empty((len(chains), BATCHES, BATCH, len(closely)), np.float32)
        self.means = np.empty((len(chains), BATCHES, size), np.float32)
        self.variances = np.empty_like(self.means)
        self.reported = time.monotonic()

    def extend(self, batch: int, thin: int, chain: int) -> None:
        fresh = np.empty((BATCH, self.draws.shape[-1]), np.float32)
        self.chains[chain](thin, fresh)
        kept = self.draws.shape[2]
        self.draws[chain, batch] = fresh[:: BATCH // kept][:kept]
        self.watched[chain, batch] = fresh[:, self.closely]
        self.means[chain, batch] = fresh.mean(axis=0, dtype=np.float64)
        fresh -= self.means[chain, batch]
        self.variances[chain, batch] = np.einsum("dq,dq->q", fresh, fresh) / BATCH

    def halve(self) -> None:
        """Merge neighbouring batches, to free the second half for more."""
        for batch in range(BATCHES // 2):
            pair = slice(2 * batch, 2 * batch + 2)
            for draws in (self.draws, self.watched):
                both = np.concatenate([draws[:, 2 * batch], draws[:, 2 * batch + 1]], axis=1)
                draws[:, batch] = both[:, ::2]
            between = self.means[:, pair].var(axis=1)
            self.variances[:, batch] = self.variances[:, pair].mean(axis=1) + between
            self.means[:, batch] = self.means[:, pair].mean(axis=1)

    def judge(self, thin: int) -> Diagnostics:
        ess, r_hat = _judge_batches(self.means, self.variances)
        if self.closely:
            watched: Any = self.watched.reshape(len(self.chains), -1, len(self.closely))
            close = judge_chains(xr.Dataset({"watched": (("chain", "draw", "quantity"), watched)}))
            ess, r_hat = np.minimum(ess, close[0]), np.maximum(r_hat, close[1])
        sweeps = len(self.chains) * BATCHES * BATCH * thin
        return Diagnostics("gibbs", sweeps, float(ess), r_hat=float(r_hat))

    def report(self, progress: str) -> None:
        if time.monotonic() - self.reported > REPORT_SECONDS:
            log.info("Sampling: %s.", progress)
            self.reported = time.monotonic()


def _judge_batches(means: Draws, variances: Draws) -> tuple[Floats, Floats]:
    """Return the least batch-means ESS and the greatest split R-hat of the quantities that vary."""
    batches, size = means.shape[0] * BATCHES, means.shape[-1]
    between = means.reshape(batches, size).var(axis=0, ddof=1, dtype=np.float64)
    total = variances.mean(axis=(0, 1), dtype=np.float64) + between
    halves = means.reshape(-1, BATCHES // 2, size).mean(axis=1, dtype=np.float64)
    varies = ~(total <= 1e-12 * halves.mean(axis=0) ** 2 + 1e-30)
    apart = halves.var(axis=0, ddof=1)[varies]
    total, between = total[varies], between[varies]
    with np.errstate(all="ignore"):
        within = total - apart * (1 - 1 / len(halves))
        r_hat = np.sqrt(1 - 2 / (BATCHES * BATCH) + apart / within)
        return (batches * total / between).min(), r_hat.max()
