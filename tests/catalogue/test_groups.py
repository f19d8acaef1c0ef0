import numpy as np
import pandas as pd
import pytest
from scipy import special

import rankprior as rp
from rankprior.catalogue.groups import design
from rankprior.counts.attributes import covariate
from tests.helpers import by_item, frame

SHIFTS = {"Crime": 0.8, "Drama": 0.4, "Horror": -0.9, "War": 0.0}


def films(items=1200, seed=0):
    rng = np.random.default_rng(seed)
    genres = [rng.choice(list(SHIFTS), rng.integers(1, 3), replace=False) for _ in range(items)]
    year = rng.integers(1980, 2020, items)
    logit = (
        [sum(map(SHIFTS.get, own)) for own in genres]
        - 0.03 * (year - 2000)
        + rng.normal(0.5, 0.4, items)
    )
    n = rng.integers(0, 30, items)
    up = rng.binomial(n, special.expit(logit))
    return frame(np.c_[n - up, up]).assign(
        genres=list(map("|".join, genres)), year=year, truth=special.expit(logit)
    )


FILMS = films()


@pytest.fixture(scope="module")
def fit():
    lucky = frame([[0, 2]]).assign(item=-1, genres="Rare", year=2000)
    return rp.fit_prior(pd.concat([FILMS, lucky]), group="genres", covariates="year")


@pytest.mark.slow
def test_additive_effects_are_recovered_with_honest_intervals(fit):
    effects = fit.effects.set_index("group")["shift"]
    assert list(effects[list(SHIFTS)] - effects["War"]) == pytest.approx(
        list(SHIFTS.values()), abs=0.2
    )
    assert effects.iloc[-1] == pytest.approx(-0.03, abs=0.008)
    table = rp.rank(FILMS, fit)
    assert table.truth.between(table.lower, table.upper).mean() == pytest.approx(0.9, abs=0.03)
    errors = [((each.score - each.truth) ** 2).mean() for each in (table, rp.rank(FILMS))]
    assert errors[0] < 0.75 * errors[1]


def test_small_and_unseen_groups_fall_back_to_the_catalogue(fit):
    new = frame([[0, 0]] * 3).assign(genres=["Western", "Rare", "Crime"], year=2000)
    unseen, rare, known = by_item(rp.rank(new, fit)).itertuples()
    assert unseen.score == pytest.approx(FILMS.truth.mean(), abs=0.03)
    assert unseen.score - 0.03 < rare.score < unseen.score + 0.12
    assert unseen.upper - unseen.lower > 1.3 * (known.upper - known.lower)


def test_a_top_rating_still_raises_a_score(fit):
    rows = frame([[4, 3], [3, 3], [3, 4]]).assign(genres="Horror|War", year=1990)
    assert list(rp.rank(rows, fit).item) == [2, 1, 0]


def test_groups_are_saved_with_the_prior_and_survive_updates(fit, tmp_path):
    fit.save(tmp_path / "prior.json")
    loaded = rp.load(tmp_path / "prior.json")
    pd.testing.assert_frame_equal(rp.rank(FILMS, loaded), rp.rank(FILMS, fit))
    assert list(loaded.idata["posterior"]["genres"]) == ["Crime", "Drama", "Horror", "Rare", "War"]
    updated = rp.posterior(FILMS[:-5], loaded).update(add=FILMS[-5:])
    pd.testing.assert_frame_equal(updated.table(), rp.rank(FILMS, fit))
    with pytest.raises(rp.InputError, match="needs the item column 'genres'"):
        rp.rank(FILMS.drop(columns="genres"), loaded)


def test_attributes_and_unrated_items_come_from_a_second_table(fit, write, cli, tmp_path):
    fit.save(tmp_path / "prior.json")
    log = write("item,vote\n1,up\n1,down\n3,up\n")
    items = write("Item;genres;year\n1;Crime;1990\n2;Horror;2010\n", "items.csv")
    outcome = cli("rank", log, "--items", items, "--prior", tmp_path / "prior.json")
    assert by_item(outcome.table).n.to_dict() == {"1": 2, "2": 0, "3": 1}
    assert "lacks: 1 of 2" in outcome.err


def test_dependence_on_the_count_is_opt_in():
    rng = np.random.default_rng(0)
    n = rng.lognormal(2, 1.2, 800).astype(int) + 1
    up = rng.binomial(n, special.expit(0.5 * np.log1p(n) - 1 + rng.normal(0, 0.4, 800)))
    assert rp.fit_prior(frame(np.c_[n - up, up])).prior.grouping is None
    assert rp.fit_prior(frame(np.c_[n - up, up]), by_count=True).effects[
        "shift"
    ].item() == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"group": "genre"}, "'genres'"),
        ({"covariates": "genres"}, "is not a number"),
        ({"group": "truth"}, "its own 'truth'"),
        ({"group": "genres/maker"}, "needs the item column 'maker'"),
        ({"group": "blank"}, "fall into 0 groups of 'blank'"),
        ({"covariates": "blank"}, "does not vary"),
        ({"group": "genres,Genres"}, "cannot name them apart"),
    ],
)
def test_bad_groups_are_named(options, message):
    with pytest.raises(rp.InputError, match=message):
        rp.fit_prior(FILMS.assign(blank=np.nan), **options)


def test_more_groups_than_the_limit_are_refused(monkeypatch):
    monkeypatch.setattr(design, "MOST_GROUPS", 3)
    with pytest.raises(rp.InputError, match="4 groups of 'genres', and there must be from 1 to 3"):
        rp.fit_prior(FILMS, group="genres")


@pytest.mark.slow
def test_many_groups_need_no_nuts_and_get_honest_effects():
    rng = np.random.default_rng(1)
    shifts, brand = rng.normal(0, 0.6, 150), rng.integers(150, size=1500)
    n = rng.integers(1, 20, len(brand))
    up = rng.binomial(n, special.expit(shifts[brand] + rng.normal(1, 0.5, len(brand))))
    table = frame(np.c_[n - up, up]).assign(brand=brand)
    effects = rp.fit_prior(table, "importance", group="brand").effects
    errors = effects["shift"] - (shifts - shifts[brand].mean())[effects.group.astype(int)]
    assert (errors / effects.sd).std() == pytest.approx(1, abs=4 / np.sqrt(2 * 150))


@pytest.mark.parametrize(
    "cells", ["950;1,234.5;n/a", "950;1.234,5;", "9.5E2;1 234.5;-", "950,0;1234,5;NA"]
)
def test_a_covariate_is_read_like_any_other_number(write, cells):
    rows = [f"{item};1;2;{cell}" for item, cell in enumerate(cells.split(";"))]
    catalogue = rp.read_ratings(write("\n".join(["item;up;down;price", *rows])))
    np.testing.assert_array_equal(covariate(catalogue, "price"), [950, 1234.5, np.nan])


def test_an_ambiguous_covariate_is_refused(write):
    with pytest.raises(rp.InputError, match=r"'1\.234' could hold a decimal mark"):
        rp.fit_prior(write("item;up;down;price\na;1;2;950\nb;2;1;1.234"), covariates="price")


def test_a_table_of_items_may_have_float_ids_and_totals(write):
    items = write("item,price\n20.0,5\n10.0,7\n30.0,1\nTotal,13", "items.csv")
    catalogue = rp.read_ratings(write("item,up,down\n10,1,2\n20,2,1"), items=items)
    assert dict(zip(catalogue.items, catalogue.attributes.price, strict=True)) == {
        "10": 7,
        "20": 5,
        "30.0": 1,
    }


@pytest.mark.slow
def test_many_groups_that_do_not_differ_need_no_nuts():
    rng = np.random.default_rng(2)
    n = rng.integers(1000, 50_000, 300)
    up = rng.binomial(n, rng.beta(9, 1.5, len(n)))
    table = frame(np.c_[n - up, up]).assign(brand=np.arange(len(n)) % 100)
    sd = rp.fit_prior(table, "importance", group="brand").summary().set_index("parameter")
    # Three items a brand, with a spread near 1 logit, can rule out a brand's sd of half that.
    assert sd.lower["brand_sd"] < 0.1
    assert sd.upper["brand_sd"] < 0.5
