"""Made-up marketplaces, in which every item's true mean is known."""

import numpy as np
import pandas as pd

from benchmarks import data

SIZES = (0, 2, 10, 80)
STARS = [0.08, 0.07, 0.15, 0.3, 0.4]


def rated(shift, rng, stars=False, width=1.0, n=None):
    """Return items around these shifts, which vary about them `width` times as much as usual."""
    n, width = rng.choice(SIZES, len(shift)) if n is None else n, width * np.ones(len(shift))
    if stars:
        centres = 150 * data.tilted(STARS, shift + rng.normal(0, 0.45 * width))
    else:
        centres = (20 / width**2)[:, None] * data.tilted([0.3, 0.7], shift)
    shares = rng.standard_gamma(centres) + 1e-300
    shares /= shares.sum(axis=1, keepdims=True)
    table = data.as_table(rng.multinomial(n, shares))
    return table.assign(truth=shares @ (np.arange(1, 6) if stars else np.arange(2)))


def effects(labels, sd, rng):
    codes, distinct = pd.factorize(labels)
    return rng.normal(0, sd, len(distinct))[codes]


def long_tailed_labels(items, groups, rng):
    """Return labels of which most are rare and a few are common, as sellers' are."""
    weights = rng.lognormal(0, 1.3, groups)
    return rng.choice(groups, items, p=weights / weights.sum())


def nested(items, rng, categories=25, **kind):
    """Brands within categories. Their names repeat from one category to the next."""
    brand = long_tailed_labels(items, items // 5, rng)
    columns = {"category": brand % categories, "brand": brand // categories}
    shift = effects(columns["category"], 0.6, rng) + effects(brand, 0.5, rng)
    return rated(shift, rng, **kind).assign(**columns), {"group": "category/brand"}


def nested_unsaid(items, rng, **kind):
    """Four brands to a category, each with its own name, given as if they were crossed."""
    brand = rng.integers(items // 25, size=items)
    shift = effects(brand // 4, 0.6, rng) + effects(brand, 0.6, rng)
    table = rated(shift, rng, **kind).assign(category=brand // 4, brand=brand)
    return table, {"group": "category,brand"}


def three_deep(items, rng, **kind):
    brand = long_tailed_labels(items, items // 5, rng)
    columns = {"department": brand % 10, "category": brand % 150, "brand": brand}
    shift = sum(effects(labels, 0.4, rng) for labels in columns.values())
    return rated(shift, rng, **kind).assign(**columns), {"group": "department/category/brand"}


def crossed(items, rng, **kind):
    """Sellers, of whom a tenth are blank, by brands, with a price whose effect rises and falls."""
    seller, brand = (long_tailed_labels(items, items // each, rng) for each in (2, 10))
    price = rng.lognormal(2.5, 1, items).round(2)
    shift = effects(seller, 0.6, rng) + effects(brand, 0.4, rng) + 0.4 * np.sin(1.5 * np.log(price))
    seller = np.where(rng.random(items) < 0.1, np.nan, seller)
    table = rated(shift, rng, **kind).assign(seller=seller, brand=brand, price=price)
    return table, {"group": "seller,brand", "covariates": "price"}


def self_published(items, rng, **kind):
    """Developers by publishers, where most developers publish their own games."""
    developer = long_tailed_labels(items, items, rng)
    publisher = -1 - long_tailed_labels(items, items // 40, rng)
    publisher = np.where(rng.random(items) < 0.7, developer, publisher)
    shift = effects(developer, 0.5, rng) + effects(publisher, 0.6, rng)
    table = rated(shift, rng, **kind).assign(developer=developer, publisher=publisher)
    return table, {"group": "developer,publisher"}


def uneven(items, rng, **kind):
    """Categories of which half vary four times as widely as the rest."""
    category = rng.integers(12, size=items)
    table = rated(effects(category, 0.5, rng), rng, width=np.where(category % 2, 2, 0.5), **kind)
    return table.assign(category=category), {"group": "category"}


LAYOUTS = {
    "nested": nested,
    "nested, given as crossed": nested_unsaid,
    "nested three deep": three_deep,
    "crossed, with a price and blanks": crossed,
    "crossed, mostly one to one": self_published,
    "categories of unlike widths": uneven,
}


def covered(ranked):
    return ranked.truth.between(ranked.lower, ranked.upper)
