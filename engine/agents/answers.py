"""The form of a model Evolver's answer: its schema, and reading edits out of it."""

from collections.abc import Sequence
from typing import Literal, get_args

from pydantic import BaseModel, ConfigDict, ValidationError

from engine.core.agents import NoUsableAnswer
from engine.core.chat import Reply
from engine.core.tools import problems_in
from engine.core.values import Data
from skills.bank import Bank
from skills.edits import Edit
from skills.entries import KINDS, Kind

_Op = Literal["add", "refine", "merge", "replace", "retire", "support"]
_CUT_SHORT = {
    "cut": "it reached the length limit; write less.",
    "unparsed": "it could not be parsed.",
    "refusal": "the model refused.",
    "context_full": "the question did not fit the model's window.",
}
_TOKENS_AN_EDIT = 700
_LONGEST_TITLE, _LONGEST_FIELD = 100, 800


class _Edit(BaseModel):
    model_config = ConfigDict(extra="allow", defer_build=True)

    op: _Op
    targets: tuple[str, ...] = ()
    episodes: tuple[str, ...] = ()


class _Answer(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)

    skills: list[_Edit] = []
    mistakes: list[_Edit] = []


def answer_schema(
    kinds: Sequence[Kind],
    bank: Bank,
    episodes: Sequence[str],
    reply_tokens: int,
    recipe: Data | None = None,
) -> Data:
    """It names the real ids, and bounds each length so that a small model's answer ends."""
    most = min(max(reply_tokens // _TOKENS_AN_EDIT // len(kinds), 1), 10)
    # Four fields, at two characters a token, leave a quarter of the tokens for the JSON itself.
    length = min(reply_tokens // (most * len(kinds)) * 3 // 8, _LONGEST_FIELD)
    edits = {f"{kind}s": _list(_edit(kind, bank, episodes, length, recipe), most) for kind in kinds}
    return object_schema(edits)


def edits_in(reply: Reply, kinds: Sequence[Kind], recipes: bool = False) -> list[Edit]:
    if reply.stop != "done":
        raise NoUsableAnswer(_CUT_SHORT[reply.stop])
    try:
        answer = _Answer.model_validate_json(json_in(reply.text))
    except ValidationError as error:
        raise NoUsableAnswer(f"it is not the JSON asked for ({problems_in(error)}).") from None
    return [_as_edit(kind, edit, recipes) for kind in kinds for edit in getattr(answer, f"{kind}s")]


def json_in(text: str) -> str:
    """A server that does not enforce the schema may let the model wrap its JSON in a fence."""
    return text[text.find("{") : text.rfind("}") + 1]


def _as_edit(kind: Kind, edit: _Edit, recipes: bool) -> Edit:
    # Only words are taken: scores, pins and sources are not the model's to write.
    given = edit.model_extra or {}
    wanted = (*KINDS[kind].text_fields, *["recipe"] * (recipes and kind == "skill"))
    content = {name: given[name] for name in wanted if given.get(name)}
    return Edit(
        op=edit.op, kind=kind, targets=edit.targets, content=content, episodes=edit.episodes
    )


def _edit(
    kind: Kind, bank: Bank, episodes: Sequence[str], length: int, recipe: Data | None
) -> Data:
    ids = [entry.id for entry in bank.entries.values() if entry.kind == kind]
    fields: Data = {"op": _one_of(get_args(_Op) if ids and episodes else ["add"])}
    if ids:
        fields["targets"] = _list(_one_of(ids), len(ids))
    if episodes:
        fields["episodes"] = _list(_one_of(episodes), len(episodes))
    # Every edit rests on something: on episodes or, in a transfer, on other skills.
    fields["episodes" if episodes else "targets"]["minItems"] = 1
    for name in KINDS[kind].text_fields:
        longest = min(length, _LONGEST_TITLE) if name == "title" else length
        fields[name] = {"type": "string", "maxLength": longest}
    return object_schema(fields | ({"recipe": recipe} if recipe and kind == "skill" else {}))


def _one_of(choices: Sequence[str]) -> Data:
    return {"type": "string", "enum": list(choices)}


def _list(item: Data, most: int) -> Data:
    return {"type": "array", "items": item, "maxItems": most}


def object_schema(fields: Data) -> Data:
    return {
        "type": "object",
        "properties": fields,
        "required": list(fields),
        "additionalProperties": False,
    }
