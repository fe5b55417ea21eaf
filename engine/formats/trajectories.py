"""One of the HExA authors' trajectory files."""

import ast
import re
import warnings
from collections.abc import Iterator
from typing import Annotated, Any, NamedTuple

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field
from pydantic_core import from_json, to_json

from engine.core.chat import ToolCall
from engine.core.settings import GATE_SEEDS
from engine.core.values import Data
from engine.tasks.puzzles.puzzle import SUBMIT
from levels.placement import Placement

MOST_STEPS = 500
LONGEST_ARGUMENTS = 2_000

_ACTION = re.compile(r"\s*(\w{1,80})\s*(?:\((.*)\)\s*)?", re.DOTALL)
_WRITTEN_CALL = re.compile(r"^Action: (\w{1,80}) *\nAction Input: (.*)\nObservation: ?", re.M)
_UNREACHABLE = re.compile("error communicating with", re.IGNORECASE)
_BAD_CALL = re.compile("unknown|invalid|argument|pars|missing|must|required", re.IGNORECASE)

_Words = Annotated[str, BeforeValidator(lambda text: "" if text is None else text)]


class Step(NamedTuple):
    thought: str
    call: ToolCall | None
    observation: str


class _Theirs(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class _Entry(_Theirs):
    thought: _Words = ""
    action: _Words = ""
    observation: _Words


def _named(step: object) -> object:
    if isinstance(step, list) and len(step) == 3:
        return dict(zip(_Entry.model_fields, step, strict=True))
    if not isinstance(step, dict):
        raise ValueError("a step is a thought, an action and an observation, as an object or list")
    return step


class Trajectory(_Theirs):
    seed: int = Field(ge=0, lt=GATE_SEEDS)
    success: bool
    iterations: int | None = Field(default=None, ge=0, le=MOST_STEPS)
    trajectory: list[Annotated[_Entry, BeforeValidator(_named)]] = Field(max_length=MOST_STEPS)
    action: Any = None
    """The final placement."""
    raw_response: _Words = ""
    """The end of the whole exchange, in runs that kept only the tools' names in their steps."""

    def steps(self) -> Iterator[Step]:
        """Their older runs left some steps inside the observation of the one before."""
        for entry in self.trajectory:
            observation, *later = _WRITTEN_CALL.split(entry.observation)
            thought, call = entry.thought, call_in(entry.action)
            if call is None and entry.action:
                thought = f"{thought}\n{entry.action}".strip()
            if call and "(" not in entry.action:
                call = ToolCall(name=call.name, arguments=self._recalled(call.name, observation))
            for name, arguments, answer in zip(later[::3], later[1::3], later[2::3], strict=True):
                observation, _, next_thought = observation.partition("\nThought:")
                yield Step(thought, call, observation.rstrip())
                call = ToolCall(name=name, arguments=_literal(arguments) or {})
                thought, observation = next_thought.strip(), answer
            yield Step(thought, call, observation)

    @property
    def fault(self) -> str:
        """Why it is neither a win nor a loss, if it is not."""
        if not self.trajectory:
            return "no step was recorded"
        last = self.trajectory[-1]
        if self.success:
            return ""
        if _UNREACHABLE.search(last.thought) or last.action.strip() == f"{SUBMIT}({{}})":
            return "an outage: the model became unreachable"
        answer = last.observation.strip().partition("\n")[0][:200]
        failed = answer.startswith("ERROR") and not _BAD_CALL.search(answer)
        return f"an outage: {answer}" if failed else ""

    def _recalled(self, name: str, observation: str) -> Data:
        """The arguments of a bare name, where the file has them elsewhere beyond doubt."""
        if name == SUBMIT and isinstance(self.action, list) and len(self.action) == 3:
            return dict(zip(Placement._fields, self.action, strict=True))
        text, answer = self.raw_response[-20_000:], observation.strip()
        found = {
            call[2]
            for call in _WRITTEN_CALL.finditer(text)
            if call[1] == name and answer and text.startswith(answer, call.end())
        }
        return _literal(found.pop()) or {} if len(found) == 1 else {}


def call_in(action: str) -> ToolCall | None:
    """From `name({'x': 1})` or a bare name. Nothing is ever evaluated."""
    match = _ACTION.fullmatch(action[: 2 * LONGEST_ARGUMENTS])
    if not match or (arguments := _literal(match[2] or "{}")) is None:
        return None
    return ToolCall(name=match[1], arguments=arguments)


def _literal(text: str) -> Data | None:
    if len(text) > LONGEST_ARGUMENTS or text.count("[") + text.count("{") + text.count("(") > 20:
        return None
    try:
        with warnings.catch_warnings(action="ignore"):
            value = from_json(to_json(ast.literal_eval(text.strip())), allow_inf_nan=False)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError, OverflowError):
        return None
    return value if isinstance(value, dict) else None
