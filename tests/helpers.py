import io
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import rankprior as rp
from benchmarks.data import tilted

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


def python(code, *arguments, **options):
    """Run code in a new process."""
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, **options)
