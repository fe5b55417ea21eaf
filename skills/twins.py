"""Entries that say the same, and making one of them."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from skills.entries import Entry, Skill, plain_fields

# A number keeps its sign and its point: -1.5 is neither 1.5 nor 15.
_PIECE = re.compile(r"(?:(?<!\w)-)?(?:(?<![\w.])\.)?\d+(?:\.\d+)*|\S")


def are_twins(one: Entry, other: Entry) -> bool:
    """The same words, whatever their case, spacing and punctuation, and the same recipe."""
    first, second = (plain_fields(e.recipe) if isinstance(e, Skill) else None for e in (one, other))
    if first != second:
        return False
    pairs = zip(one.text.values(), other.text.values(), strict=True)
    return all(_wording(mine) == _wording(theirs) for mine, theirs in pairs)


def all_sources(entries: Sequence[Entry]) -> dict[str, Any]:
    """The fields of an entry that has the sources of all these."""
    return {
        "sources": {id: reward for each in entries for id, reward in each.sources.items()},
        "older_sources": sum(each.older_sources for each in entries),
        "older_rewards": sum(each.older_rewards for each in entries),
    }


@lru_cache(maxsize=4096)
def _wording(text: str) -> str:
    plain = unicodedata.normalize("NFKC", text).casefold().replace("−", "-")
    return " ".join(piece for piece in _PIECE.findall(plain) if not _is_punctuation(piece[-1]))


def _is_punctuation(character: str) -> bool:
    return character == "`" or unicodedata.category(character)[0] in "PC"
