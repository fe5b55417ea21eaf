"""A model on an Ollama server."""

import asyncio
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import httpx
import ollama
from ollama import ChatResponse, ResponseError
from pydantic import ValidationError

from engine.core.chat import (
    Limits,
    Listener,
    ModelOptions,
    PassingFault,
    Reply,
    Request,
    Stop,
    ToolCall,
    ToolSpec,
    Usage,
    UserMessage,
)
from engine.core.errors import LastingFault
from engine.core.values import Data, Value, quoted
from engine.models import prompted_tools
from engine.models.limits import limits_for, most_tokens

_USUAL = Limits(window=32_768, reply=4096)
_USUAL_WHEN_THINKING = Limits(window=32_768, reply=8192)
_PATIENCE = 900
"""Seconds. Nothing is streamed while a model loads and reads, which on a CPU takes minutes."""
_STOP_OF_ERROR: dict[str, Stop] = {
    r"exceeds? .*context|longer than the context|context length exceeded": "context_full",
    r"pars\w+ .*tool.?call|tool.?call.* pars|XML syntax error|invalid character": "unparsed",
    r"token repeat limit": "cut",
}
_BOUNDS = ("minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum", "minItems", "maxItems")


class Client(ollama.AsyncClient):
    def __init__(self, *, patience: float) -> None:
        """`patience` is the longest silence to put up with, in seconds."""
        super().__init__(timeout=httpx.Timeout(patience, connect=min(patience, 5)))

    async def _request(self, cls: Any, *args: Any, **kwargs: Any) -> Any:
        # Without these, Ollama silently drops the oldest messages. chat() cannot send them.
        if cls is ollama.ChatResponse:
            kwargs["json"] |= {"truncate": False, "shift": False}
        return await super()._request(cls, *args, **kwargs)

    async def shut(self) -> None:
        await self._client.aclose()

    @contextmanager
    def faults(self, model: str) -> Iterator[None]:
        """Turns whatever the client raises into a PassingFault or a LastingFault."""
        address = self._client.base_url.netloc.decode()
        try:
            yield
        except (ConnectionError, httpx.ConnectError, httpx.ConnectTimeout):
            raise LastingFault(
                f"Ollama does not answer at {address}. "
                "Start it with `ollama serve`, or set OLLAMA_HOST to where it runs."
            ) from None
        except httpx.TimeoutException:
            raise PassingFault(f"Ollama at {address} has been silent for too long.") from None
        except httpx.HTTPError:
            raise PassingFault(f"The connection to Ollama at {address} broke off.") from None
        except (json.JSONDecodeError, ValidationError):
            raise LastingFault(
                f"What answers at {address} is not Ollama. Check OLLAMA_HOST."
            ) from None
        except ollama.ResponseError as error:
            raise _fault_of(error, model) from None


async def installed_models() -> list[str]:
    client = await asyncio.to_thread(Client, patience=2)
    try:
        with client.faults(""):
            return sorted(each.model for each in (await client.list()).models if each.model)
    except PassingFault as fault:
        raise LastingFault(f"{fault} Restart it with `ollama serve`.") from None
    finally:
        await client.shut()


def _fault_of(error: ollama.ResponseError, model: str) -> Exception:
    said = quoted(str(error.error))
    if error.status_code == 404 and model:
        return LastingFault(f"Ollama has no model {model}. Get it with `ollama pull {model}`.")
    if "requires more" in said and "memory" in said:
        return LastingFault(
            f"Ollama cannot load {model} ({said}). Lower --window, or choose a smaller model."
        )
    if error.status_code in range(400, 500) and error.status_code not in (408, 429):
        return LastingFault(
            f"Ollama rejected the request ({said}). Check OLLAMA_HOST, or try another model."
        )
    return PassingFault(f"Ollama failed ({said}).")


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
                        said = {"reason": quoted(str(error.error))}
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


def body_of(request: Request, *, native_tools: bool) -> Data:
    body: Data = {}
    system = request.system
    if request.answer_schema is not None:
        # Ollama enforces a format without showing it to the model.
        body["format"] = request.answer_schema
        schema = json.dumps(request.answer_schema, separators=(",", ":"), ensure_ascii=False)
        system += f"\n\nReply in JSON of this schema: {schema}"
    elif request.tools and native_tools:
        body["tools"] = [_tool(tool) for tool in request.tools]
    elif request.tools:
        body["format"] = prompted_tools.call_schema(request.tools)
        system += f"\n\n{prompted_tools.instructions(request.tools)}"

    body["messages"] = [{"role": "system", "content": system.strip()}] if system.strip() else []
    for message in request.messages:
        body["messages"] += (
            _native(message) if native_tools else [prompted_tools.as_message(message)]
        )
    return body


def _native(message: UserMessage | Reply) -> list[Data]:
    if isinstance(message, Reply):
        calls = [{"function": call.model_dump(exclude={"id"})} for call in message.calls]
        said = {"content": message.text, "thinking": message.thinking, "tool_calls": calls}
        return [{"role": "assistant", **said}]
    messages = [
        {"role": "tool", "tool_name": answer.call.name, "content": answer.text}
        for answer in message.answers
    ]
    if message.text or not messages:
        messages.append({"role": "user", "content": message.text})
    return messages


def _tool(tool: ToolSpec) -> Data:
    arguments = tool.parameters.get("properties", {})
    properties = {name: _with_bounds_in_words(schema) for name, schema in arguments.items()}
    parameters = {**tool.parameters, "properties": properties}
    function = {"name": tool.name, "description": tool.description, "parameters": parameters}
    return {"type": "function", "function": function}


def _with_bounds_in_words(schema: Data) -> Data:
    """The client strips bounds from a tool's schema, but keeps descriptions."""
    bounds = ", ".join(f"{key} {schema[key]}" for key in _BOUNDS if key in schema)
    if not bounds:
        return schema
    return {**schema, "description": f"{schema.get('description', '')} ({bounds})".strip()}
