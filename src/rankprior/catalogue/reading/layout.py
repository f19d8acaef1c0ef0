"""Decide which of the four shapes a table has, and which column plays which part."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, Literal

import numpy as np

from rankprior.catalogue.reading.level_names import level_families, level_in
from rankprior.catalogue.reading.options import ReadOptions
from rankprior.tables.errors import InputError, listing
from rankprior.tables.names import (
    ITEM_TIERS,
    RATING_NAMES,
    USER_NAMES,
    candidates,
    chosen_column,
    lookup,
    named,
    only,
    plain,
    vocabulary,
)
from rankprior.tables.options import split_list
from rankprior.tables.scale import declared_scale

type Shape = Literal["levels", "votes", "trials", "means", "ratings"]


def _counted(words: str) -> frozenset[str]:
    """Return words as they name a count: `likes`, `n_likes`, `like_count`, `total_likes`."""
    before = ("", "n", "no", "num", "numof", "numberof", "total", "votes")
    after = ("", "s", "count", "scount", "votes", "reviews", "ratings", "total")
    return frozenset(a + word + b for word in words.split() for a in before for b in after)


_COUNTED = "vote rating review rater voter"
TOTAL_NAMES = vocabulary("n count total freq") | (_counted(_COUNTED) - vocabulary(_COUNTED))
MEAN_NAMES = frozenset(
    name
    for mean in ("mean", "average", "avg", "ave", "rawmean")
    for of in ("", "rating", "score", "stars", "star", "vote", "review", "userrating")
    for name in (mean + of, of + mean)
)
USUAL_NAMES: dict[str, tuple[frozenset[str], ...]] = {
    "up": (_counted("up upvote like positive pos thumbsup helpful yes win"),),
    "down": (_counted("down downvote dislike negative neg thumbsdown unhelpful no loss losses"),),
    "successes": (_counted("success successes hit click conversion up upvote like positive win"),),
    "trials": (_counted("trial attempt atbat impression"), TOTAL_NAMES),
    "mean": (MEAN_NAMES, RATING_NAMES),
    "count": (frozenset("n"), TOTAL_NAMES - {"ratings"}, TOTAL_NAMES),
    "rating": (RATING_NAMES,),
}
ROLES: dict[Shape, tuple[str, ...]] = {
    "levels": ("levels",),
    "votes": ("up", "down"),
    "trials": ("successes", "trials"),
    "means": ("mean", "count"),
    "ratings": ("rating",),
}
SYNONYMS = {"votes": {"successes": "up"}, "trials": {"up": "successes", "count": "trials"}}


@dataclass(frozen=True)
class Layout:
    """A table's shape, with its columns by role and, for a column per level, by level."""

    shape: Shape
    item: str | None
    roles: dict[str, str]
    levels: dict[float, str] = field(default_factory=dict)

    @property
    def used(self) -> set[str]:
        return {*self.roles.values(), *self.levels.values(), *filter(None, [self.item])}

    def __str__(self) -> str:
        roles = {"item": self.item, **self.roles}
        parts = [f"{role} = {column!r}" for role, column in roles.items() if column]
        if self.levels:
            parts.append(f"levels = {listing(self.levels.values(), 11)}")
        return "; ".join(parts if self.item else ["items numbered by row", *parts])


def is_header(columns: Sequence[str], options: ReadOptions) -> bool:
    """Whether these names could be the header of a catalogue."""
    shape = _shape(columns, options)
    if shape == "levels" and "levels" not in options:
        # A row of bare numbers is a header only where it comes first, as it may well be data.
        return any(re.search(r"[^\W\d_]|[★⭐]", name) for name in chain(*level_families(columns)))
    if shape == "ratings":
        return bool(_item_candidates(columns, shape, options))
    return shape is not None


def find_layout(columns: Sequence[str], options: ReadOptions, source: str) -> Layout:
    """Match columns to roles: levels first, then votes, mean and count, and single ratings."""
    chosen = _chosen_columns(options)
    for role, wanted in chosen.items():
        chosen_column(columns, wanted, role, source)
    shape = _shape(columns, options)
    if shape is None:
        raise InputError(
            f"{source}: no ratings were found among the columns {listing(columns)}. Name them "
            "with --rating; --up and --down; --successes and --trials; --mean and --count; or "
            "--levels. For a file without a header, set --names and perhaps --separator."
        )
    levels = _level_columns(columns, options, source) if shape == "levels" else {}
    found = _matches(shape, columns, options) if shape != "levels" else {}
    if shape == "levels" and "count" in options:
        found = {"count": named(columns, options["count"])}
    roles = {role: only(names, role, source, columns) for role, names in found.items()}
    rest = [name for name in columns if name not in (*roles.values(), *levels.values())]
    if len(rest) + len(roles) + len(levels) != len(columns):
        raise InputError(f"{source}: one column cannot play two parts, as in {roles}.")
    items = _item_candidates(rest, shape, options)
    item = only(items, "item", source, rest) if items or shape == "ratings" else None
    if item is None and levels and np.ptp(np.diff(list(levels))) > 0:
        raise InputError(
            f"{source}: {listing(levels.values())} are not evenly spaced levels. For a file "
            "without a header, set --names; otherwise name the id column with --item."
        )
    return Layout(shape, item, roles, levels)


def _chosen_columns(options: Mapping[str, Any]) -> dict[str, str]:
    return {role: options[role] for role in ("item", *USUAL_NAMES) if role in options}


def _options_for(shape: Shape, options: Mapping[str, Any]) -> dict[str, Any]:
    synonyms = SYNONYMS.get(shape, {})
    roles = (role for role in ("levels", *USUAL_NAMES) if role in options)
    return {synonyms.get(role, role): options[role] for role in roles}


def _matches(shape: Shape, columns: Sequence[str], options: ReadOptions) -> dict[str, list[str]]:
    chosen = _options_for(shape, options)
    taken = {
        name for wanted in _chosen_columns(options).values() for name in named(columns, wanted)
    }
    found = {}
    for role in reversed(ROLES[shape]):
        free = columns if role in chosen else [name for name in columns if name not in taken]
        found[role] = lookup(free, chosen.get(role), *USUAL_NAMES[role])
        taken.update(found[role])
    return dict(reversed(found.items()))


def _shape(columns: Sequence[str], options: ReadOptions) -> Shape | None:
    allowed = [
        shape
        for shape, roles in ROLES.items()
        if set(_options_for(shape, options)) <= {*roles, *(["count"] if shape == "levels" else [])}
    ]
    if not allowed:
        raise InputError(
            f"The options {listing(_options_for('levels', options))} describe different shapes of "
            "table. Set --rating; --up and --down; --successes and --trials; --mean and --count; "
            "or --levels."
        )
    for shape in allowed:
        if shape != "levels":
            if all(_matches(shape, columns, options).values()):
                return shape
        elif "levels" in options:
            if all(named(columns, name) for name in _listed_levels(options)):
                return shape
        elif level_families(columns):
            return shape
    return None


def _listed_levels(options: ReadOptions) -> list[str]:
    levels = options["levels"]
    return list(levels.values()) if isinstance(levels, Mapping) else split_list(levels)


def _level_columns(columns: Sequence[str], options: ReadOptions, source: str) -> dict[float, str]:
    if "levels" in options:
        names = [
            only(named(columns, name), "levels", source, columns)
            for name in _listed_levels(options)
        ]
        values = _listed_values(names, options)
    else:
        families = level_families(columns)
        if len(families) > 1:
            choices = " or ".join(listing(family) for family in families)
            raise InputError(f"{source}: the levels could be {choices}. Choose with --levels.")
        names, values = list(families[0]), list(families[0].values())
    if len(set(values)) != len(names) or len(set(names)) != len(names):
        raise InputError(
            f"{source}: the columns {listing(names)} do not give one level each. "
            "List the right ones with --levels, and set --scale to match."
        )
    return dict(sorted(zip(values, names, strict=True)))


def _listed_values(names: list[str], options: ReadOptions) -> list[float]:
    if isinstance(options["levels"], Mapping):
        return [float(level) for level in options["levels"]]
    in_names = [found[0] for name in names if (found := level_in(name))]
    if len(in_names) == len(names):
        return in_names
    if "scale" in options:
        return list(declared_scale(options["scale"]).levels)
    return [float(level) for level in range(1, len(names) + 1)]


def _item_candidates(rest: Sequence[str], shape: Shape, options: ReadOptions) -> list[str]:
    found = lookup(rest, options.get("item"), *ITEM_TIERS[:2])
    others = [
        name
        for name in rest
        if name.lower().endswith(("_id", " id", ".id", "-id")) or name.endswith(("Id", "ID"))
        if plain(name) not in USER_NAMES | vocabulary("id reviewid ratingid rowid")
    ]
    if shape == "ratings":
        # In a log, a bare `id` usually numbers the ratings.
        found = found or others or candidates(rest, *ITEM_TIERS[3:], ITEM_TIERS[2])
    else:
        found = found or candidates(rest, ITEM_TIERS[2]) or others[:1]
        found = found or candidates(rest, *ITEM_TIERS[3:])[:1]
    return found
