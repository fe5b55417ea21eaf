"""Upper bounds on a prompt's tokens that need no tokenizer: no token is shorter than a byte."""

from engine.models.chat import Reply, Request, UserMessage

_PREAMBLE = 1000
"""Room for what a server adds to a prompt, such as its instructions on using tools."""


def most_tokens(request: Request) -> int:
    frame = request.model_dump_json(exclude={"messages"})
    return _PREAMBLE + len(frame.encode()) + sum(map(_most_in, request.messages))


def most_tokens_since_counted(request: Request) -> int:
    """Tighter for a long conversation: the server counted all that came before its last reply."""
    total = 0
    for message in reversed(request.messages):
        total += _most_in(message)
        if isinstance(message, Reply) and message.raw and message.usage.input_tokens:
            return total + message.usage.input_tokens
    return most_tokens(request)


def _most_in(message: UserMessage | Reply) -> int:
    size = len(message.model_dump_json(exclude={"raw"}).encode())
    # Thinking is shown as a summary, but is read again in full.
    return size + (message.usage.output_tokens if isinstance(message, Reply) else 0)
