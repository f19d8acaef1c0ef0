"""The choice model.

The shipped models' own tests are on their cards, under `models/`.
"""

import importlib
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import rankprior as rp
from benchmarks import data
from benchmarks.harness import COMMAND, in_fresh_process, run_command, timed, worst_diagnostics

TRUTH = {
    "prior_mean": 0.45,
    "prior_strength": 1.5,
    "belief_weight": 4.0,
    "share_cue": 0.7,
    "popularity": 0.6,
    "popularity_when_bad": -0.3,
    "votes_cue": 0.6,
    "people_sd": 0.45,
    "lapse": 0.04,
    "lapse_when_bad": 0.1,
    "side_bias": 0.08,
    "display_share": [0.8, 1.3],
    "display_popularity": [0.1, -0.25],
}
CROWDS = 20


def histogram_pairs(size, seed):
    rng = np.random.default_rng(seed)
    counts = rng.multinomial(rng.integers(5, 300, (size, 2)), rng.dirichlet([0.7] * 5, (size, 2)))
    return pd.DataFrame(counts.reshape(size, -1), columns=[f"n{k}_{side}" for side in "ab" for k in range(1, 6)])


def paper_sized(people=4000, seed=0):
    from models.talton2019.fit import experiment

    return rp.simulate.crowd(experiment(seed), people=people, pairs_each=12, parameters=TRUTH, seed=seed)


def recovery():
    """The share of 90% intervals that hold the truth, over 20 simulated crowds: 2,000 people who make
    12 choices each among votes, and 600 who make 20 among histograms.
    """
    steps = [0.45, 0.1, 0.15, 0.3]
    held = {"15 parameters": [], "4 utility steps": []}
    for seed in range(CROWDS):
        histograms = rp.simulate.crowd(
            histogram_pairs(300, seed), "talton2019", 600, pairs_each=20, parameters=TRUTH | {"utility_steps": steps}, seed=seed
        )
        cases = [(paper_sized(2000, seed), TRUTH), (histograms, {"utility_steps": steps})]
        for found, (choices, truth) in zip(held.values(), cases, strict=True):
            draws = rp.fit_choice(choices).draws
            for name, value in truth.items():
                lower, upper = np.quantile(draws[name], [0.05, 0.95], axis=(0, 1))
                found.extend(np.ravel((lower < value) & (value < upper)))
    return [{name: f"{np.mean(found):.1%}" for name, found in held.items()}]


def held_out_people():
    """Gershman's bandit data: fitted on 150 random people, and scored on the other 56 by log loss per
    choice. The standard error is of the paired difference from the full model.
    """
    choices = pd.read_csv(data.path("gershman2016_bandit.csv"))
    people = np.random.default_rng(0).permutation(choices.person.unique())
    train, test = (choices[choices.person.isin(some)] for some in np.split(people, [150]))
    scores = {rule or "full model": rp.fit_choice(train, rule=rule).log_predictive(test) for rule in (None, "laplace")}
    return [
        {
            "Model": name,
            "Log loss": float(-each.sum() / len(test)),
            "Standard error": float((each - scores["full model"]).std() * np.sqrt(len(each)) / len(test)),
        }
        for name, each in scores.items()
    ]


def ours():
    for module in ("rankprior.choice.model", "rankprior.inference.fitting"):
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
            taste += pm.Gamma("people_sd", 1.5, 2.5) * pm.Normal("z", shape=4000)[choices.person.to_numpy() - 1]
            cue, lapse = pm.Beta("votes_cue", 2, 2), pm.Beta("lapse", 1.5, 20)
            lapse = 1 - (1 - lapse) * (1 - pm.Beta("lapse_when_bad", 1.5, 10) * bad)
            crowding = cue * np.tanh(gap / 0.05) + (1 - cue) * gap
            a = pm.math.invprobit(quality + taste * crowding + pm.Normal("side_bias", 0, 0.5))
            pm.Bernoulli("chosen", lapse / 2 + (1 - lapse) * a, observed=choices.chosen == "a")
        compiled = nutpie.compile_pymc_model(model, var_names=list(TRUTH))
        return nutpie.sample(compiled, draws=draws, chains=2, seed=0, progress_bar=False, save_warmup=False)

    seconds, idata = timed(fit)
    idata["posterior"] = idata["posterior"].to_dataset()[list(TRUTH)]
    return seconds, worst_diagnostics(idata)[0]


def speed():
    """48,000 simulated choices by 4,000 people, in a fresh process with imports left out. The
    baseline is the same model in plain PyMC with a taste per person, and nutpie's default tuning and
    2 chains of 1,000 draws. The ratio is of the least ESS per second.
    """
    (seconds, ess), (slow, slow_ess) = in_fresh_process(ours, cold=True), in_fresh_process(by_hand, 1000)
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
            seconds, peak = run_command(COMMAND, *command.split(), Path(folder) / "in.csv", "-o", Path(folder) / "out.csv")
            rows.append({"Command": f"`{command}`", "Seconds": round(seconds, 1), "Peak GB": round(peak, 2)})
    return rows


TABLES = [recovery, held_out_people, speed, millions]
