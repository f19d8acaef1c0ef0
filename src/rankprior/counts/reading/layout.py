"""The shapes that a catalogue can have, and every way to give a table's columns their parts."""

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, product
from typing import Any, Literal

from rankprior.errors import InputError, keywords, listing
from rankprior.io.names import candidates, chosen_column, lookup, named, plain, vocabulary
from rankprior.io.numbers import PERCENT
from rankprior.io.options import split_list
from rankprior.io.reshaping import key_columns
from rankprior.io.vocabulary import (
    CATALOGUE_ROLES,
    EVENT_NAMES,
    HISTOGRAM_NAMES,
    ITEM_TIERS,
    PERSON_NAMES,
)
from rankprior.scale import declared_scale

type Shape = Literal["levels", "votes", "trials", "means", "ratings", "wide"]
type Options = Mapping[str, Any]

NUMBER_WORDS = "zero one two three four five six seven eight nine ten".split()
FILLERS = vocabulary(
    "n num no nb number of count cnt total rating rated r star s vote review level score with"
)
_WORD = "|".join(sorted([*FILLERS, *NUMBER_WORDS, "minus", "neg"], key=len, reverse=True))
_TOKEN = re.compile(
    rf"(?:(?<![^\W_])-)?\d+(?:[.,_][05](?!\d))?|(?:{_WORD})(?:s(?!tar|ix|even|core))?|[^\W\d_]"
)


@dataclass(frozen=True)
class Form:
    """A shape's roles, the options that it may also take, and those that stand for a role."""

    roles: tuple[str, ...]
    meaning: str
    optional: tuple[str, ...] = ()
    synonyms: Mapping[str, str] = field(default_factory=dict)


SHAPES: dict[Shape, Form] = {
    "levels": Form(("levels",), "{columns} count each level's ratings", ("count",)),
    "votes": Form(
        ("up", "down"), "{up} and {down} count up and down votes", (), {"successes": "up"}
    ),
    "trials": Form(
        ("successes", "trials"),
        "{successes} is the successes out of {trials}",
        synonyms={"up": "successes", "count": "trials"},
    ),
    "means": Form(("mean", "count"), "{mean} is the mean of {count} ratings"),
    "ratings": Form(
        ("rating",), "each row is one rating, in {rating}", ("frequency", "user", "labels")
    ),
    "wide": Form(("wide",), "{columns} hold single ratings", ("user", "labels")),
}
SHAPE_OPTIONS = tuple(
    dict.fromkeys(chain(*(form.roles + form.optional for form in SHAPES.values())))
)
HOW_TO_NAME = (
    "`rating=`; `up=` and `down=`; `successes=` and `trials=`; `mean=` and `count=`; `levels=`; "
    "or `wide=`"
)


@dataclass(frozen=True)
class Layout:
    """One reading of a table: its shape, and its columns by role.

    `columns` are those of the levels or of the raters. A `guess` has a column whose name does not
    say that it plays its part.
    """

    shape: Shape
    item: str | None
    roles: dict[str, str]
    columns: tuple[str, ...] = ()
    guess: bool = False

    @property
    def used(self) -> set[str]:
        return {*self.roles.values(), *self.columns, *filter(None, [self.item])}

    @property
    def is_tally(self) -> bool:
        """Whether each item has one row."""
        return self.shape not in ("ratings", "wide")

    @property
    def options(self) -> dict[str, Any]:
        """The options that select this reading."""
        item = {"item": self.item} if self.item else {}
        return item | ({self.shape: list(self.columns)} if self.columns else {}) | self.roles

    @property
    def meaning(self) -> str:
        quoted = {role: repr(name) for role, name in self.roles.items()}
        text = SHAPES[self.shape].meaning.format(columns=listing(self.columns, 11), **quoted)
        if "frequency" in quoted:
            text = f"each row is a rating, in {quoted['rating']}, given {quoted['frequency']} times"
        elif self.shape == "levels" and "count" in quoted:
            text = (
                f"{listing(self.columns, 11)} are each level's share of {quoted['count']} ratings"
            )
        return f"the items are in {self.item!r} and {text}" if self.item else text

    def __str__(self) -> str:
        roles = {"item": self.item, **self.roles}
        parts = [f"{role} = {column!r}" for role, column in roles.items() if column]
        if self.columns:
            parts.append(f"{self.shape} = {listing(self.columns, 11)}")
        return "; ".join(parts if self.item else ["items numbered by row", *parts])


def is_header(columns: Sequence[str], options: Options) -> bool:
    """Whether these names could be the header of a catalogue."""
    for shape, roles, family in _assignments(columns, options):
        rest = [name for name in columns if name not in (*roles.values(), *family)]
        if shape == "ratings":
            if "item" in options:
                found = all(named(rest, name) for name in key_columns(rest, options["item"]))
            else:
                found = bool(item_columns(rest, shape, options))
        else:
            # A row of bare numbers is a header only where it comes first, as it may well be data.
            bare = family and not any(re.search(r"[^\W\d_]|[★⭐]", name) for name in family)
            found = not bare or shape in options
        if found:
            return True
    return False


def layouts_by_name(columns: Sequence[str], options: Options, source: str) -> list[Layout]:
    """Return every reading that the names and the options allow. A log's may lack its item."""
    for role, wanted in _chosen_columns(options).items():
        chosen_column(columns, wanted, role, source)
    for role in ("levels", "wide"):
        for name in _listed(options.get(role, ())):
            chosen_column(columns, name, role, source)
    found = []
    for shape, roles, family in _assignments(columns, options):
        taken = [*roles.values(), *family]
        item = named(columns, options["item"]) if "item" in options else []
        if len({*taken, *item}) < len(taken) + len(item):
            raise InputError(f"{source}: one column cannot play two parts, as in {listing(taken)}.")
        items = item_columns([name for name in columns if name not in taken], shape, options)
        found += [Layout(shape, name, roles, family) for name in items] or [
            Layout(shape, None, roles, family)
        ]
    return found


def item_columns(rest: Sequence[str], shape: Shape, options: Options) -> list[str]:
    """Return the columns whose names make them the likeliest ids."""
    if found := lookup(rest, options.get("item"), *ITEM_TIERS[:2]):
        return found
    ids = [
        name
        for name in rest
        if name.lower().endswith(("_id", " id", ".id", "-id")) or name.endswith(("Id", "ID"))
        if plain(name) != "id"
    ]
    others = [name for name in ids if plain(name) not in PERSON_NAMES | EVENT_NAMES]
    if shape == "ratings":
        # In a log, a bare `id` usually numbers the ratings.
        things = candidates(rest, ITEM_TIERS[3]) if others else []
        return [*others, *things] or candidates(rest, *ITEM_TIERS[3:], ITEM_TIERS[2])
    found = candidates(rest, ITEM_TIERS[2]) or others[:1] or candidates(rest, *ITEM_TIERS[3:])[:1]
    return found or ids[:1]


def level_values(names: Sequence[str], options: Options, source: str) -> dict[float, str]:
    """Return the columns by the level that each counts, lowest first."""
    in_names = [found[0] for name in names if (found := level_in(name))]
    if isinstance(options.get("levels"), Mapping):
        values = [float(level) for level in options["levels"]]
    elif len(in_names) == len(names):
        values = in_names
    elif "scale" in options:
        values = list(declared_scale(options["scale"]).levels)
    else:
        values = [float(level) for level in range(1, len(names) + 1)]
    if len(set(values)) != len(names):
        raise InputError(
            f"{source}: the columns {listing(names)} do not give one level each. "
            "List the right ones with `levels=`, and set `scale=` to match."
        )
    return dict(sorted(zip(values, names, strict=True)))


def _chosen_columns(options: Options) -> dict[str, str]:
    single = (*CATALOGUE_ROLES, "frequency", "user")
    return {role: options[role] for role in single if role in options}


def _listed(names: Any) -> list[str]:
    return list(names.values()) if isinstance(names, Mapping) else split_list(names)


def _assignments(
    columns: Sequence[str], options: Options
) -> Iterator[tuple[Shape, dict[str, str], tuple[str, ...]]]:
    """Yield each shape that the options allow, with each way to fill its roles."""
    given = [name for name in SHAPE_OPTIONS if name in options]
    allowed = {
        shape: {form.synonyms.get(name, name): options[name] for name in given}
        for shape, form in SHAPES.items()
        if {form.synonyms.get(name, name) for name in given} <= {*form.roles, *form.optional}
    }
    if not allowed:
        raise InputError(
            f"{keywords(given)} describe different shapes of table. Set {HOW_TO_NAME}."
        )
    wanted = [*_chosen_columns(options).values(), *key_columns(columns, options.get("item", ()))]
    free = [
        name for name in columns if not any(name in named(columns, choice) for choice in wanted)
    ]
    for shape, chosen in allowed.items():
        form = SHAPES[shape]
        roles = {
            role: named(columns, chosen[role])
            for role in form.optional
            if role in chosen and role != "labels"
        }
        families: list[tuple[str, ...]] = [()]
        if shape in chosen and form.roles == (shape,):
            listed = [named(columns, name) for name in _listed(chosen[shape])]
            families = [tuple(matches[0] for matches in listed)] if all(listed) else []
        elif shape == "levels":
            families = [tuple(family) for family in level_families(free)]
            families += [(name,) for name in candidates(free, HISTOGRAM_NAMES)]
        elif shape == "wide":
            families = []
        else:
            roles = _filled(form.roles, columns, free, chosen) | roles
        for family, picked in product(families, product(*roles.values())):
            yield shape, dict(zip(roles, picked, strict=True)), family


def _filled(
    roles: Sequence[str], columns: Sequence[str], free: Sequence[str], chosen: Options
) -> dict[str, list[str]]:
    """Return each role's candidates. The later role chooses first, as `ratings` may be a count."""
    found: dict[str, list[str]] = {}
    for role in reversed(roles):
        # A percentage is no count, though it can stand for the successes.
        eligible = [
            name
            for name in free
            if name not in chain(*found.values())
            if "%" not in name or role in ("successes", "mean", "rating")
        ]
        found[role] = lookup(
            columns if role in chosen else eligible, chosen.get(role), *CATALOGUE_ROLES[role]
        )
    return dict(reversed(found.items()))


def level_in(name: str) -> tuple[float, str] | None:
    """Return the level that a column counts, and the words around it."""
    text = unicodedata.normalize("NFKC", name).casefold().replace("\N{MINUS SIGN}", "-")
    share = ["%"] * bool(PERCENT.search(text))
    text = re.sub("%|percent(age)?|pct", "", text)
    if re.fullmatch("[★⭐]+☆*", text):
        return len(text.rstrip("☆")), "star"
    numbers, words, sign = [], [], 1
    for token in _TOKEN.findall(text):
        if token[-1].isdigit():
            numbers.append(float(re.sub("[,_]", ".", token)))
        elif token in NUMBER_WORDS:
            numbers.append(float(NUMBER_WORDS.index(token)))
        elif token in ("minus", "neg"):
            sign = -1
        elif token in FILLERS or token.removesuffix("s") in FILLERS:
            words.append(token.removesuffix("s"))
        else:
            return None
    if len(numbers) != 1 or abs(numbers[0]) > 100:
        return None
    return sign * numbers[0], " ".join(words + share)


def level_families(columns: Sequence[str]) -> list[dict[str, float]]:
    """Group the columns that are named alike but for their level."""
    families: dict[str, dict[str, float]] = {}
    for column in columns:
        if found := level_in(column):
            families.setdefault(found[1], {})[column] = found[0]
    return [
        family
        for words, family in families.items()
        if len(family) > 2 or (len(family) == 2 and ("star" in words or 0 in family.values()))
    ]
