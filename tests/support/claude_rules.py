"""The requests that Claude is documented to reject, and the models that the test server has."""

import hashlib
import json
import re

THINKING_TYPES = {
    "claude-sonnet-5-6": {"adaptive"},
    "claude-sonnet-5-5": {"adaptive", "between_tools"},
    "claude-opus-5-6": {"adaptive"},
    "claude-sonnet-4-6": {"adaptive", "enabled", "disabled"},
    "claude-haiku-4-5": {"enabled", "disabled"},
    "claude-unpriced": {"adaptive"},
}
"""One model for each combination that a client must handle; not a record of the real ones."""
EFFORTS = dict.fromkeys(THINKING_TYPES, ("low", "medium", "high", "max")) | {"claude-haiku-4-5": ()}
MOST_INPUT, MOST_OUTPUT = 1_000_000, 64_000

_BOUNDS = {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"}
_BOUNDS |= {"minLength", "maxLength", "maxItems"}


def signature(body, earlier, thought):
    signed = [body.get("system"), body.get("tools"), earlier, thought]
    return hashlib.sha256(json.dumps(signed, sort_keys=True).encode()).hexdigest()


def blocks_of(message):
    content = message["content"]
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def problems_in(body):
    for setting in {"temperature", "top_p", "top_k"} & body.keys():
        yield f"{setting} is not supported"
    if not 1 <= body.get("max_tokens", 0) <= MOST_OUTPUT:
        yield "max_tokens is out of range"
    if choice := body.get("tool_choice"):
        if choice["type"] in ("any", "tool"):
            yield "forced tool choice is not supported"
        if not body.get("tools"):
            yield "tool_choice needs tools"
    if thinking := body.get("thinking"):
        if thinking["type"] not in THINKING_TYPES[body["model"]]:
            yield f"thinking.type {thinking['type']} is not supported by this model"
        budget = thinking.get("budget_tokens", 0)
        if thinking["type"] == "enabled" and not 1024 <= budget < body["max_tokens"]:
            yield "thinking.budget_tokens is out of range"
    if body.get("output_config", {}).get("effort") not in (None, *EFFORTS[body["model"]]):
        yield "this effort is not supported by this model"
    yield from _in_schema(body.get("output_config", {}).get("format", {}).get("schema", {}))
    yield from _in_messages(body)


def _in_schema(schema):
    for bound in _BOUNDS & schema.keys():
        yield f"output_config: {bound} is not supported"
    if schema.get("type") == "object" and schema.get("additionalProperties") is not False:
        yield "output_config: additionalProperties must be false"
    named = [*schema.get("properties", {}).values(), *schema.get("$defs", {}).values()]
    items = [schema["items"]] if "items" in schema else []
    for part in (*named, *items, *schema.get("anyOf", ()), *schema.get("allOf", ())):
        yield from _in_schema(part)


def _in_messages(body):
    messages = body["messages"]
    if not messages or messages[-1]["role"] != "user":
        yield "prefill is not supported: the conversation must end with a user message"
    waiting, used = [], []
    for index, message in enumerate(messages):
        blocks = blocks_of(message)
        if not blocks:
            yield f"messages.{index}: content must not be empty"
        elif blocks[-1]["type"] == "thinking":
            yield f"messages.{index}: the final block cannot be thinking"
        results = [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
        if sorted(results) != sorted(waiting):
            yield f"messages.{index}: each tool_use needs one tool_result in the next message"
        if any(block["type"] != "tool_result" for block in blocks[: len(results)]):
            yield f"messages.{index}: tool_result blocks must come first"
        waiting = [block["id"] for block in blocks if block["type"] == "tool_use"]
        used += waiting
        for block in blocks:
            if problem := _in_block(block, body, messages[:index]):
                yield f"messages.{index}: {problem}"
    if len(set(used)) < len(used):
        yield "tool_use ids must be unique"


def _in_block(block, body, earlier):
    match block["type"]:
        case "text" if not block["text"].strip():
            return "text must not be empty"
        case "text" if block.keys() - {"type", "text", "citations", "cache_control"}:
            return "extra inputs are not permitted"
        case "tool_use" if not re.fullmatch(r"[\w-]+", block["id"]):
            return "tool_use.id is malformed"
        case "tool_use" if not isinstance(block.get("input"), dict) or not block.get("name"):
            return "tool_use needs a name, and an object as its input"
        case "tool_result" if block.get("is_error") and not block.get("content"):
            return "content cannot be empty if is_error is true"
        case "thinking" if block.get("signature") != signature(body, earlier, block["thinking"]):
            return "invalid signature in thinking block"
    return None
