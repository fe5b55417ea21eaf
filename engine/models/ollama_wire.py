"""A conversation in Ollama's dialect."""

import json

from engine.models import prompted_tools
from engine.models.chat import Reply, Request, ToolSpec, UserMessage
from engine.values import Data

_BOUNDS = ("minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum", "minItems", "maxItems")


def body_of(request: Request, *, native_tools: bool) -> Data:
    body: Data = {}
    system = request.system
    if request.answer_schema is not None:
        # Ollama enforces a format without showing it to the model.
        body["format"] = request.answer_schema
        schema = json.dumps(request.answer_schema, separators=(",", ":"), ensure_ascii=False)
        system += f"\n\nReply in JSON of this schema: {schema}"
    elif request.tools and native_tools:
        body["tools"] = [_tool(tool) for tool in request.tools]
    elif request.tools:
        body["format"] = prompted_tools.call_schema(request.tools)
        system += f"\n\n{prompted_tools.instructions(request.tools)}"

    body["messages"] = [{"role": "system", "content": system.strip()}] if system.strip() else []
    for message in request.messages:
        body["messages"] += (
            _native(message) if native_tools else [prompted_tools.as_message(message)]
        )
    return body


def _native(message: UserMessage | Reply) -> list[Data]:
    if isinstance(message, Reply):
        calls = [{"function": call.model_dump(exclude={"id"})} for call in message.calls]
        said = {"content": message.text, "thinking": message.thinking, "tool_calls": calls}
        return [{"role": "assistant", **said}]
    messages = [
        {"role": "tool", "tool_name": answer.call.name, "content": answer.text}
        for answer in message.answers
    ]
    if message.text or not messages:
        messages.append({"role": "user", "content": message.text})
    return messages


def _tool(tool: ToolSpec) -> Data:
    arguments = tool.parameters.get("properties", {})
    properties = {name: _with_bounds_in_words(schema) for name, schema in arguments.items()}
    parameters = {**tool.parameters, "properties": properties}
    function = {"name": tool.name, "description": tool.description, "parameters": parameters}
    return {"type": "function", "function": function}


def _with_bounds_in_words(schema: Data) -> Data:
    """The client strips bounds from a tool's schema, but keeps descriptions."""
    bounds = ", ".join(f"{key} {schema[key]}" for key in _BOUNDS if key in schema)
    if not bounds:
        return schema
    return {**schema, "description": f"{schema.get('description', '')} ({bounds})".strip()}
