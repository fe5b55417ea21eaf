"""A conversation in Claude's dialect, and its messages as replies."""

from itertools import pairwise

from anthropic import transform_schema

from engine.models.chat import Reply, Request, Stop, ToolCall, Usage, UserMessage
from engine.values import Data

_STOPS: dict[str, Stop] = {
    "end_turn": "done",
    "stop_sequence": "done",
    "tool_use": "done",
    "max_tokens": "cut",
    "pause_turn": "cut",
    "schema_enforcement_failed": "unparsed",
    "refusal": "refusal",
    "model_context_window_exceeded": "context_full",
}
_NOTHING = "(empty)"
"""Stands where there is nothing to say, since Claude rejects empty content."""


def body_of(request: Request) -> Data:
    body: Data = {"messages": _messages(request)}
    if request.system.strip():
        body["system"] = request.system
    if request.tools:
        body["tools"] = [
            {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
            for tool in request.tools
        ]
        body["tool_choice"] = {"type": "auto", "disable_parallel_tool_use": True}
        # Writing to the cache costs extra, and pays only where the conversation will go on.
        body["cache_control"] = {"type": "ephemeral"}
    if request.answer_schema is not None:
        schema = transform_schema(request.answer_schema)
        body["output_config"] = {"format": {"type": "json_schema", "schema": schema}}
    return body


def reply_of(blocks: list[Data], stop_reason: str, usage: Usage) -> Reply:
    stop = _STOPS.get(stop_reason, "cut")
    calls = tuple(
        ToolCall(id=block["id"], name=block["name"], arguments=block.get("input", {}))
        for block in blocks
        if block["type"] == "tool_use" and stop == "done"
    )
    return Reply(
        text="".join(block.get("text", "") for block in blocks),
        thinking="".join(block.get("thinking", "") for block in blocks),
        calls=calls,
        stop=stop,
        usage=usage,
        raw=tuple(blocks),
    )


def _messages(request: Request) -> list[Data]:
    messages: list[Data] = []
    for position, (before, message) in enumerate(pairwise((None, *request.messages))):
        if not isinstance(message, UserMessage):
            continue
        ids: list[str] = []
        if isinstance(before, Reply):
            # A reply without raw blocks is not Claude's own, and its ids may be empty or repeated.
            ids = [
                answer.call.id if before.raw else f"call_{position}_{number}"
                for number, answer in enumerate(message.answers)
            ]
            messages.append({"role": "assistant", "content": _reply_blocks(before, message, ids)})
        messages.append({"role": "user", "content": _user_blocks(message, ids)})
    return messages


def _reply_blocks(reply: Reply, after: UserMessage, ids: list[str]) -> list[Data]:
    written = reply.raw or (
        _text(reply.text),
        *(
            {"type": "tool_use", "id": id_, "name": each.call.name, "input": each.call.arguments}
            for id_, each in zip(ids, after.answers, strict=True)
        ),
    )
    blocks = [block for block in written if _may_return(block, ids)]
    if not blocks or blocks[-1]["type"] in ("thinking", "redacted_thinking"):
        blocks.append(_text(_NOTHING))
    return blocks


def _may_return(block: Data, answered: list[str]) -> bool:
    """A cut reply can end in a block that Claude would not take back."""
    match block["type"]:
        case "text":
            return bool(block["text"].strip())
        case "thinking":
            return bool(block.get("signature"))
        case "tool_use":
            return block["id"] in answered
    return True


def _user_blocks(message: UserMessage, ids: list[str]) -> list[Data]:
    blocks: list[Data] = [
        {
            "type": "tool_result",
            "tool_use_id": id_,
            "content": answer.text if answer.text.strip() else _NOTHING,
            "is_error": answer.is_error,
        }
        for id_, answer in zip(ids, message.answers, strict=True)
    ]
    if message.text.strip():
        blocks.append(_text(message.text))
    return blocks or [_text(_NOTHING)]


def _text(text: str) -> Data:
    return {"type": "text", "text": text}
