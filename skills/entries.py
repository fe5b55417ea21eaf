"""The two things that a bank holds, skills and mistakes, and when two of them say the same."""

import json
import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from math import fsum
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationInfo,
    field_validator,
)

MAX_TEXT = 4_000
"""Characters in one field of an entry."""

MAX_IMPORTED_TEXT = 100_000
"""In the body of a SKILL.md, which becomes one principle."""

MOST_SOURCES = 60
"""Those that an entry names. Older ones are only counted, so that a bank stays small."""

Kind = Literal["skill", "mistake"]
Author = Literal["evolver", "person", "transfer", "import"]
Text = Annotated[str, StringConstraints(max_length=MAX_TEXT)]
NeededText = Annotated[str, StringConstraints(max_length=MAX_TEXT, pattern=r"\S")]
EntryId = Annotated[str, StringConstraints(min_length=1, max_length=120)]
Count = Annotated[int, Field(ge=0, le=10**12)]
Reward = Annotated[float, Field(ge=-1, le=1)]
# A number keeps its sign and its point: -1.5 is neither 1.5 nor 15.
_PIECE = re.compile(r"(?:(?<!\w)-)?(?:(?<![\w.])\.)?\d+(?:\.\d+)*|\S")


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


def _json_object(text: str) -> str:
    try:
        content = json.loads(text)
    except (ValueError, RecursionError):
        content = None
    if not isinstance(content, dict):
        raise ValueError("it must be a JSON object")
    return text


JsonObject = Annotated[str, AfterValidator(_json_object)]
"""Kept as text, since TOML has no null."""


class Origin(Record):
    """What an imported entry held besides its text, so that an export can give it back."""

    level: str | None = None
    """The level that it was listed under, if any."""
    fields: JsonObject
    folder: str | None = None
    """The name of the Agent Skills folder that it was read from, if any."""


class _Entry(Record):
    kind: ClassVar[Kind]
    text_fields: ClassVar[tuple[str, ...]]

    id: EntryId
    author: Author = "person"
    written: int = 0
    """The bank version in which its text last changed."""
    pinned: bool = False
    muted: bool = False
    parents: tuple[EntryId, ...] = ()
    sources: dict[str, Reward] = {}
    """The latest episodes that it came from, with their rewards."""
    older_sources: Count = 0
    older_rewards: float = Field(default=0.0, ge=-(10**12), le=10**12)
    """How many came before those, and the sum of their rewards."""
    origin: Origin | None = None

    @property
    def text(self) -> dict[str, str]:
        return {name: getattr(self, name) for name in self.text_fields}

    @property
    def heading(self) -> str:
        return self.text[self.text_fields[0]]

    @property
    def source_count(self) -> int:
        return self.older_sources + len(self.sources)

    def folded(self) -> Self:
        """With only its latest sources named. Its score and its count stay as they are."""
        named = list(self.sources.items())
        if not (older := [reward for _, reward in named[:-MOST_SOURCES]]):
            return self
        return self.model_copy(
            update={
                "sources": dict(named[-MOST_SOURCES:]),
                "older_sources": self.older_sources + len(older),
                "older_rewards": fsum([self.older_rewards, *older]),
            }
        )


def plain_fields(recipe: dict[str, Any] | None) -> dict[str, Any]:
    """A recipe without the notes that its writer keeps in it."""
    return {k: v for k, v in (recipe or {}).items() if v != "" and not isinstance(v, dict)}


class Skill(_Entry):
    kind = "skill"
    text_fields = ("title", "principle", "when_to_apply", "example")

    title: NeededText
    principle: Annotated[str, StringConstraints(pattern=r"\S")]
    when_to_apply: Text = ""
    example: Text = ""
    prior: float = Field(default=0.5, ge=0, le=1)
    """Its score while it has no source episodes."""
    recipe: dict[str, Any] | None = None
    """An action that a task can work out. A bank only carries it."""
    rehearsed: tuple[int, int] | None = None
    """The scenes that its recipe won when it was last rehearsed, and those that it was tried on."""
    played: tuple[Count, Count] | None = None
    """Its recipe's wins and tries in play, apart from those that the recipe's own notes count."""

    @field_validator("principle")
    @classmethod
    def _is_short_enough(cls, text: str, info: ValidationInfo) -> str:
        origin = info.data.get("origin")
        if len(text) > (most := MAX_IMPORTED_TEXT if origin and origin.folder else MAX_TEXT):
            raise ValueError(f"string should have at most {most} characters")
        return text

    @property
    def recipe_line(self) -> str:
        return " ".join(f"{k}={v}" for k, v in plain_fields(self.recipe).items())

    @property
    def score(self) -> float:
        if not self.source_count:
            return self.prior
        mean = fsum([self.older_rewards, *self.sources.values()]) / self.source_count
        return min(max((mean + 1) / 2, 0.1), 1.0)


class Mistake(_Entry):
    kind = "mistake"
    text_fields = ("description", "why", "fix")

    description: NeededText
    why: Text = ""
    fix: Text = ""


Entry = Skill | Mistake
KINDS: dict[Kind, type[Skill] | type[Mistake]] = {"skill": Skill, "mistake": Mistake}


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
