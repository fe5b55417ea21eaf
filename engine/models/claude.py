"""Claude, through Anthropic's SDK."""

import json

import anthropic
from anthropic.types import Message

from engine.errors import LastingFault
from engine.models.bounds import most_tokens
from engine.models.chat import FREE, Limits, Listener, PassingFault, Reply, Request, Usage
from engine.models.claude_faults import fault_of, is_too_long, said_in
from engine.models.claude_profile import Profile, fetch_profile
from engine.models.claude_wire import body_of, reply_of
from engine.models.options import ModelOptions
from engine.models.prices import billed, dearest
from engine.models.quoting import one_line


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
        return reply.model_copy(update={"reason": one_line(reason)})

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
