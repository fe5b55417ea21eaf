"""A model on an Ollama server."""

import re

from ollama import ChatResponse, ResponseError

from engine.errors import LastingFault
from engine.models import prompted_tools
from engine.models.bounds import most_tokens
from engine.models.chat import Limits, Listener, PassingFault, Reply, Request, Stop, ToolCall, Usage
from engine.models.ollama_client import Client
from engine.models.ollama_wire import body_of
from engine.models.options import ModelOptions, limits_for
from engine.models.quoting import one_line
from engine.values import Data, Value

_USUAL = Limits(window=32_768, reply=4096)
_USUAL_WHEN_THINKING = Limits(window=32_768, reply=8192)
_PATIENCE = 900
"""Seconds. Nothing is streamed while a model loads and reads, which on a CPU takes minutes."""
_STOP_OF_ERROR: dict[str, Stop] = {
    r"exceeds? .*context|longer than the context|context length exceeded": "context_full",
    r"pars\w+ .*tool.?call|tool.?call.* pars|XML syntax error|invalid character": "unparsed",
    r"token repeat limit": "cut",
}


class _Profile(Value):
    limits: Limits
    native_tools: bool
    think: bool | None
    """None for a model that cannot, since it would reject the setting."""


class Ollama:
    def __init__(self, model: str, options: ModelOptions) -> None:
        self._model, self._options = model, options
        self._client = Client(patience=_PATIENCE)
        self._profile: _Profile | None = None

    async def check(self) -> Limits:
        with self._client.faults(self._model):
            shown = await self._client.show(self._model)
        able, info, options = shown.capabilities or [], shown.modelinfo or {}, self._options
        if able and "completion" not in able:
            raise LastingFault(f"{self._model} cannot chat. Choose another from `ollama list`.")
        if options.think and "thinking" not in able:
            raise LastingFault(f"{self._model} cannot think. Leave out --think.")
        think = options.think is not False if "thinking" in able else None
        stated = info.get(f"{info.get('general.architecture')}.context_length")
        most = stated or options.window or _USUAL.window
        limits = limits_for(
            self._model,
            options,
            usual=_USUAL_WHEN_THINKING if think else _USUAL,
            most=Limits(window=most, reply=most),
        )
        self._profile = _Profile(limits=limits, native_tools="tools" in able, think=think)
        return limits

    async def reply(self, request: Request, listener: Listener) -> Reply:
        if self._profile is None:
            await self.check()
        assert self._profile is not None
        limits, native = self._profile.limits, self._profile.native_tools
        body = body_of(request, native_tools=native) | {
            "think": self._profile.think,
            "options": {"num_ctx": limits.window, "num_predict": limits.reply},
        }
        if native or not request.tools:
            return await self._stream(body, limits, listener)

        def as_call(kind: str, piece: str) -> None:
            listener("thinking" if kind == "thinking" else "call", piece)

        # The text is a call in JSON, of which only the remark is for people.
        reply = await self._stream(body, limits, as_call)
        return prompted_tools.with_call(reply) if reply.stop == "done" else reply

    def ceiling(self, request: Request) -> Usage:
        assert self._profile is not None, "check() comes first"
        limits = self._profile.limits
        prompt = min(most_tokens(request), limits.window)
        return self.priced(prompt, limits.reply)

    def priced(self, input_tokens: int, output_tokens: int) -> Usage:
        return Usage(input_tokens=input_tokens, output_tokens=output_tokens)

    async def close(self) -> None:
        await self._client.shut()

    async def _stream(self, body: Data, limits: Limits, listener: Listener) -> Reply:
        parts: list[ChatResponse] = []
        with self._client.faults(self._model):
            try:
                async for part in await self._client.chat(self._model, stream=True, **body):
                    parts.append(part)
                    if part.message.thinking:
                        listener("thinking", part.message.thinking)
                    if part.message.content:
                        listener("text", part.message.content)
            except ResponseError as error:
                for pattern, stop in _STOP_OF_ERROR.items():
                    if re.search(pattern, str(error.error), re.IGNORECASE):
                        said = {"reason": one_line(str(error.error))}
                        return _reply_of(parts, stop).model_copy(update=said)
                raise
        if not any(p.done or p.message.content or p.message.thinking for p in parts):
            raise PassingFault("Ollama answered with nothing.")
        return _reply_of(parts, _stop_of(parts, limits))


def _stop_of(parts: list[ChatResponse], limits: Limits) -> Stop:
    if not parts[-1].done:
        return "cut"  # This is how Ollama ends a model that keeps repeating itself.
    if parts[-1].done_reason != "length":
        return "done"
    return "cut" if (parts[-1].eval_count or 0) >= limits.reply else "context_full"


def _reply_of(parts: list[ChatResponse], stop: Stop) -> Reply:
    calls = tuple(
        ToolCall(name=call.function.name, arguments=dict(call.function.arguments))
        for part in parts
        for call in part.message.tool_calls or ()
    )
    return Reply(
        text="".join(part.message.content or "" for part in parts),
        thinking="".join(part.message.thinking or "" for part in parts),
        calls=calls if stop == "done" else (),
        stop=stop,
        usage=Usage(
            input_tokens=sum(part.prompt_eval_count or 0 for part in parts),
            output_tokens=sum(part.eval_count or 0 for part in parts),
        ),
    )
