"""Episodes as the Evolver reads them, shortened by a fixed rule until they fit its window."""

import json
from collections.abc import Iterator, Sequence
from enum import IntEnum

from engine.core.chat import ToolCall
from engine.core.episode import Episode, Turn

_FIRST_TURNS, _LAST_TURNS = 2, 4
_REMARK, _RESULT = 200, 400


class Detail(IntEnum):
    FULL = 4
    """Everything that the Actor said and was told."""
    BRIEF = 3
    """The start of each remark, and the first line of each result but the scene."""
    CALLS = 2
    """No remarks."""
    ENDS = 1
    """Only the first and the last turns."""


def shorter_and_shorter(episodes: Sequence[Episode]) -> Iterator[tuple[Sequence[Episode], Detail]]:
    """First less detail, then fewer episodes, dropped from the end."""
    for detail in Detail:
        yield episodes, detail
    for kept in range(len(episodes) - 1, 0, -1):
        yield episodes[:kept], Detail.ENDS


def transcript(episode: Episode, detail: Detail, with_reward: bool) -> str:
    heading = f"## {episode.id}: {episode.verdict} at turn {len(episode.turns)}"
    if with_reward:
        heading += f", reward {episode.reward}"
        heading += "" if episode.score is None else f", score {episode.score:.2f}"
    if seen := episode.observation:
        heading += f"\nAt the start: {seen if detail > Detail.ENDS else _clipped(seen)}"
    turns = turns_text(episode, detail)
    left_out = len(turns) - _FIRST_TURNS - _LAST_TURNS
    if detail is Detail.ENDS and left_out > 1:
        turns[_FIRST_TURNS:-_LAST_TURNS] = [f"({left_out} turns left out)"]
    return "\n".join([heading, *turns])


def turns_text(episode: Episode, detail: Detail) -> list[str]:
    turns, told = [], 0
    for turn in episode.turns:
        hints = [f"A person hinted: {hint}" for hint in episode.hints[told : turn.hints]]
        turns.append("\n".join([*hints, _turn_text(turn, detail)]))
        told = turn.hints
    return turns


def call_text(call: ToolCall) -> str:
    arguments = (f"{k}={json.dumps(v, ensure_ascii=False)}" for k, v in call.arguments.items())
    return f"{call.name}({', '.join(arguments)})"


def _turn_text(turn: Turn, detail: Detail) -> str:
    assert turn.result
    call = call_text(turn.call) if turn.call else "no call"
    remark, result = turn.reply.text.strip(), turn.result.text
    if detail < Detail.FULL:
        # Actions mean little without what a first look showed, so that goes last.
        is_scene = call.endswith("()") and "objects" in turn.result.data and detail > Detail.ENDS
        call, result = call[:_REMARK], result if is_scene else _clipped(turn.result.summary)
        remark = remark[:_REMARK] if detail is Detail.BRIEF else ""
    said = "A person: " if turn.by_person else f"Actor: {remark}\n   " if remark else ""
    return f"{turn.number}. {said}{call} -> {result}"


def _clipped(text: str) -> str:
    return text if len(text) <= _RESULT else f"{text[:_RESULT]}…"
