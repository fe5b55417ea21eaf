"""Ollama's own client, made to refuse a prompt that does not fit, and what its errors mean."""

import asyncio
import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import httpx
import ollama
from pydantic import ValidationError

from engine.errors import LastingFault
from engine.models.chat import PassingFault
from engine.models.quoting import one_line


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
    said = one_line(str(error.error))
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
