"""Groups, decay, exploration and calibration."""

import numpy as np
import pandas as pd
from scipy import stats

import rankprior as rp
from benchmarks import data

SIMULATIONS = 100
HYPERPRIORS = {"concentration": "LogNormal(mu=3, sigma=0.7)", "spread": "Gamma(alpha=6, beta=10)"}


def groups_and_decay():
    """MovieTweetings, with the latest 30% of ratings held out. Each standard error is of the paired
    difference from the plain fitted prior.
    """
    items = pd.read_csv(data.path("movietweetings_items.csv"))
    items["year"] = items.title.str.extract(r"\((\d{4})\)$")[0].astype(float)
    methods = {
        "by genre": {"group": "genres"},
        "by genre and year": {"group": "genres", "covariates": "year"},
        "by number of ratings": {"by_count": True},
        "half-life 30 days": {"half_life": "30d"},
        "half-life 180 days": {"half_life": "180d"},
    }
    table = rp.evaluate(data.path("MovieTweetings"), methods, items=items).set_index("method")
    shown = table.loc[
        ["fitted", *methods, "bayesian_average", "raw_mean"],
        ["mse", "mse_se", "mse_n_0", "spearman", "spearman_se"],
    ]
    names = [
        "Squared error",
        "Standard error",
        "On unrated items",
        "Spearman",
        "Its standard error",
    ]
    return (
        shown.set_axis(names, axis=1)
        .round(4)
        .rename_axis("Method")
        .reset_index()
        .to_dict("records")
    )


def marketplace():
    """`rp.simulate.marketplace` with its defaults: 100 markets of 400 steps, and 20 of 4,000.
    Regret is the share of up votes lost per exposure, with its standard error. The newcomer arrives
    a quarter of the way in. `mean` is the posterior mean.
    """
    rows = []
    for steps in (400, 4000):
        table = rp.simulate.marketplace(runs=100 if steps == 400 else 20, steps=steps)
        rows += [
            {
                "Steps": steps,
                "Policy": policy,
                "Regret": f"{own.regret.mean():.4f} ± {own.regret.sem():.4f}",
                "Newcomer found": f"{own.found.mean():.0%}",
                "Median steps buried": float(own.buried.median()),
            }
            for policy, own in table.groupby("policy", sort=False)
        ]
    return rows


def simulated_ranks(levels, groups, seed):
    """Draw a catalogue from the whole model, fit it, and place the truth among the draws."""
    rng, items = np.random.default_rng(seed), 80
    mixture = levels > 2 or groups > 0
    truth = {"shares": rng.dirichlet([4] * levels), "concentration": rng.lognormal(3, 0.7)}
    hyperpriors = {
        "shares": f"Dirichlet(a={[4] * levels})",
        "concentration": HYPERPRIORS["concentration"],
    }
    shift, kind = np.zeros(items), np.arange(items) % max(groups, 1)
    if mixture:
        truth["spread"], hyperpriors["spread"] = rng.gamma(6, 0.1), HYPERPRIORS["spread"]
        shift += truth["spread"] * rng.normal(size=items)
    if groups:
        truth["kind_sd"], hyperpriors["kind_sd"] = rng.gamma(4, 0.125), "Gamma(alpha=4, beta=8)"
        truth["kind_effect"] = rng.normal(0, truth["kind_sd"], groups)
        shift += truth["kind_effect"][kind] - truth["kind_effect"][kind].mean()
    centres = data.tilted(truth["shares"], shift)
    shares = np.array([rng.dirichlet(truth["concentration"] * each) for each in centres])
    table = data.as_table(rng.multinomial(rng.integers(1, 40, items), shares)).assign(
        kind=kind, item_id=range(items)
    )
    options = {"scale": f"1:{levels}"} if levels > 2 else {}
    fit = rp.fit_prior(
        table,
        family="mixture" if mixture else "dirichlet",
        hyperpriors=hyperpriors,
        group="kind" if groups else None,
        **options,
    )
    ranks = {
        name: float(np.ravel((fit.idata["posterior"][name] < value).mean(("chain", "draw")))[0])
        for name, value in truth.items()
    }
    ranked, means = data.scores_in_order(rp.rank(table, fit)), shares @ fit.prior.scale.values
    return ranks, float(((ranked.lower < means) & (means < ranked.upper)).mean())


def calibration():
    """Simulation-based calibration, on 100 catalogues of 80 items drawn from each model under
    informative hyperpriors. The true value's rank among the draws should be uniform; the p-value is
    the least of the hyperparameters' Kolmogorov-Smirnov tests, times their number.
    """
    rows = []
    for name, levels, groups in [
        ("Beta", 2, 0),
        ("Mixture, 5 levels", 5, 0),
        ("Votes, 8 groups", 2, 8),
        ("5 levels, 8 groups", 5, 8),
    ]:
        ranks, held = zip(
            *(simulated_ranks(levels, groups, seed) for seed in range(SIMULATIONS)), strict=True
        )
        ranks = pd.DataFrame(ranks)
        inside = (ranks > 0.05) & (ranks < 0.95)
        rows.append(
            {
                "Model": name,
                "Uniformity p": round(
                    min(1.0, ranks.shape[1] * stats.kstest(ranks, "uniform").pvalue.min()), 2
                ),
                "Hyperparameters in 90% intervals": f"{inside.mean(axis=None):.1%}",
                "Items in 90% intervals": f"{np.mean(held):.1%}",
            }
        )
    return rows


TABLES = [groups_and_decay, marketplace, calibration]
