"""Priors over many groups: what must always hold, and agreement with NUTS."""

from dataclasses import replace
from functools import cache, partial

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

import rankprior as rp
from benchmarks import marketplaces as markets
from benchmarks.group_accuracy import real
from rankprior.catalogue.groups import design
from rankprior.catalogue.propagation.sites import log_rising
from tests.helpers import assert_near_posterior, by_item, frame

BOUNDS = ["score", "lower", "upper"]


@cache
def fitted(layout, stars=False, items=6000):
    table, options = layout(items, np.random.default_rng(items + stars), stars=stars)
    return table, rp.fit_prior(table, **options)


def assert_covers(ranked, by):
    """The stated 87 to 93%, and two standard errors for so few items."""
    for _, inside in markets.covered(ranked).groupby(by):
        assert abs(inside.mean() - 0.9) < 0.03 + 2 * np.sqrt(0.09 / len(inside))


@given(st.floats(-30, 18), st.floats(0, 14))
def test_the_series_is_the_log_gamma_function(log_a, log_count):
    a, count = np.exp([[log_a], [log_count]])
    count -= 1
    value, slope = log_rising(a, count)
    assert value == pytest.approx(special.gammaln(a + count) - special.gammaln(a), abs=1e-3)
    assert slope == pytest.approx(a * (special.psi(a + count) - special.psi(a)), abs=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("stars", [False, True])
@pytest.mark.parametrize("layout", markets.LAYOUTS.values())
def test_intervals_hold_at_every_size_with_a_saved_prior(layout, stars, tmp_path):
    table, fit = fitted(layout, stars)
    fit.save(tmp_path / "prior.json")
    ranked = rp.rank(table, tmp_path / "prior.json")
    pd.testing.assert_frame_equal(ranked, rp.rank(table, fit))
    assert fit.diagnostics.method == "propagation"
    assert_covers(ranked, ranked.n)


@pytest.mark.slow
def test_a_sellers_only_item_counts_its_ratings_once():
    table, fit = fitted(markets.self_published)
    alone = table[
        (table.up + table.down > 0)
        & ~table.duplicated("developer", keep=False)
        & ~table.duplicated("publisher", keep=False)
    ]
    later = alone.assign(up=alone.up + 3)
    for items in (alone, later, later.assign(publisher="new")):
        ours, stranger = (
            by_item(rp.rank(each, fit))[BOUNDS]
            for each in (items, items.assign(developer="new", publisher="new"))
        )
        assert (ours - stranger).abs().max(axis=None) < 0.005
    sibling = by_item(rp.rank(alone.assign(item_id="next " + alone.item_id, up=0, down=0), fit))
    assert np.corrcoef(sibling.score, sibling.truth)[0, 1] > 0.6


@pytest.mark.slow
def test_an_items_prior_is_the_one_from_a_fit_without_it():
    table, options = markets.crossed(500, np.random.default_rng(3))
    fit = rp.fit_prior(table, **options)
    small = table.groupby("seller").up.transform("size") == 2
    chosen = table[small & (table.up + table.down == 80)].nsmallest(1, "up")
    without = rp.fit_prior(table.drop(chosen.index), **options)
    unrated = chosen.assign(up=0, down=0)
    ours, theirs, twice = (
        rp.rank(items, prior)[BOUNDS].to_numpy()
        for items, prior in ((unrated, fit), (unrated, without), (unrated.assign(item_id="x"), fit))
    )
    assert np.abs(ours - theirs).max() < 0.01 < 0.03 < np.abs(twice - theirs).max()


@pytest.mark.parametrize("groups", [4, 300])
def test_a_blank_or_unseen_label_says_nothing(groups):
    rng = np.random.default_rng(0)
    kind, blank = rng.integers(groups, size=1200), np.arange(1200) < 200
    shift = np.where(blank, -3, markets.effects(kind, 0.5, rng))
    table = markets.rated(shift, rng).assign(kind=np.where(blank, np.nan, kind))
    fit = rp.fit_prior(table, group="kind")
    new = frame([[0, 0]] * 3).assign(kind=[None, "unseen", kind[-1]])
    ranked, posterior = by_item(rp.rank(new, fit)), rp.posterior(table, fit)
    assert list(ranked.loc[0, BOUNDS]) == list(ranked.loc[1, BOUNDS])
    assert ranked.score[0] == pytest.approx(table.truth.mean(), abs=0.07)
    assert ranked.upper[0] - ranked.lower[0] > ranked.upper[2] - ranked.lower[2]
    assert float(posterior.sample(4000, ["no such id"]).mean()) == pytest.approx(
        ranked.score[0], abs=0.02
    )


@pytest.mark.slow
@pytest.mark.parametrize("stars", [False, True])
def test_categories_that_differ_in_width_get_their_own_intervals(stars):
    table, fit = fitted(markets.uneven, stars)
    widths = fit.effects.width.groupby(fit.effects.group.astype(int) % 2).mean()
    assert widths[1] / widths[0] == pytest.approx(4, rel=0.25)
    ranked = rp.rank(table, fit)
    assert_covers(ranked, [ranked.category % 2, ranked.n > 2])
    assert fitted(markets.nested, stars)[1].effects.width.between(0.85, 1.15).all()


@pytest.mark.slow
def test_a_curve_and_the_shares_explained_are_recovered():
    table, fit = fitted(markets.crossed)
    wave = 0.4 * np.sin(1.5 * np.log(table.price))
    curve = fit.curves[2:-2]
    errors = curve["shift"] - (0.4 * np.sin(1.5 * np.log(curve.value)) - wave.mean())
    assert (errors.abs() < 3 * curve.sd + 0.04).all()  # chords cut the corners
    own = np.sqrt(special.polygamma(1, [6, 14]).sum())
    assert list(fit.explained.sd) == pytest.approx([0.6, 0.4, wave.std(), own], rel=0.15)
    assert fit.explained.share.sum() == pytest.approx(1)


@pytest.mark.slow
def test_a_nested_groups_score_includes_its_parents():
    fit = fitted(markets.nested)[1]
    brands = fit.effects.query("column == 'category/brand' and items >= 10")
    category, brand = zip(*brands.group.str.split("/"), strict=True)
    new = frame([[0, 0]] * len(brands)).assign(category=category, brand=brand)
    assert list(by_item(rp.rank(new, fit)).score) == pytest.approx(list(brands.score), abs=0.01)


def test_doubt_about_a_slope_widens_intervals_far_from_the_centre():
    rng = np.random.default_rng(0)
    size = rng.normal(size=40)
    table = markets.rated(0 * size, rng, width=0.3, n=np.full(40, 30)).assign(size=size)
    fit = rp.fit_prior(
        table, covariates="size", hyperpriors={"concentration": 2000, "size_curve_sd": 1e-4}
    )
    values = [size.mean(), fit.curves.value.iloc[-1]]
    ranked = by_item(rp.rank(frame([[0, 0]] * 2).assign(size=values), fit))
    centre, edge = (special.logit(ranked.upper) - special.logit(ranked.lower)) / (2 * 1.645)
    slope = fit.idata["posterior"]["size_slope"].std().item() * np.ptp(values) / size.std()
    assert edge**2 - centre**2 == pytest.approx(slope**2, rel=0.3)


@pytest.mark.slow
def test_a_users_own_prediction_serves_as_a_covariate():
    rng = np.random.default_rng(0)
    signal = rng.normal(0, 1.2, 4000)
    table = markets.rated(signal, rng).assign(prediction=special.expit(2 * signal))
    ranked = rp.rank(table, covariates="prediction")
    assert_covers(ranked, ranked.n)
    cold = ranked[ranked.n == 0]
    assert np.mean((cold.score - cold.truth) ** 2) < 0.2 * cold.truth.var()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["Steam", "WordPress"])
def test_odd_cases_planted_in_a_real_marketplace_get_sane_scores(name, data):
    whole, options = real(name)
    whole = whole.take(np.arange(15_000))
    maker, number = options["group"].split(",")[0], options["covariates"]
    bottom, top = np.eye(len(whole.scale))[[0, -1]]
    usual = {number: whole.attributes[number].median()}
    planted = {
        "mistyped": (2 * top, {number: 1e9}),
        "lucky": (2 * top, {}),
        "only child": (2 * top, {maker: "solo"}),
        **{f"bombed {at}": (10**6 * bottom, {maker: "target"}) for at in range(3)},
        "its sibling": (0 * top, {maker: "target"}),
        "new": (0 * top, {}),
    }
    labels = pd.DataFrame([usual | each for _, each in planted.values()])
    catalogue = replace(
        whole,
        items=whole.items.astype(str).append(pd.Index(planted)),
        counts=np.vstack([whole.counts, *(counts for counts, _ in planted.values())]),
        attributes=pd.concat([whole.attributes, labels], ignore_index=True),
    )
    ranked, span = by_item(rp.rank(catalogue, **options)), np.ptp(whole.scale.values)
    score = ranked.score
    assert score["only child"] == pytest.approx(score["lucky"], abs=0.003 * span)
    assert ranked["rank"]["mistyped"] > 300
    assert (
        score["bombed 0"]
        < whole.scale.levels[0] + 0.001 * span
        < score["its sibling"]
        < score["new"]
    )
    before = by_item(rp.rank(replace(whole, items=whole.items.astype(str)), **options)).score
    assert (score[before.index] - before).abs().mean() < 0.005 * span


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["all up", "each group unanimous", "one vote each", "huge counts"])
def test_catalogues_that_say_little_or_too_much_still_converge(kind):
    rng, seller = np.random.default_rng(0), np.arange(200) % 130
    n = np.full(200, {"one vote each": 1, "huge counts": 10**9}.get(kind, 9))
    chances = {"all up": 1.0, "each group unanimous": seller % 2}.get(
        kind, rng.beta(8, 2, 130)[seller]
    )
    up = rng.binomial(n, chances)
    ranked = rp.rank(frame(np.c_[n - up, up]).assign(seller=seller), group="seller")
    assert (ranked.lower <= ranked.upper).all()
    if kind != "one vote each":
        assert (ranked.score - ranked.raw_mean).abs().max() < 0.03


@pytest.mark.slow
def test_items_that_lie_far_apart_get_enough_nodes():
    rng, seller = np.random.default_rng(0), np.arange(1200) % 400
    shift = markets.effects(seller, 2, rng) + rng.normal(0, 5, 1200)
    table = markets.rated(shift, rng, stars=True).assign(seller=seller)
    default, fine = (
        rp.fit_prior(table, group="seller", nodes=nodes).summary().set_index("parameter")
        for nodes in (None, 101)
    )
    assert ((default["mean"] - fine["mean"]).abs() < 0.1 * (fine.upper - fine.lower)).all()


@pytest.mark.slow
def test_hyperparameters_from_a_sample_score_like_those_from_all_items(monkeypatch):
    table, whole = fitted(markets.crossed)
    monkeypatch.setattr(design, "MOST_ITEMS", 2500)
    options = {"group": "seller,brand", "covariates": "price"}
    part = rp.fit_prior(table, **options)
    assert part.items_used == pytest.approx(2500, rel=0.1)
    assert rp.fit_prior(table, subsample=False, **options).prior == whole.prior
    assert len(part.effects) == len(whole.effects)
    ours, theirs = (by_item(rp.rank(table, each))[BOUNDS] for each in (part, whole))
    assert (ours - theirs).abs().mean(axis=None) < 0.006


def test_row_order_and_spelling_change_nothing():
    table, options = markets.nested(400, np.random.default_rng(0), categories=4)
    other = table.sample(frac=1, random_state=0).astype({"category": float, "brand": str})
    table["brand"] = "Nº " + table.brand.astype(str)
    other["brand"] = np.resize([" nº ", "NO ", "No "], len(other)) + other.brand
    one, two = (by_item(rp.rank(each, **options))[BOUNDS] for each in (table, other))
    later = by_item(rp.rank(other, rp.fit_prior(table, **options)))[BOUNDS]
    pd.testing.assert_frame_equal(one, two, atol=1e-5)
    pd.testing.assert_frame_equal(one, later)
    assert (
        rp.rank(other, "reference_votes", within="brand").brand.nunique() == table.brand.nunique()
    )


@pytest.mark.parametrize(
    ("cells", "groups"),
    [
        (["Acme", "none", "NA", "NULL", "#N/A", "-"], ["Acme", "none"]),
        (["EU", "NA", "APAC", "n/a"], ["APAC", "EU", "NA"]),
    ],
)
def test_what_exports_write_for_a_blank_is_no_group(cells, groups):
    catalogue = rp.read_ratings(frame([[1, 2]] * 24).assign(shop="x", maker=np.resize(cells, 24)))
    terms = design.GroupedDesign(catalogue, {"group": "maker,shop/maker"}).groups
    assert [list(term.labels) for term in terms] == [
        groups,
        ["x"],
        [f"x/{each}" for each in groups],
    ]
    assert terms[0].lacking.mean() == pytest.approx(1 - len(groups) / len(cells))


def test_covariates_after_the_eighth_are_straight():
    columns = {f"x{at}": np.arange(30) % (at + 3) for at in range(10)}
    names = rp.prior_model(
        frame([[1, 2]] * 30).assign(**columns), covariates=list(columns)
    ).named_vars
    assert [f"{name}_curve" in names for name in columns] == [True] * 8 + [False] * 2
    assert "x9_slope" in names


def test_a_column_may_have_a_stroke_in_its_name():
    table = markets.uneven(200, np.random.default_rng(0))[0].rename(
        columns={"category": "Make/Model"}
    )
    assert list(rp.fit_prior(table, group="Make/Model").prior.grouping.groups) == ["Make/Model"]


@pytest.mark.slow
@pytest.mark.parametrize("layout", [partial(markets.nested, categories=40), markets.crossed])
def test_the_fast_back_end_agrees_with_nuts(layout):
    table, options = layout(500, np.random.default_rng(2))
    fit = rp.fit_prior(table, **options)
    idata = pm.sample(model=fit.model, chains=4, random_seed=0, progressbar=False)
    assert_near_posterior(fit.idata, idata, [rv.name for rv in fit.model.free_RVs])
    own = rp.Prior.from_idata(idata, table)
    ours, theirs = (by_item(rp.rank(table, each))[BOUNDS] for each in (fit, own))
    assert (ours - theirs).abs().max(axis=None) < 0.02
    if "covariates" in options:
        return

    # A new item's offset, straight from the draws, owes nothing to the back end's variances.
    draws, shift = az.extract(idata, keep_dataset=True), 0
    rated = table[table.up + table.down > 0].astype({"category": str, "brand": str})
    for dim, labels in {
        "category": rated.category,
        "category_brand": rated.category + "/" + rated.brand,
    }.items():
        effects = draws[f"{dim}_effect"]
        average = effects.dot(idata["constant_data"][f"{dim}_item_share"])
        shift = shift + (effects.sel({dim: list(labels)}) - average).to_numpy()
    placed = fit.prior.place(rp.read_ratings(rated.assign(item_id="new " + rated.item_id)))
    assert np.sqrt(placed[:, 1]) == pytest.approx(shift.std(axis=1), rel=0.15)


def test_with_every_hyperparameter_fixed_an_effect_matches_numerical_integration():
    fixed = {"shares": [0.4, 0.6], "concentration": 10, "kind_sd": 0.8}
    table = frame([[1, 9], [2, 5], [6, 2], [3, 3]]).assign(kind=list("aabb"))
    effect = rp.fit_prior(table, group="kind", hyperpriors=fixed).effects.iloc[0]
    grid = np.linspace(-4, 4, 801)[:, None]
    chances = special.expit(special.logit(0.6) + grid * [1, 1, -1, -1])
    n = table.up + table.down
    logs = stats.betabinom.logpmf(table.up, n, 10 * chances, 10 - 10 * chances).sum(axis=1)
    weights = special.softmax(logs - grid[:, 0] ** 2 / 0.8**2)
    mean = weights @ grid[:, 0]
    exact = mean, np.sqrt(weights @ (grid[:, 0] - mean) ** 2)
    assert (effect["shift"], effect.sd) == pytest.approx(exact, abs=0.005)


def test_a_slope_may_be_fixed_and_one_that_is_not_normal_needs_nuts():
    table = markets.crossed(300, np.random.default_rng(0))[0]
    fixed = rp.fit_prior(table, covariates="price", hyperpriors={"price_slope": 0.5})
    assert fixed.idata["posterior"]["price_slope"].data == pytest.approx(0.5, abs=1e-4)
    with pytest.raises(rp.InputError, match="Only NUTS"):
        rp.fit_prior(
            table, "importance", covariates="price", hyperpriors={"price_slope": "HalfNormal(1)"}
        )


@pytest.mark.slow
def test_nuts_takes_such_a_slope():
    table = markets.rated(np.linspace(1, -1, 60), np.random.default_rng(0)).assign(
        old=np.arange(60) // 30
    )
    fit = rp.fit_prior(table, covariates="old", hyperpriors={"old_slope": "HalfNormal(1)"})
    assert fit.diagnostics.method == "nuts"
    assert 0 < fit.effects["shift"].item() < 0.2
