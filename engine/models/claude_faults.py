"""What each of the API's errors means for a run."""

import re

from anthropic import APIError, APIStatusError

from engine.errors import LastingFault
from engine.models.chat import FREE, PassingFault, Usage
from engine.models.quoting import one_line

# An error inside a stream comes under status 200, so its type has to tell.
_STATUS_OF_TYPE = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
}


def is_too_long(error: APIError) -> bool:
    if not isinstance(error, APIStatusError):
        return False
    said = re.search(r"prompt is too long|exceeds? .*context", _said(error), re.IGNORECASE)
    return _status(error) == 413 or (_status(error) == 400 and said is not None)


def fault_of(error: APIError, model: str, key: str, usage: Usage = FREE) -> Exception:
    """Raise it outside the `except` block: the SDK's error may hold the key."""
    if not isinstance(error, APIStatusError):
        return PassingFault(
            f"The connection to Claude at {error.request.url.host} failed. "
            "Check the network, and ANTHROPIC_BASE_URL if it is set.",
            usage=usage,
            reached=not type(error.__cause__).__name__.startswith("Connect"),
        )
    status, said = _status(error), said_in(error, key)
    # A spent allowance can come as a 429, like a rate limit.
    spent = "spend_limit" in (error.error_code or "") or re.search("credit bal|usage limit", said)
    if status == 402 or spent:
        return LastingFault(
            f"The Claude account cannot pay ({said}). "
            "Add credit or raise its limit in the Claude Console."
        )
    if status in (408, 409, 429) or status >= 500:
        seconds = error.response.headers.get("retry-after", "")
        wait = float(seconds) if re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", seconds) else None
        return PassingFault(f"Claude is busy or down ({said}).", wait=wait, usage=usage)
    if status in (401, 403):
        return LastingFault(
            f"Claude refused the key ({said}). Set ANTHROPIC_API_KEY to one that may use {model}."
        )
    if status == 404:
        return LastingFault(
            f"Claude has no model {model} ({said}). "
            "Check the id, and ANTHROPIC_BASE_URL if it is set, or use --model claude."
        )
    return LastingFault(
        f"Claude rejected the request ({said}). "
        "Check --reply-tokens and --think, or try another model."
    )


def said_in(error: APIError, key: str) -> str:
    said = _said(error) if isinstance(error, APIStatusError) else error.message
    return one_line(said.replace(key, "[key]"))


def _status(error: APIStatusError) -> int:
    if error.status_code == 200:
        return _STATUS_OF_TYPE.get(str(error.type), 500)
    return error.status_code


def _said(error: APIStatusError) -> str:
    return str(error.api_message or f"status {error.status_code}")
