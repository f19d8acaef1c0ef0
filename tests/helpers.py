import io
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

import rankprior as rp
from benchmarks.data import tilted
from benchmarks.group_accuracy import distances

ROOT = Path(__file__).parent.parent
THERMOSES = ROOT / "examples" / "thermoses.csv"
SAMPLES = ROOT / "tests" / "samples"
VOTE_PRIOR = rp.Prior.from_counts({"up": 3, "down": 2})
STAR_PRIOR = rp.Prior.from_counts({1: 1, 2: 1, 3: 1, 4: 2, 5: 3})


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def table(self):
        assert self.status == 0, self.err
        return pd.read_csv(io.StringIO(self.out), dtype={"item": str})


def frame(counts, first_level=1):
    """Return a table of counts whose items are numbered from 0."""
    counts = np.asarray(counts)
    names = [f"n{level + first_level}" for level in range(counts.shape[1])]
    table = pd.DataFrame(counts, columns=["down", "up"] if len(names) == 2 else names)
    return table.assign(item=range(len(table)))


def simulate_mixture(items, shares, concentration, spread, n, seed=0):
    """Return counts and true mean positions, from a continuous quality."""
    rng = np.random.default_rng(seed)
    centres = tilted(shares, spread * rng.normal(size=items))
    truth = np.array([rng.dirichlet(concentration * centre) for centre in centres])
    return rng.multinomial(rng.integers(1, n, items), truth), truth @ np.arange(len(shares))


def by_item(table):
    return table.set_index("item").sort_index()


def counts_of(source, **options):
    catalogue = rp.read_ratings(source, **options)
    return dict(zip(catalogue.items, catalogue.counts.tolist(), strict=True))


def assert_same_posterior(one, other, names):
    """Hold each variable's mean and spread in two sets of draws to their Monte Carlo errors."""
    import arviz as az

    for name in names:
        both = [idata["posterior"][name] for idata in (one, other)]
        for statistic, method in ((np.mean, "mean"), (np.std, "sd")):
            ours, theirs = (statistic(draws.to_numpy(), axis=(0, 1)) for draws in both)
            error = np.hypot(*(az.mcse(draws, method=method).to_numpy() for draws in both))
            assert np.all(np.abs(ours - theirs) < 4.5 * error), (name, method)


def assert_near_posterior(approximate, exact, names):
    """Hold an approximation to the manual's word: means to 0.3 sd, and sds to a quarter."""
    for name in names:
        found = distances(approximate, exact, name)
        assert found["means"] < 0.3, name
        assert 0.75 < found["least"] <= found["most"] < 1.25, name


def assert_calibrated(truths, draws):
    """Hold true values, by simulation and quantity, to uniform ranks among their draws.

    `draws` are by simulation, draw and quantity. The check must also have the power to fail each
    quantity's draws when they are half as wide.
    """
    truths = np.asarray(truths)
    limit = 0.002 / truths.shape[1]

    def p_values(width):
        scores = []
        for truth, sample in zip(truths, draws, strict=True):
            centre = np.median(sample, axis=0)
            below = (centre + width * (sample - centre) < truth).sum(axis=0)
            scores.append(stats.norm.ppf((below + 0.5) / (len(sample) + 1)))
        # Uniform ranks make standard normal scores, whose mean shows bias and whose size, width.
        shifted = stats.norm.sf(np.abs(np.sum(scores, axis=0)) / np.sqrt(len(scores)))
        too_narrow = stats.chi2.sf(np.square(scores).sum(axis=0), len(scores))
        return 2 * np.minimum.reduce([shifted, too_narrow, 1 - too_narrow])

    assert p_values(1).min() > limit, p_values(1)
    assert p_values(0.5).max() < limit, p_values(0.5)


def python(code, *arguments, **options):
    """Run code in a new process."""
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, **options)
