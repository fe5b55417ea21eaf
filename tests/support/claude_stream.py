"""An answer as the events that Claude streams."""

import json

from tests.support.claude_rules import signature


def events_of(answer, body):
    usage = _counted(answer, body) | answer.usage
    message = {
        "id": "msg_test",
        "type": "message",
        "role": "assistant",
        "model": body["model"],
        "content": [],
        "stop_reason": None,
        "usage": usage | {"output_tokens": 1},
    }
    yield {"type": "message_start", "message": message}
    yield {"type": "ping"}
    for index, block in enumerate(answer.blocks):
        start, deltas = _opened(block, f"toolu_{len(body['messages'])}_{index}", body)
        yield {"type": "content_block_start", "index": index, "content_block": start}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    if answer.breaks:
        return
    yield {
        "type": "message_delta",
        "delta": {"stop_reason": answer.stop, "stop_details": answer.stop_details},
        "usage": {"output_tokens": usage["output_tokens"]},
    }
    yield {"type": "message_stop"}


def _opened(block, call_id, body):
    if block["type"] == "text":
        return {"type": "text", "text": ""}, _deltas("text_delta", "text", block["text"])
    if block["type"] == "tool_use":
        start = {"type": "tool_use", "id": call_id, "name": block["name"], "input": {}}
        return start, _deltas("input_json_delta", "partial_json", block["json"])
    deltas = _deltas("thinking_delta", "thinking", block["thinking"])
    if block["signed"]:
        signed = signature(body, body["messages"], block["thinking"])
        deltas.append({"type": "signature_delta", "signature": signed})
    return {"type": "thinking", "thinking": "", "signature": ""}, deltas


def _deltas(kind, field, whole):
    return [{"type": kind, field: whole[at : at + 16]} for at in range(0, len(whole), 16)]


def _counted(answer, body):
    """Four characters a token. With caching, the request before this one is read from the cache."""

    def tokens(messages):
        prompt = [body.get("system"), body.get("tools"), messages]
        return len(json.dumps(prompt, ensure_ascii=False)) // 4

    total, earlier = tokens(body["messages"]), body["messages"][:-2]
    written = min(body["max_tokens"], len(json.dumps(answer.blocks)) // 4 + 1)
    if "cache_control" not in body or "input_tokens" in answer.usage:
        return {"input_tokens": total, "output_tokens": written}
    cached = tokens(earlier) if earlier else 0
    return {
        "input_tokens": 0,
        "cache_read_input_tokens": cached,
        "cache_creation_input_tokens": total - cached,
        "output_tokens": written,
    }
