"""A tool is a typed function with a docstring; its schema and its checks derive from that."""

import inspect
import json
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, Literal, TypeVar, get_type_hints

from pydantic import BaseModel, ConfigDict, ValidationError, create_model

from engine.models.chat import ToolCall, ToolSpec
from engine.values import Data, Value


class Trial(Value):
    """An action that was simulated: all that a replay needs, and how it came out."""

    action: Data
    solved: bool
    steps: int


class ToolResult(Value):
    summary: str
    """The gist in one line, which heads the text."""
    data: Data = {}
    trial: Trial | None = None
    verdict: Literal["won", "lost"] | None = None
    """Set when this result ends the episode."""
    is_error: bool = False
    malformed: bool = False
    """No tool ran: there was no call, no such tool, or the arguments did not fit it."""

    @property
    def text(self) -> str:
        lines = (
            f"{key}: {json.dumps(value, ensure_ascii=False)}" for key, value in self.data.items()
        )
        return "\n".join([self.summary, *lines])


Result = TypeVar("Result")
Tool = Callable[..., ToolResult]
"""Its first parameter is what it works on; the Actor supplies the others."""


class BadCall(Exception):
    """Raised by a tool to tell the Actor exactly what was wrong with its call."""


def refused(problem: str, malformed: bool = False) -> ToolResult:
    return ToolResult(summary=problem, is_error=True, malformed=malformed)


@cache
def spec_of(tool: Callable[..., object]) -> ToolSpec:
    schema = _arguments_of(tool).model_json_schema()
    for part in (schema, *schema["properties"].values()):
        part.pop("title", None)
    description = " ".join((tool.__doc__ or "").split())
    return ToolSpec(name=tool.__name__, description=description, parameters=schema)


def run_tool(tools: Sequence[Tool], subject: object, call: ToolCall) -> ToolResult:
    try:
        tool = bound(tools, call)
    except BadCall as error:
        return refused(str(error), malformed=True)
    try:
        return tool(subject)
    except BadCall as error:
        return refused(str(error))


def bound(tools: Sequence[Callable[..., Result]], call: ToolCall) -> Callable[[object], Result]:
    """The tool that a call names, with its arguments checked and filled in."""
    by_name = {tool.__name__: tool for tool in tools}
    tool = by_name.get(call.name)
    if tool is None:
        raise BadCall(f"There is no tool {call.name[:80]!r}. The tools are: {', '.join(by_name)}.")
    try:
        # Strict, as JSON: neither true nor "1.5" passes for a number.
        arguments = _arguments_of(tool).model_validate_json(json.dumps(call.arguments), strict=True)
    except ValidationError as error:
        raise BadCall(f"Bad arguments for {call.name}: {problems_in(error)}.") from None
    return partial(tool, **dict(arguments))


def problems_in(error: ValidationError) -> str:
    """The first few problems, each with the field that it is in."""
    return "; ".join(
        f"{'.'.join(map(str, problem['loc']))[:80]}: {problem['msg']}".removeprefix(": ")
        for problem in error.errors()[:6]
    )


@cache
def _arguments_of(tool: Callable[..., object]) -> type[BaseModel]:
    types = get_type_hints(tool, include_extras=True)
    _subject, *parameters = inspect.signature(tool).parameters.values()
    fields: dict[str, Any] = {
        each.name: (types[each.name], ... if each.default is each.empty else each.default)
        for each in parameters
    }
    config = ConfigDict(extra="forbid", allow_inf_nan=False)
    return create_model(tool.__name__, __config__=config, **fields)
