"""Where the authors' format keeps what, and how one of its entries becomes one of ours."""

import json
from collections.abc import Iterator
from typing import Annotated, Any, NamedTuple

from pydantic import Field

from skills.documents import validated
from skills.entries import KINDS, MAX_TEXT, Entry, Kind, Mistake, Origin, Record, Skill
from skills.errors import BankError

Json = dict[str, Any]

OURS = "hexa_lab"
FORMAT = 1
GENERAL: dict[Kind, str] = {"skill": "general_skills", "mistake": "common_mistakes"}
BY_LEVEL: dict[Kind, str] = {"skill": "level_skills", "mistake": "level_mistakes"}
TEXT_KEYS: dict[Kind, dict[str, str]] = {
    "skill": {name: name for name in ("title", "principle", "when_to_apply", "example")},
    "mistake": {"description": "description", "why": "why_it_happens", "fix": "how_to_avoid"},
}
"""Their names for ours."""
_SHARED_KEYS = ("source_level", "source_seeds", "generation")
OTHER_KEYS: dict[Kind, tuple[str, ...]] = {
    "skill": ("skill_id", *_SHARED_KEYS, "source_type", "confidence", "is_new"),
    "mistake": ("mistake_id", *_SHARED_KEYS),
}
_BLANK = "(blank)"
_NEVER_BLANK = ("title", "principle", "description")


class _Facts(Record):
    source_seeds: tuple[Annotated[int, Field(ge=0, lt=10**9)], ...] = ()
    confidence: float = 0.5


class Listed(NamedTuple):
    """An entry as their file has it."""

    kind: Kind
    level: str | None
    """None in a general list."""
    fields: Json
    place: str = ""

    @property
    def id(self) -> str:
        return str(self.fields.get(f"{self.kind}_id") or self.kind)

    @property
    def facts(self) -> _Facts:
        given = {key: self.fields.get(key) for key in _Facts.model_fields}
        return validated(_Facts, {k: v for k, v in given.items() if v is not None}, self.place)

    def as_entry(self, id: str) -> Entry:
        keys = TEXT_KEYS[self.kind]
        text = {ours: text_of(self.fields.get(key), key) for ours, key in keys.items()}
        for ours, words in text.items():
            if len(words) > MAX_TEXT:
                raise BankError(
                    f"{self.place}: its {keys[ours]} has {len(words):,} characters, and the limit "
                    f"is {MAX_TEXT:,}. Split the entry."
                )
        carried = {key: text[ours] for ours, key in keys.items() if text[ours]}
        rest = {k: v for k, v in self.fields.items() if k not in carried or carried[k] != v}
        origin = Origin(level=self.level, fields=json.dumps(rest, ensure_ascii=False))
        content: Json = {"id": id, "author": "import", "origin": origin, **text}
        if self.kind == "skill":
            content["prior"] = self.facts.confidence
            if not 0 <= content["prior"] <= 1:
                raise BankError(f"{self.place}: its confidence must be from 0 to 1.")
            return validated(Skill, content, self.place)
        return validated(Mistake, content, self.place)


def text_of(value: object, key: str) -> str:
    """Their models sometimes wrote nothing, a list or an object where text belongs."""
    if not isinstance(value, str):
        value = "" if value is None else json.dumps(value, ensure_ascii=False)
    return _BLANK if key in _NEVER_BLANK and not value.strip() else value


def listed_in(content: Json, file: object) -> Iterator[Listed]:
    for kind in KINDS:
        by_level = content.get(BY_LEVEL[kind]) or {}
        if not isinstance(by_level, dict):
            raise BankError(f"{file}: {BY_LEVEL[kind]} must map each level's name to a list.")
        for level, entries in [(None, content.get(GENERAL[kind])), *by_level.items()]:
            name = GENERAL[kind] if level is None else f"{BY_LEVEL[kind]} {level[:80]}"
            if not isinstance(entries or [], list):
                raise BankError(f"{file}: {name} must be a list of entries.")
            for number, fields in enumerate(entries or [], start=1):
                place = f"{file}: {name} no. {number}"
                if not (isinstance(fields, dict) and fields.keys() & TEXT_KEYS[kind].values()):
                    needed = ", ".join(TEXT_KEYS[kind].values())
                    raise BankError(f"{place} must be an object with {needed}.")
                yield Listed(kind, level, fields, place)


def emptied(content: Json) -> Json:
    """Their file, less its entries."""
    lists: Json = {key: [] for key in GENERAL.values() if content.get(key)}
    for key in BY_LEVEL.values():
        if content.get(key):
            lists[key] = {level: entries and [] for level, entries in content[key].items()}
    return {key: value for key, value in (content | lists).items() if key != OURS}


def plain_level(name: str) -> str:
    return "_".join(name.lower().replace("-", " ").split())
