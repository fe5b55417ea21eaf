"""Claude, through Anthropic's SDK."""

import json

import anthropic
from anthropic import APIStatusError, AsyncAnthropic
from anthropic.types import Message, ModelInfo

from engine.core.chat import (
    FREE,
    Limits,
    Listener,
    ModelOptions,
    PassingFault,
    Reply,
    Request,
    Usage,
)
from engine.core.errors import LastingFault
from engine.core.values import Data, Value, quoted
from engine.models.claude_wire import body_of, fault_of, is_too_long, reply_of, said_in
from engine.models.limits import limits_for, most_tokens
from engine.models.prices import billed, dearest


class Claude:
    def __init__(self, model: str, options: ModelOptions, key: str) -> None:
        self._model, self._options, self._key = model, options, key
        self._profile: Profile | None = None
        timeout = anthropic.Timeout(300, connect=10)
        try:
            self._client = anthropic.AsyncAnthropic(api_key=key, max_retries=0, timeout=timeout)
        except Exception as error:
            raise LastingFault(
                f"The Claude client cannot start ({type(error).__name__}). "
                "Check ANTHROPIC_BASE_URL and any proxy variable."
            ) from None
        # Both load on first use, which would otherwise be on the event loop.
        _ = self._client.messages, self._client.models
        dearest(model, input_tokens=1, output_tokens=1)

    async def check(self) -> Limits:
        try:
            self._profile = await fetch_profile(self._client, self._model, self._options)
            return self._profile.limits
        except anthropic.APIError as error:
            fault = fault_of(error, self._model, self._key)
        raise fault

    async def reply(self, request: Request, listener: Listener) -> Reply:
        if self._profile is None:
            await self.check()
        assert self._profile is not None
        body = body_of(request)
        body.update(model=self._model, max_tokens=self._profile.limits.reply)
        if self._profile.thinking:
            body["thinking"] = self._profile.thinking

        message: Message | None = None
        fault: Exception | None = None
        try:
            async with self._client.messages.stream(**body) as stream:
                async for event in stream:
                    if event.type == "message_start":
                        message = stream.current_message_snapshot  # The stream fills it in.
                    elif event.type == "text":
                        listener("text", event.text)
                    elif event.type == "thinking":
                        listener("thinking", event.thinking)
                    elif event.type == "input_json":
                        listener("call", event.partial_json)
        except anthropic.APIError as error:
            if is_too_long(error):
                reason = said_in(error, self._key)
                return Reply(stop="context_full", reason=reason, usage=self._usage(message))
            fault = fault_of(error, self._model, self._key, self._usage(message))
        except json.JSONDecodeError:
            pass  # The stream broke off inside an event.
        except ValueError as error:
            if "Unable to parse tool parameter JSON" not in str(error):
                raise
            return Reply(stop="unparsed", usage=self._usage(message))
        if fault is not None:
            raise fault
        if message is None or message.stop_reason is None:
            raise PassingFault(
                "Claude's reply broke off.", usage=self._usage(message), reached=True
            )
        blocks = [block.to_dict(exclude_none=True) for block in message.content]
        details = message.stop_details.to_dict() if message.stop_details else {}
        reason = ": ".join(str(details[k]) for k in ("category", "explanation") if details.get(k))
        reply = reply_of(blocks, message.stop_reason, self._usage(message))
        return reply.model_copy(update={"reason": quoted(reason)})

    def ceiling(self, request: Request) -> Usage:
        assert self._profile is not None, "check() comes first"
        return self.priced(most_tokens(request), self._profile.limits.reply)

    def priced(self, input_tokens: int, output_tokens: int) -> Usage:
        return dearest(self._model, input_tokens=input_tokens, output_tokens=output_tokens)

    async def close(self) -> None:
        await self._client.close()

    def _usage(self, message: Message | None) -> Usage:
        if message is None:
            return FREE
        reported = message.usage.to_dict(exclude_none=True)
        # The count of the output comes only with the stream's end.
        return billed(self._model, reported | ({} if message.stop_reason else {"output_tokens": 0}))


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
