"""Where an `openai:` model is served, and whether the key may go there. It needs no SDK."""

import os
import re
from ipaddress import ip_address
from typing import NamedTuple
from urllib.parse import urlsplit

from engine.core.errors import InputError

PREFIX = "openai:"
KEY_VARIABLE = "OPENAI_API_KEY"
URL_VARIABLE = "OPENAI_BASE_URL"
OPENAI_URL = "https://api.openai.com/v1"
_EXAMPLE = "such as http://localhost:8000/v1"


class Address(NamedTuple):
    url: str
    takes_key: bool

    @property
    def is_local(self) -> bool:
        host = urlsplit(self.url).hostname or ""
        try:
            number = ip_address(host)
        except ValueError:
            return host == "localhost"
        return number.is_loopback or number.is_unspecified

    @property
    def is_openai(self) -> bool:
        return (urlsplit(self.url).hostname or "").endswith((".openai.com", ".openai.azure.com"))

    @property
    def root(self) -> str:
        """Where servers keep the endpoints that are their own."""
        return self.url.removesuffix("/v1")


def stored_name(typed: str) -> str | None:
    if not typed.lower().startswith(PREFIX):
        return None
    model, url = _split(typed)
    # A name may hold an @, as LM Studio's qwen@q4_k_m does, but nothing like an address.
    if not re.fullmatch(r"[!-~]{1,200}", model) or re.search(r"://|@.*(:|/v1|localhost)", model):
        raise InputError(f"Give the model as {PREFIX}NAME or {PREFIX}NAME@URL, a URL {_EXAMPLE}.")
    return PREFIX + model + (f"@{_checked(url, 'The URL after the @')}" if url else "")


def model_in(name: str) -> str:
    return _split(name)[0]


def address_of(name: str = PREFIX) -> Address:
    """Runs and sweep files come from other people, so only the environment directs the key."""
    own = _checked(os.environ.get(URL_VARIABLE, "").strip() or OPENAI_URL, URL_VARIABLE)
    url = _split(name)[1] or own
    return Address(url, takes_key=url == own)


def _split(name: str) -> tuple[str, str]:
    model, *url = re.split(r"(?i)@(?=https?://)", name[len(PREFIX) :], maxsplit=1)
    return model, "".join(url)


def _checked(url: str, source: str) -> str:
    """No message repeats the URL, which may hold a secret."""
    if re.search(r"[@?#]", url):
        raise InputError(
            f"{source} holds credentials or a query, which would be stored and shown. "
            f"Take them out, and set {URL_VARIABLE} and {KEY_VARIABLE}."
        )
    form = r"(?i)https?://([a-z0-9_.-]{1,253}|\[[0-9a-f:.]+\])(:[0-9]{1,5})?(/[!-~]{0,300})?"
    try:
        parts = urlsplit(url)
        if re.fullmatch(form, url, re.ASCII) and parts.port != 0 and parts.netloc.encode("idna"):
            return f"{parts.scheme}://{parts.netloc.lower()}{parts.path.rstrip('/') or '/v1'}"
    except ValueError:
        pass
    raise InputError(f"{source} is no address. Give one {_EXAMPLE}.")
