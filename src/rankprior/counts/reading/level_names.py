"""Read the level out of a column name such as `5 star`, `n5` or `rating_five_count`."""

import re
import unicodedata
from collections.abc import Sequence

from rankprior.io.names import vocabulary
from rankprior.io.numbers import PERCENT

NUMBER_WORDS = "zero one two three four five six seven eight nine ten".split()
FILLERS = vocabulary(
    "n num no nb number of count cnt total rating rated r star s vote review level score with"
)
_WORD = "|".join(sorted([*FILLERS, *NUMBER_WORDS, "minus", "neg"], key=len, reverse=True))
_TOKEN = re.compile(
    rf"(?:(?<![^\W_])-)?\d+(?:[.,_][05](?!\d))?|(?:{_WORD})(?:s(?!tar|ix|even|core))?|[^\W\d_]"
)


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
