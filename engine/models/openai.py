"""A model on an OpenAI-compatible server: vLLM, llama.cpp, LM Studio, OpenRouter or OpenAI."""

import asyncio
from contextlib import aclosing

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
from engine.core.values import Data
from engine.models import prompted_tools
from engine.models.limits import most_tokens
from engine.models.openai_address import Address
from engine.models.openai_profile import Profile, fetch_profile, listed_models
from engine.models.openai_replies import Assembly, Counts
from engine.models.openai_requests import body_of
from engine.models.openai_server import Rejected, Server
from engine.models.prices import listed_cost

_PATIENCE = 900
"""Seconds. Nothing is streamed while a model loads and reads, which on a CPU takes minutes."""
_REFUSALS = {
    "tools": r"tool.choice|tool.call.parser|--jinja|support (tool|function)"
    r"|(tools?|function.calling)\W.{0,20}(not |un)supported|(unsupported|unrecognized).{0,40}tools",
    "response_format": r"response.format|json.schema|structured.output|grammar",
    "max_tokens": r"max_tokens.* not supported.*max_completion_tokens",
    "stream_options": r"stream_options|include_usage",
    "seed": r"\bseed\b",
}
"""Fields that a request can do without, and the words in which servers refuse each."""


async def served_models(address: Address, key: str) -> list[str]:
    server = await asyncio.to_thread(Server, address, key, patience=5)
    try:
        return await listed_models(server)
    except Rejected as error:
        raise LastingFault(str(server.fault_of(error, "a list of models"))) from None
    except PassingFault as fault:
        raise LastingFault(str(fault)) from None
    finally:
        await server.close()


class OpenAICompatible:
    def __init__(self, model: str, address: Address, options: ModelOptions, key: str) -> None:
        self._model, self._options = model, options
        self._server = Server(address, key, _PATIENCE)
        self._profile: Profile | None = None
        self._refused: set[str] = set()
        self._dearest_token = 0.0
        """By the costs that the server has reported, which no price list may know."""
        self._listed_cost(1, 1)  # The list loads on first use, which would be on the event loop.

    async def check(self) -> Limits:
        try:
            self._profile = await fetch_profile(self._server, self._model, self._options)
            return self._profile.limits
        except Rejected as error:
            fault = self._server.fault_of(error, self._model)
        raise fault  # Outside the `except` block, as the server's own words may hold the key.

    async def reply(self, request: Request, listener: Listener) -> Reply:
        if self._profile is None:
            await self.check()

        def as_call(kind: str, piece: str) -> None:
            listener("thinking" if kind == "thinking" else "call", piece)

        reply = None
        while reply is None:
            body = self._body(request)
            # The text is then a call in JSON, of which only the remark is for people.
            prompted = bool(request.tools) and "tools" not in body
            reply = await self._attempt(body, Assembly(as_call if prompted else listener))
        return prompted_tools.with_call(reply) if prompted and reply.stop == "done" else reply

    def ceiling(self, request: Request) -> Usage:
        assert self._profile is not None, "check() comes first"
        prompt = most_tokens(request)
        prompt = min(prompt, self._profile.stated_window or prompt)
        return self.priced(prompt, self._profile.limits.reply)

    def priced(self, input_tokens: int, output_tokens: int) -> Usage:
        costs = [self._listed_cost(input_tokens, output_tokens)]
        if self._profile and (prices := self._profile.prices):
            costs.append(prices[0] * input_tokens + prices[1] * output_tokens)
        if self._dearest_token:
            costs.append(self._dearest_token * (input_tokens + output_tokens))
        cost = max((each for each in costs if each is not None), default=None)
        return Usage(input_tokens=input_tokens, output_tokens=output_tokens, cost_usd=cost)

    async def close(self) -> None:
        await self._server.close()

    def _body(self, request: Request) -> Data:
        assert self._profile is not None
        native = self._profile.native_tools and "tools" not in self._refused
        body = body_of(request, native_tools=native) | self._profile.settings
        body |= {"stream": True, "stream_options": {"include_usage": True}}
        if request.seed is not None:
            body["seed"] = request.seed
        if "max_tokens" in self._refused:
            body["max_completion_tokens"] = self._profile.limits.reply
        return {field: value for field, value in body.items() if field not in self._refused}

    async def _attempt(self, body: Data, assembly: Assembly) -> Reply | None:
        """None if the server refused a field that the next attempt will leave out."""
        try:
            async with aclosing(self._server.chunks(body)) as chunks:
                async for chunk in chunks:
                    assembly.add(chunk)
            stop = assembly.stop()
            if stop == "cut" and self._filled_the_window(assembly.counts):
                stop = "context_full"
            return assembly.reply(stop).model_copy(update={"usage": self._usage(assembly.counts)})
        except Rejected as error:
            if error.stop:
                reply = assembly.reply(error.stop, self._server.said_in(error))
                return reply.model_copy(update={"usage": self._usage(assembly.counts)})
            if not assembly.has_begun and (field := _refused_field(error, body)):
                self._refused.add(field)
                return None
            fault = self._server.fault_of(error, self._model)
        except PassingFault as error:
            fault = error
        if isinstance(fault, PassingFault):
            fault.usage = self._usage(assembly.counts)
            fault.reached |= assembly.has_begun
        raise fault

    def _filled_the_window(self, counts: Counts) -> bool:
        """llama-server ends a reply there in the same way as at the length that was asked for."""
        assert self._profile is not None
        window, written = self._profile.stated_window, counts.completion_tokens
        is_short = written < self._profile.limits.reply
        return bool(window and is_short and counts.prompt_tokens + written >= window - 1)

    def _usage(self, counts: Counts) -> Usage:
        prompt, output, cost = counts.prompt_tokens, counts.completion_tokens, counts.cost
        cached = min(counts.cached or 0, prompt)
        if not (prompt or output or cost):
            return FREE
        if cost is None:
            cost = self._listed_cost(prompt, output, cached)
        elif prompt or output:
            self._dearest_token = max(self._dearest_token, cost / (prompt + output))
        if cost is None:
            cost = self.priced(prompt, output).cost_usd
        return Usage(input_tokens=prompt, cached_tokens=cached, output_tokens=output, cost_usd=cost)

    def _listed_cost(self, prompt: int, output: int, cached: int = 0) -> float | None:
        address = self._server.address
        if address.is_local:
            return 0.0
        return listed_cost(self._model, address.url, prompt, output, cached)


def _refused_field(error: Rejected, body: Data) -> str | None:
    # Some refuse under 404 or 500. A lasting change must not follow from an outage.
    if error.status in (400, 404, 422, 501) or error.says("--jinja|not support"):
        return next((f for f, words in _REFUSALS.items() if f in body and error.says(words)), None)
    return None
