"""What an OpenAI-compatible server tells of a model, and the settings in that server's words."""

import logging
import re
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AliasPath, Field, OnErrorOmit, ValidationError, WrapValidator

from engine.core.chat import Limits, ModelOptions
from engine.core.errors import LastingFault, advice
from engine.core.values import Data, Value, quoted
from engine.models.limits import limits_for
from engine.models.openai_replies import Count, Sent
from engine.models.openai_server import Rejected, Server
from engine.models.prices import listed_window

_USUAL = Limits(window=200_000, reply=8192)
_UNSTATED_WINDOW = 32_768
_OLLAMAS_WINDOW = 4096
_EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
_PRICE_MARGIN = 2
"""OpenRouter lists one price for a model, and may route to a provider that asks more."""
_log = logging.getLogger(__name__)


def _or_none(value: object, check: Any) -> Any:
    try:
        return check(value)
    except ValidationError:
        return None


_T = TypeVar("_T")
_Maybe = Annotated[_T | None, WrapValidator(_or_none)]
"""One field of the wrong form does not spoil the others."""
_Price = Annotated[float, Field(ge=0, le=1)]


def _at(*path: str) -> Any:
    return Field(default=None, validation_alias=AliasPath(*path))


class _Listed(Sent):
    id: str
    owned_by: _Maybe[str] = None
    max_model_len: _Maybe[Count] = None
    context_length: _Maybe[Count] = None
    longest_reply: _Maybe[Count] = _at("top_provider", "max_completion_tokens")
    supported_parameters: _Maybe[list[str]] = None
    input_price: _Maybe[_Price] = _at("pricing", "prompt")
    output_price: _Maybe[_Price] = _at("pricing", "completion")


class _Listing(Sent):
    data: list[OnErrorOmit[_Listed]]


class _Props(Sent):
    """From llama-server's /props, or Ollama's /api/show."""

    window: _Maybe[Count] = _at("default_generation_settings", "n_ctx")
    has_tools: _Maybe[bool] = _at("chat_template_caps", "supports_tools")
    chat_template: _Maybe[str] = None
    capabilities: _Maybe[list[str]] = None


class _Abilities(Value):
    """Whatever a server does not rule out is tried."""

    dialect: Literal["template", "router", "plain"] = "template"
    window: int | None = None
    usual_window: int = _UNSTATED_WINDOW
    tools: bool = True
    thinking: bool = True
    effort: bool = True
    temperature: bool = True


class Profile(Value):
    limits: Limits
    stated_window: int | None
    native_tools: bool
    settings: Data
    """Part of every request."""
    prices: tuple[float, float] | None
    """The most that a token of input and one of output may cost, if the server says."""


async def listed_models(server: Server) -> list[str]:
    return sorted(each.id for each in await _listing(server))


async def fetch_profile(server: Server, model: str, options: ModelOptions) -> Profile:
    listing = await _listing(server)
    # Ollama adds :latest to a name, and OpenRouter takes endings such as :nitro.
    names = (model, f"{model}:latest", model.rpartition(":")[0])
    found = next((each for name in names for each in listing if each.id == name), None)
    listed = found or _Listed(id=model)
    able = await _abilities(server, model, listed, listing)
    # Other servers take any name, or load a model when it is asked for.
    lists_all = server.address.is_openai or any(
        each.owned_by in ("vllm", "library") or each.supported_parameters for each in listing
    )
    if listing and lists_all and not found:
        hint = quoted(advice(model, [each.id for each in listing]))
        raise LastingFault(f"The server at {server.address.url} has no model {model}; {hint}.")
    window = able.window or options.window or able.usual_window
    most = Limits(window=window, reply=listed.longest_reply or window)
    limits = limits_for(model, options, usual=_USUAL, most=most)
    length = "max_completion_tokens" if server.address.is_openai else "max_tokens"
    settings = {"model": model, length: limits.reply} | _sampling(model, options, able)
    prices = None
    if listed.input_price is not None and listed.output_price is not None:
        prices = _PRICE_MARGIN * listed.input_price, _PRICE_MARGIN * listed.output_price
    if able.dialect == "router":
        # Or it may drop the middle of a long prompt. The first is the older way to say so.
        settings |= {"transforms": [], "plugins": [{"id": "context-compression", "enabled": False}]}
        if prices:
            a_million = {"prompt": prices[0] * 1e6, "completion": prices[1] * 1e6}
            settings["provider"] = {"max_price": a_million}
    return Profile(
        limits=limits,
        stated_window=able.window,
        native_tools=able.tools,
        settings=settings,
        prices=prices,
    )


async def _listing(server: Server) -> list[_Listed]:
    """Empty from a server that keeps no list."""
    sent = await server.fetch("/models")
    if isinstance(sent, str):
        raise server.not_an_api()
    if isinstance(sent, dict) and sent.get("error"):
        raise Rejected(sent)
    try:
        return _Listing.model_validate(sent).data
    except ValidationError:
        return []


async def _abilities(
    server: Server, model: str, listed: _Listed, listing: list[_Listed]
) -> _Abilities:
    address, window = server.address, listed.max_model_len or listed.context_length
    if (takes := listed.supported_parameters) is not None or "//openrouter.ai/" in address.url:
        has = {
            each: takes is None or each in takes for each in ("tools", "reasoning", "temperature")
        }
        return _Abilities(
            dialect="router",
            window=window,
            tools=has["tools"],
            thinking=has["reasoning"],
            effort=has["reasoning"],
            temperature=has["temperature"],
        )
    if address.is_openai:
        reasons = not re.match(r"(ft:)?(chat)?gpt-[34]", model)
        return _Abilities(
            dialect="plain",
            usual_window=listed_window(model, address.url) or _UNSTATED_WINDOW,
            thinking=reasons,
            effort=reasons,
            temperature=not re.match(r"o[0-9]|gpt-5(-mini|-nano|-20|$)", model),
        )
    if any(each.owned_by == "library" for each in listing):
        shown = await _props(server, "/api/show", {"model": model})
        if shown.capabilities:
            _warn_of_ollama(model)
            thinks = "thinking" in shown.capabilities
            return _Abilities(
                dialect="plain",
                usual_window=_OLLAMAS_WINDOW,
                tools="tools" in shown.capabilities,
                thinking=thinks,
                effort=thinks,
            )
    props = _Props() if window else await _props(server, "/props")
    template = props.chat_template
    return _Abilities(
        window=window or props.window,
        usual_window=listed_window(model, address.url) or _UNSTATED_WINDOW,
        tools=props.has_tools is not False,
        thinking=not template or bool(re.search("think|reasoning", template, re.IGNORECASE)),
        effort=not template or "reasoning_effort" in template,
    )


def _warn_of_ollama(model: str) -> None:
    _log.warning(
        f"Ollama's /v1 silently drops the start of a long conversation. ollama:{model} does not."
    )


async def _props(server: Server, path: str, body: Data | None = None) -> _Props:
    try:
        sent = await server.fetch(server.address.root + path, body)
    except Rejected as error:
        if error.status == 503:  # llama-server lists its model while it still loads it.
            raise
        sent = None  # Most servers have no such endpoint, and they say so in many ways.
    return _Props.model_validate(sent if isinstance(sent, dict) else {})


def _sampling(model: str, options: ModelOptions, able: _Abilities) -> Data:
    effort, think = options.effort, options.think if able.thinking else None
    for flag, refused in {
        "--temperature": options.temperature is not None and not able.temperature,
        "--effort": effort and not able.effort,
        "--think": options.think and not able.thinking,
    }.items():
        if refused:
            raise LastingFault(f"{model} does not take {flag}. Leave it out.")
    if effort and effort not in _EFFORTS:
        raise LastingFault(f"There is no effort {effort[:40]!r}; {advice(effort, _EFFORTS)}.")
    if effort and think is not None and think == (effort == "none"):
        raise LastingFault("--effort contradicts --think or --no-think. Give only one of them.")
    settings: Data = {"temperature": options.temperature}
    match able.dialect:
        case "router":
            settings["reasoning"] = _given({"effort": effort, "enabled": think}) or None
        case "plain":
            settings["reasoning_effort"] = (
                effort or {True: "medium", False: "none", None: None}[think]
            )
        case "template":
            settings["reasoning_effort"] = effort
            # llama-server reads the effort only here. Hosted APIs state no window, and object.
            switches = {"enable_thinking": think, "reasoning_effort": able.window and effort}
            settings["chat_template_kwargs"] = _given(switches) or None
    return _given(settings)


def _given(values: Data) -> Data:
    return {key: value for key, value in values.items() if value is not None}
