"""What a script for the Claude server can answer with: `answer(text("Hm."), call("finish"))`."""

import json
from dataclasses import dataclass


@dataclass(frozen=True)
class Answer:
    blocks: tuple
    stop: str
    usage: dict
    stop_details: dict | None = None
    breaks: bool = False
    """The stream ends before its stop reason and its count of the output."""


@dataclass(frozen=True)
class Fault:
    status: int
    """200 for one that strikes inside the stream."""
    type: str = ""
    message: str = ""
    retry_after: float | None = None


BAD_KEY = Fault(401, "authentication_error", "invalid API key")
NO_CREDIT = Fault(400, "invalid_request_error", "Your credit balance is too low.")
TOO_LONG = Fault(400, "invalid_request_error", "prompt is too long: 1000001 tokens > 1000000")
RATE_LIMIT = Fault(429, "rate_limit_error", "Rate limit exceeded.", retry_after=0)
OVERLOAD = Fault(529, "overloaded_error", "Overloaded")
OVERLOAD_IN_STREAM = Fault(200, "overloaded_error", "Overloaded")
CUT_STREAM = Fault(200, message="The response ends in good order, but early.")
DROPPED_CONNECTION = Fault(200, message="The connection closes in mid-response.")
PASSING_FAULTS = (RATE_LIMIT, OVERLOAD, OVERLOAD_IN_STREAM, CUT_STREAM, DROPPED_CONNECTION)


def answer(*blocks, stop=None, **usage):
    """`usage` takes the API's names, such as output_tokens; the rest is counted from lengths."""
    calls = any(block["type"] == "tool_use" for block in blocks)
    return Answer(blocks, stop or ("tool_use" if calls else "end_turn"), usage)


def text(words):
    return {"type": "text", "text": words}


def thinking(words, *, signed=True):
    return {"type": "thinking", "thinking": words, "signed": signed}


def call(tool, /, **arguments):
    return written_call(tool, json.dumps(arguments))


def written_call(tool, arguments):
    """A call whose arguments are given as text, so they can be cut or malformed."""
    return {"type": "tool_use", "name": tool, "json": arguments}


def default_script(body):
    if schema := body.get("output_config", {}).get("format", {}).get("schema"):
        return answer(text(json.dumps(minimal_instance(schema))))
    tools = {tool["name"]: tool["input_schema"] for tool in body.get("tools", ())}
    if not tools:
        return answer(text("I have nothing to add."))
    if "simulate_action" in tools:
        chosen = call("simulate_action", x=-4.0, y=4.0, radius=0.3)
    else:
        name, schema = next(iter(tools.items()))
        chosen = call(name, **minimal_instance(schema))
    thoughts = [thinking("One more experiment.")] if "thinking" in body else []
    return answer(*thoughts, text("I will try this."), chosen)


def minimal_instance(schema, root=None):
    root = root or schema
    if "$ref" in schema:
        return minimal_instance(root["$defs"][schema["$ref"].rpartition("/")[2]], root)
    if choices := schema.get("anyOf") or schema.get("allOf"):
        return minimal_instance(choices[0], root)
    if "const" in schema:
        return schema["const"]
    if "enum" in schema:
        return schema["enum"][0]
    if schema["type"] == "object":
        required = schema.get("required", ())
        return {name: minimal_instance(schema["properties"][name], root) for name in required}
    if schema["type"] == "array":
        return [minimal_instance(schema["items"], root) for _ in range(schema.get("minItems", 0))]
    return {"string": "x", "integer": 1, "number": 1, "boolean": False, "null": None}[
        schema["type"]
    ]
