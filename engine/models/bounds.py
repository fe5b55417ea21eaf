"""Counting tokens with no tokenizer: estimates, and bounds, as none is shorter than a byte."""

import re
from collections.abc import Callable

from engine.models.chat import Reply, Request

_PREAMBLE = 1000
"""Room for what a server adds to a prompt, such as its instructions on using tools."""


def estimate_tokens(text: str) -> int:
    """On the high side: many models take a token for each digit and mark."""
    return len(re.findall(r"[A-Za-z]{1,4}|\S", text))


def likely_tokens(request: Request) -> int:
    return _tokens(request, estimate_tokens, 0)


def most_tokens(request: Request) -> int:
    return _tokens(request, lambda text: len(text.encode()), _PREAMBLE)


def _tokens(request: Request, count: Callable[[str], int], preamble: int) -> int:
    """The server has counted all that came before its last reply."""
    total = 0
    for message in reversed(request.messages):
        total += count(message.model_dump_json(exclude={"raw", "usage"}))
        if isinstance(message, Reply):
            total += message.usage.output_tokens  # Thinking is a summary here, but read in full.
            if message.usage.input_tokens and not message.usage.estimated_tokens:
                return total + message.usage.input_tokens
    return total + preamble + count(request.model_dump_json(exclude={"messages"}))
