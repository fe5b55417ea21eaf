"""What one Claude model accepts, as the API itself tells it."""

from anthropic import APIStatusError, AsyncAnthropic
from anthropic.types import ModelInfo

from engine.errors import LastingFault
from engine.models.chat import Limits
from engine.models.options import ModelOptions, limits_for
from engine.values import Data, Value

_USUAL = Limits(window=200_000, reply=16_000)
_LEAST_THINKING_BUDGET = 1024
_NO_SUCH_ENDPOINT = (404, 405, 501)


class Profile(Value):
    limits: Limits
    thinking: Data | None


async def fetch_profile(client: AsyncAnthropic, model: str, options: ModelOptions) -> Profile:
    info = await _info(client, model)
    if info and info.lifecycle == "retired":
        raise LastingFault(f"{model} is retired. Use --model claude, or another id.")
    # Where a gateway states no limit, the user's word is taken.
    most = Limits(
        window=(info and info.max_input_tokens) or options.window or _USUAL.window,
        reply=(info and info.max_tokens) or options.reply_tokens or _USUAL.reply,
    )
    limits = limits_for(model, options, usual=_USUAL, most=most)
    return Profile(limits=limits, thinking=_thinking(model, info, options.think, limits.reply))


async def _info(client: AsyncAnthropic, model: str) -> ModelInfo | None:
    """None from a gateway that does not describe its models."""
    try:
        info = await client.models.retrieve(model, timeout=30)
    except APIStatusError as error:
        if error.status_code not in _NO_SUCH_ENDPOINT or await _lists_only_others(client, model):
            raise
        return None
    return info if isinstance(info, ModelInfo) else None


async def _lists_only_others(client: AsyncAnthropic, model: str) -> bool:
    try:
        page = await client.models.list(limit=1000, timeout=30)
    except APIStatusError:
        return False
    return bool(page.data) and all(each.id != model for each in page.data)


def _thinking(model: str, info: ModelInfo | None, think: bool | None, reply: int) -> Data | None:
    adaptive = {"type": "adaptive", "display": "summarized"}
    if info is None or info.capabilities is None:
        return adaptive if think else None
    accepts = info.capabilities.thinking.types
    if think is False:
        if accepts.disabled.supported:
            return {"type": "disabled"}
        if accepts.between_tools.supported:
            return {"type": "between_tools"}
        raise LastingFault(f"{model} always thinks. Leave out --no-think.")
    if accepts.adaptive.supported:
        return adaptive
    if think is None:
        return None
    if not accepts.enabled.supported:
        raise LastingFault(f"{model} cannot think. Leave out --think.")
    if reply // 2 < _LEAST_THINKING_BUDGET:
        raise LastingFault(
            f"{model} needs room to think. Raise --reply-tokens to {2 * _LEAST_THINKING_BUDGET}."
        )
    return {"type": "enabled", "budget_tokens": reply // 2}
