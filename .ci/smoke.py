"""Use each dependency once. It needs only what the package itself installs."""

import tempfile
from pathlib import Path

import arviz as az
import numpy as np

import rankprior as rp
from rankprior.cli import main

THERMOSES = "examples/thermoses.csv"

fast, slow = (rp.fit_prior(THERMOSES, method) for method in ("importance", "nuts"))
assert abs(fast.prior.mean - slow.prior.mean) < 0.01
assert np.isfinite(az.loo(fast.idata).elpd)
choices = rp.fit_choice(rp.simulate.crowd(rp.study.design(), people=20), rule="wilson")
raters = rp.fit_raters(rp.simulate.panel(10, 10).ratings)
assert "n5" in rp.export_sql(fast, "postgres").sql

with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    for saved in (slow, choices, raters, rp.posterior(THERMOSES, fast)):
        saved.save(folder / "saved")
        assert str(rp.load(folder / "saved")) == str(saved)
    assert main(["rank", THERMOSES, "-o", str(folder / "ranking.xlsx")]) == 0
    assert rp.compare_order(rp.rank(THERMOSES), folder / "ranking.xlsx")["top_overlap"] == 1
    rp.report(THERMOSES, folder / "report.html", prior=fast)
print("The lowest allowed versions work.")
