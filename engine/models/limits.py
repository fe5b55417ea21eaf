"""A model's limits, and counting tokens with no tokenizer: none is shorter than a byte."""

import re
from collections.abc import Callable

from engine.core.chat import Limits, ModelOptions, Reply, Request
from engine.core.errors import LastingFault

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


def limits_for(name: str, options: ModelOptions, *, usual: Limits, most: Limits) -> Limits:
    window = options.window or min(usual.window, most.window)
    reply = options.reply_tokens or max(1, min(usual.reply, most.reply, window // 4))
    if window > most.window:
        raise LastingFault(
            f"The window of {name} is at most {most.window} tokens. Lower --window to that or less."
        )
    if reply >= window:
        raise LastingFault(
            f"A reply of {reply} tokens leaves no room for a prompt in a window of {window}. "
            "Lower --reply-tokens, or raise --window."
        )
    if reply > most.reply:
        raise LastingFault(
            f"A reply by {name} is at most {most.reply} tokens. "
            "Lower --reply-tokens to that or less."
        )
    return Limits(window=window, reply=reply)
