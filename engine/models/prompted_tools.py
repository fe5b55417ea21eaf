"""Tools for a model that has none: described in the prompt, and called in constrained JSON."""

import json
from collections.abc import Sequence
from importlib.resources import files
from string import Template

from engine.core.chat import Reply, ToolCall, ToolSpec, UserMessage
from engine.core.literals import json_value
from engine.core.values import Data, Value


class _Written(Value):
    note: str
    tool: str
    arguments: Data


def instructions(tools: Sequence[ToolSpec]) -> str:
    lines = (
        f"- {tool.name}: {tool.description} {json.dumps(tool.parameters.get('properties', {}))}"
        for tool in tools
    )
    template = files("engine.models").joinpath("prompted_tools.txt").read_text(encoding="utf-8")
    return Template(template).substitute(tools="\n".join(lines)).strip()


def call_schema(tools: Sequence[ToolSpec]) -> Data:
    return {"anyOf": [_schema_of(tool) for tool in tools]}


def with_call(reply: Reply) -> Reply:
    """The reply, its JSON taken apart into a remark and a call. Any other is left to the reader."""
    try:
        written = _Written.model_validate(json_value(reply.text))
    except ValueError:
        return reply
    call = ToolCall(name=written.tool, arguments=written.arguments)
    return reply.model_copy(update={"text": written.note, "calls": (call,)})


def as_message(message: UserMessage | Reply) -> Data:
    if isinstance(message, Reply):
        calls = (
            _Written(note=message.text, tool=call.name, arguments=call.arguments).model_dump_json()
            for call in message.calls
        )
        return {"role": "assistant", "content": "\n".join(calls) or message.text}
    return {"role": "user", "content": message.in_words}


def _schema_of(tool: ToolSpec) -> Data:
    properties = {
        "note": {"type": "string", "maxLength": 300},
        "tool": {"const": tool.name},
        "arguments": {"properties": {}, **tool.parameters, "additionalProperties": False},
    }
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }
