"""Claude's tokens in dollars, from the price list that comes with genai-prices."""

import genai_prices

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
