"""Groups and covariates: speed."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import rankprior as rp
from benchmarks import data
from benchmarks.harness import COMMAND, in_fresh_process, run_command, timed
from benchmarks.marketplaces import effects, long_tailed_labels, rated


def fit_steam(path):
    import pymc  # noqa: F401

    games = pd.read_csv(path)
    seconds, fit = timed(lambda: rp.fit_prior(games, group="developer,publisher"))
    found = fit.summary().set_index("parameter")["mean"]
    return seconds, *found[["developer_sd", "publisher_sd", "concentration"]]


def against_glmmtmb():
    """The Beta-binomial with crossed developers and publishers, on the Steam games that have votes
    and both labels. Each is a first fit in a new process, with the table and the library loaded and
    no compiler cache. glmmTMB (Debian's r-cran-glmmtmb) maximises Laplace's approximation, which
    runs low for groups of one or two items.
    """
    games = pd.read_csv(data.path("Steam")).drop(columns="title")
    games = games.merge(pd.read_csv(data.path("steam_2025_items.csv")).drop(columns="price"))
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder) / "games.csv")
        games[games.up + games.down > 0].dropna().to_csv(path, index=False)
        script = ["Rscript", Path(__file__).with_name("glmmtmb.R"), path]
        output = subprocess.run(script, check=True, capture_output=True, text=True).stdout
        ours = sorted(in_fresh_process(fit_steam, path, cold=True) for _ in range(3))[1]
    found = {"rankprior": ours, "glmmTMB": list(map(float, output.split()))}
    names = ["Seconds", "Developers' sd", "Publishers' sd", "Concentration"]
    return [
        {
            "Fit": name,
            **{label: float(f"{value:.3g}") for label, value in zip(names, each, strict=True)},
        }
        | {"Times ours": round(each[0] / ours[0])}
        for name, each in found.items()
    ]


def market(items, stars):
    """Return items with a fifth as many sellers, 30 categories and a price."""
    rng = np.random.default_rng(items)
    seller = np.r_[: items // 5, long_tailed_labels(items - items // 5, items // 5, rng)]
    category, price = rng.integers(30, size=items), rng.lognormal(2.5, 1, items).round(2)
    shift = effects(seller, 0.5, rng) + effects(category, 0.4, rng) + 0.2 * np.sin(np.log(price))
    table = rated(shift, rng, stars, n=rng.lognormal(2, 1.5, items).astype(int))
    return table.drop(columns="truth").assign(seller=seller, category=category, price=price)


def scaling():
    """Whole commands on made-up items, with a seller for every five. `fit` saves the prior, and
    `rank` loads it. The last rows also have 30 categories, with their widths, and a price. At a
    million, the hyperparameters are fitted to a sample, as they are by default.
    """
    rows = []
    for scale, flags in [
        ("votes", "--group seller"),
        ("stars", "--group seller,category --covariates price"),
    ]:
        for items in (100_000, 1_000_000):
            with tempfile.TemporaryDirectory() as folder:
                table, prior, out = (
                    Path(folder) / name for name in ("a.parquet", "b.json", "c.parquet")
                )
                market(items, scale == "stars").to_parquet(table)
                fit = run_command(COMMAND, "fit", table, *flags.split(), "-o", prior)
                rank = run_command(COMMAND, "rank", table, "--prior", prior, "-o", out)
                size = prior.stat().st_size / 1e6
            rows.append(
                {
                    "Scale": scale,
                    "Items": items,
                    "fit, seconds": round(fit[0], 1),
                    "fit, GB": round(fit[1], 2),
                    "Prior, MB": round(size),
                    "rank, seconds": round(rank[0], 1),
                    "rank, GB": round(rank[1], 2),
                }
            )
    return rows


def small():
    """Seconds for `fit_prior` on 1,341 made-up items with stars, by how many sellers they share."""
    rng, rows = np.random.default_rng(7), []
    for sellers in (5, 100, 958):
        seller = np.r_[:sellers, rng.integers(sellers, size=1341 - sellers)]
        table = rated(effects(seller, 0.5, rng), rng, stars=True).assign(seller=seller)
        seconds = timed(lambda table=table: rp.fit_prior(table, group="seller"), 3)[0]
        rows.append({"Sellers": sellers, "Seconds": round(seconds, 2)})
    return rows


TABLES = [against_glmmtmb, scaling, small]
