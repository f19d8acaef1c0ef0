"""Speed of the choice model."""

import importlib
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import rankprior as rp
from benchmarks import data
from benchmarks.choice_model import TRUTH, paper_sized
from benchmarks.harness import COMMAND, in_fresh_process, run_command, timed, worst_diagnostics


def ours():
    for module in ("rankprior.choice.fit", "rankprior.choice.model"):
        importlib.import_module(module)
    choices = paper_sized()
    seconds, fit = timed(lambda: rp.fit_choice(choices))
    return seconds, fit.diagnostics.ess


def by_hand(draws):
    import nutpie
    import pymc as pm

    choices = paper_sized()
    up, down = (choices[[f"{kind}_a", f"{kind}_b"]].to_numpy(float).T for kind in ("up", "down"))
    n, share = up + down, up / (up + down)
    gap, bad = np.log((1 + n[0]) / (1 + n[1])), 1 / (1 + np.exp((share.max(axis=0) - 0.5) / 0.1))
    shown = np.array([choices.display == name for name in ("proportion", "counts")], float)

    def fit():
        with pm.Model() as model:
            mean, strength = pm.Beta("prior_mean", 2, 2), pm.LogNormal("prior_strength", -0.7, 1)
            belief = (up + mean * strength) / (n + strength)
            quality = pm.LogNormal("belief_weight", 1.8, 1.2) * (belief[0] - belief[1])
            quality += pm.Normal("share_cue") * np.tanh((share[0] - share[1]) / 0.01)
            quality *= 1 + (pm.LogNormal("display_share", 0, 0.5, shape=2) - 1) @ shown
            taste = pm.Normal("popularity") + pm.Normal("popularity_when_bad", 0, 0.7) * bad
            taste += pm.Normal("display_popularity", 0, 0.5, shape=2) @ shown
            taste += (
                pm.Gamma("people_sd", 1.5, 2.5)
                * pm.Normal("z", shape=4000)[choices.person.to_numpy() - 1]
            )
            cue, lapse = pm.Beta("votes_cue", 2, 2), pm.Beta("lapse", 1.5, 20)
            lapse = 1 - (1 - lapse) * (1 - pm.Beta("lapse_when_bad", 1.5, 10) * bad)
            crowding = cue * np.tanh(gap / 0.05) + (1 - cue) * gap
            a = pm.math.invprobit(quality + taste * crowding + pm.Normal("side_bias", 0, 0.5))
            pm.Bernoulli("chosen", lapse / 2 + (1 - lapse) * a, observed=choices.chosen == "a")
        compiled = nutpie.compile_pymc_model(model, var_names=list(TRUTH))
        return nutpie.sample(
            compiled, draws=draws, chains=2, seed=0, progress_bar=False, save_warmup=False
        )

    seconds, idata = timed(fit)
    idata["posterior"] = idata["posterior"].to_dataset()[list(TRUTH)]
    return seconds, worst_diagnostics(idata)[0]


def speed():
    """48,000 simulated choices by 4,000 people, in a fresh process with imports left out. The
    baseline is the same model in plain PyMC with a taste per person, and nutpie's default tuning
    and 2 chains of 500 draws. The ratio is of the least ESS per second.
    """
    (seconds, ess), (slow, slow_ess) = (
        in_fresh_process(ours, cold=True),
        in_fresh_process(by_hand, 500),
    )
    return [
        {
            "rankprior, s": round(seconds, 1),
            "ESS": round(ess),
            "PyMC, s": round(slow, 1),
            "PyMC's ESS": round(slow_ess),
            "Ratio": f"{ess / seconds / (slow_ess / slow):.0f}x",
        }
    ]


def millions():
    """Whole commands, from CSV to CSV, on a million made-up pairs or items."""
    items = data.long_tailed(2_000_000, 2)
    tables = {
        "choose": pd.DataFrame(items.reshape(-1, 4), columns=["down_a", "up_a", "down_b", "up_b"]),
        "crowd": data.as_table(items[:1_000_000]),
        "crowd --inversions": data.as_table(items[:1_000_000]),
    }
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for command, table in tables.items():
            table.to_csv(Path(folder) / "in.csv", index=False)
            seconds, peak = run_command(
                COMMAND, *command.split(), Path(folder) / "in.csv", "-o", Path(folder) / "out.csv"
            )
            rows.append(
                {"Command": f"`{command}`", "Seconds": round(seconds, 1), "Peak GB": round(peak, 2)}
            )
    return rows


TABLES = [speed, millions]
