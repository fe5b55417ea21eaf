"""Tokens in dollars, from the price list that comes with genai-prices."""

import genai_prices
from genai_prices.types import PriceCalculation

from engine.core.chat import Usage
from engine.core.values import Data

# Tokens are counted alike for every model, but are extracted only under a name in the list.
_ANY_LISTED_MODEL = "claude-sonnet-4-6"
US_ONLY = 1.1
"""What inference that is kept in the US costs, against the listed price."""


def billed(model: str, reported: Data) -> Usage:
    """The usage that the API reported for a message, with its cost."""
    message = {"model": _ANY_LISTED_MODEL, "usage": reported}
    tokens = genai_prices.extract_usage(message, provider_id="anthropic").usage
    try:
        cost = float(genai_prices.calc_price(tokens, model, provider_id="anthropic").total_price)
        cost *= US_ONLY if reported.get("inference_geo") == "us" else 1
    except LookupError:
        cost = None
    return Usage(
        input_tokens=int(tokens.input_tokens or 0),
        cached_tokens=int(tokens.cache_read_tokens or 0),
        output_tokens=int(tokens.output_tokens or 0),
        cost_usd=cost,
    )


def dearest(model: str, *, input_tokens: int, output_tokens: int) -> Usage:
    """What those tokens cost at worst: when all of the input is written to the cache."""
    reported = {
        "input_tokens": 0,
        "cache_creation_input_tokens": input_tokens,
        "output_tokens": output_tokens,
    }
    return billed(model, reported)


def listed_cost(model: str, url: str, prompt: int, output: int, cached: int = 0) -> float | None:
    """At the API with that address. None if the list does not know both."""
    price = _listed(model, url, prompt, output, cached)
    return float(price.total_price) if price else None


def listed_window(model: str, url: str) -> int | None:
    price = _listed(model, url, 1, 1, 0)
    return price.model.context_window if price else None


def _listed(model: str, url: str, prompt: int, output: int, cached: int) -> PriceCalculation | None:
    tokens = genai_prices.Usage(input_tokens=prompt, output_tokens=output, cache_read_tokens=cached)
    try:
        return genai_prices.calc_price(tokens, model, provider_api_url=url)
    except LookupError:
        return None
