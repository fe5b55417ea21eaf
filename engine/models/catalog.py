"""The models that can be named, and the way to each. No SDK is imported until one is used."""

import asyncio
import os
import re
from collections.abc import Callable
from importlib import import_module

from engine.core.chat import ChatModel, Limits, Listener, ModelOptions, Reply, Request, Usage
from engine.core.errors import InputError, LastingFault
from engine.core.settings import BUILTIN

NEWEST_SONNET = "claude-sonnet-5-6"
OLLAMA = "ollama:"


def resolve(name: str) -> str:
    """The name as a run stores it."""
    typed = name.strip()
    lowered = typed.lower()
    if lowered == "claude":
        return NEWEST_SONNET
    if re.fullmatch(rf"{BUILTIN}|claude-[a-z0-9][a-z0-9_.:@-]{{0,200}}", lowered):
        return lowered
    if re.fullmatch(rf"{OLLAMA}[a-z0-9_][a-z0-9_.:/-]{{0,200}}", lowered):
        return OLLAMA + typed[len(OLLAMA) :]
    raise InputError(
        f"There is no model {name[:80]!r}. Choose {BUILTIN}, claude, claude-<id> "
        f"(such as {NEWEST_SONNET}) or ollama:<name> (a name from `ollama list`)."
    )


def is_paid(name: str) -> bool:
    return resolve(name).startswith("claude-")


def has_price(name: str) -> bool:
    """Whether its cost can be counted in dollars. That of a free model can: it is 0."""
    if not is_paid(name):
        return True
    from engine.models.prices import dearest

    return dearest(resolve(name), input_tokens=1, output_tokens=1).cost_usd is not None


def check_price(name: str, max_tokens: int | None) -> None:
    if max_tokens is None and not has_price(name):
        raise InputError(
            f"The price of {name} is unknown, so --max-cost cannot hold it. Give --max-tokens."
        )


def connect(name: str, options: ModelOptions) -> ChatModel:
    """Returns at once: nothing is imported or sent before the first `check` or `reply`."""
    model = resolve(name)
    if model == BUILTIN:
        raise InputError(f"{BUILTIN} is no language model. Choose claude or ollama:<name>.")
    for flag, tokens in (("--window", options.window), ("--reply-tokens", options.reply_tokens)):
        if tokens is not None and tokens < 1:
            raise InputError(f"{flag} is a number of tokens, so it must be at least 1.")
    load = _load_claude if is_paid(model) else _load_ollama
    return _Deferred(lambda: load(model, options))


async def installed_ollama_models() -> list[str]:
    """Their names as Ollama gives them, without the `ollama:` in front."""
    await asyncio.to_thread(_import_ollama)
    from engine.models.ollama import installed_models

    return await installed_models()


def _load_claude(model: str, options: ModelOptions) -> ChatModel:
    key = os.environ.get("ANTHROPIC_API_KEY", "").strip()
    if not key:
        raise LastingFault(
            "Claude needs a key, and ANTHROPIC_API_KEY is not set. "
            "Set it to a key from the Claude Console, or use --model builtin."
        )
    if not re.fullmatch(r"[!-~]+", key):
        raise LastingFault(
            "ANTHROPIC_API_KEY holds a space or another character that no key has. Copy it again."
        )
    from engine.models.claude import Claude

    return Claude(model, options, key)


def _load_ollama(model: str, options: ModelOptions) -> ChatModel:
    _import_ollama()
    from engine.models.ollama import Ollama

    return Ollama(model.removeprefix(OLLAMA), options)


def _import_ollama() -> None:
    from httpx import InvalidURL

    try:
        import_module("engine.models.ollama")
    except (ValueError, InvalidURL):  # The package reads the variable as it is imported.
        raise LastingFault("OLLAMA_HOST is no address. Set it as HOST:PORT.") from None


class _Deferred:
    """Builds a model in a thread when it is first needed: importing an SDK takes seconds."""

    def __init__(self, load: Callable[[], ChatModel]) -> None:
        self._load = load
        self._model: ChatModel | None = None
        self._lock = asyncio.Lock()

    async def check(self) -> Limits:
        return await (await self._loaded()).check()

    async def reply(self, request: Request, listener: Listener) -> Reply:
        return await (await self._loaded()).reply(request, listener)

    def ceiling(self, request: Request) -> Usage:
        assert self._model is not None, "check() comes first"
        return self._model.ceiling(request)

    def priced(self, input_tokens: int, output_tokens: int) -> Usage:
        assert self._model is not None, "check() comes first"
        return self._model.priced(input_tokens, output_tokens)

    async def close(self) -> None:
        model, self._model = self._model, None
        if model is not None:
            await model.close()

    async def _loaded(self) -> ChatModel:
        async with self._lock:
            self._model = self._model or await asyncio.to_thread(self._load)
            return self._model
