"""What a user may set about a model, and how that is held against what the model allows."""

from engine.errors import LastingFault
from engine.models.chat import Limits
from engine.values import Value


class ModelOptions(Value):
    """None leaves a setting to a default that suits the model."""

    window: int | None = None
    reply_tokens: int | None = None
    think: bool | None = None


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
