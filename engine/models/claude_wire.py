"""Claude's dialect: a conversation as its request, and its messages and errors as ours."""

import re
from itertools import pairwise

from anthropic import APIError, APIStatusError, transform_schema

from engine.core.chat import FREE, PassingFault, Reply, Request, Stop, ToolCall, Usage, UserMessage
from engine.core.errors import LastingFault
from engine.core.values import Data, quoted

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


# An error inside a stream comes under status 200, so its type has to tell.
_STATUS_OF_TYPE = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
}


def is_too_long(error: APIError) -> bool:
    if not isinstance(error, APIStatusError):
        return False
    said = re.search(r"prompt is too long|exceeds? .*context", _said(error), re.IGNORECASE)
    return _status(error) == 413 or (_status(error) == 400 and said is not None)


def fault_of(error: APIError, model: str, key: str, usage: Usage = FREE) -> Exception:
    """Raise it outside the `except` block: the SDK's error may hold the key."""
    if not isinstance(error, APIStatusError):
        return PassingFault(
            f"The connection to Claude at {error.request.url.host} failed. "
            "Check the network, and ANTHROPIC_BASE_URL if it is set.",
            usage=usage,
            reached=not type(error.__cause__).__name__.startswith("Connect"),
        )
    status, said = _status(error), said_in(error, key)
    # A spent allowance can come as a 429, like a rate limit.
    spent = "spend_limit" in (error.error_code or "") or re.search("credit bal|usage limit", said)
    if status == 402 or spent:
        return LastingFault(
            f"The Claude account cannot pay ({said}). "
            "Add credit or raise its limit in the Claude Console."
        )
    if status in (408, 409, 429) or status >= 500:
        seconds = error.response.headers.get("retry-after", "")
        wait = float(seconds) if re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", seconds) else None
        return PassingFault(f"Claude is busy or down ({said}).", wait=wait, usage=usage)
    if status in (401, 403):
        return LastingFault(
            f"Claude refused the key ({said}). Set ANTHROPIC_API_KEY to one that may use {model}."
        )
    if status == 404:
        return LastingFault(
            f"Claude has no model {model} ({said}). "
            "Check the id, and ANTHROPIC_BASE_URL if it is set, or use --model claude."
        )
    return LastingFault(
        f"Claude rejected the request ({said}). "
        "Check --reply-tokens and --think, or try another model."
    )


def said_in(error: APIError, key: str) -> str:
    said = _said(error) if isinstance(error, APIStatusError) else error.message
    return quoted(said.replace(key, "[key]"))


def _status(error: APIStatusError) -> int:
    if error.status_code == 200:
        return _STATUS_OF_TYPE.get(str(error.type), 500)
    return error.status_code


def _said(error: APIStatusError) -> str:
    return str(error.api_message or f"status {error.status_code}")
