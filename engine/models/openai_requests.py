"""A conversation in the dialect of chat completions."""

import json
from itertools import pairwise

from engine.core.chat import Reply, Request, UserMessage
from engine.core.values import Data
from engine.models import prompted_tools


def body_of(request: Request, *, native_tools: bool) -> Data:
    body: Data = {}
    system, schema = request.system, request.answer_schema
    if schema is not None:
        # Some servers enforce a schema without showing it to the model, and some ignore it.
        written = json.dumps(schema, separators=(",", ":"), ensure_ascii=False)
        system += f"\n\nReply in JSON of this schema: {written}"
    elif request.tools and native_tools:
        body["tools"] = [{"type": "function", "function": t.model_dump()} for t in request.tools]
    elif request.tools:
        schema = prompted_tools.call_schema(request.tools)
        system += f"\n\n{prompted_tools.instructions(request.tools)}"
    if schema is not None:
        named = {"name": "answer", "schema": schema, "strict": True}
        body["response_format"] = {"type": "json_schema", "json_schema": named}
    messages = (
        _native(request) if native_tools else map(prompted_tools.as_message, request.messages)
    )
    first = [{"role": "system", "content": system.strip()}] if system.strip() else []
    return body | {"messages": [*first, *messages]}


def _native(request: Request) -> list[Data]:
    messages: list[Data] = []
    used = {""}
    for before, message in pairwise((None, *request.messages)):
        if not isinstance(message, UserMessage):
            continue
        calls, answers = [], []
        for answer in message.answers:
            # A call that was read from text has no id. Mistral's models need nine characters.
            id_ = f"call{len(used):05}" if answer.call.id in used else answer.call.id
            used.add(id_)
            function = {"name": answer.call.name, "arguments": json.dumps(answer.call.arguments)}
            calls.append({"id": id_, "type": "function", "function": function})
            answers.append({"role": "tool", "tool_call_id": id_, "content": answer.text})
        if isinstance(before, Reply):
            messages += [_assistant(before, calls), *answers]
        if message.text or not answers:
            messages.append({"role": "user", "content": message.text})
    return messages


def _assistant(reply: Reply, calls: list[Data]) -> Data:
    # Some servers reject a message with nothing in it.
    message: Data = {"role": "assistant", "content": reply.text or ("" if calls else "(empty)")}
    if calls:
        message["tool_calls"] = calls
    for kept in reply.raw:
        if details := kept.get("reasoning_details"):
            message["reasoning_details"] = details
        elif calls and (field := kept.get("thinking_field")):
            message[field] = reply.thinking
    return message
