"""A reply, put together from the chunks that an OpenAI-compatible server streams."""

import json
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import AliasPath, BaseModel, ConfigDict, Field, OnErrorOmit, ValidationError

from engine.core.chat import Listener, PassingFault, Reply, Stop, ToolCall
from engine.core.values import Data, quoted
from engine.models.openai_server import Rejected

Count = Annotated[int, Field(ge=0, le=10**9)]
_STOPS: dict[str, Stop] = {
    "length": "cut",
    "max_tokens": "cut",
    "model_length": "context_full",
    "content_filter": "refusal",
}
_FAILED = ("error", "abort", "insufficient_system_resource")


class Sent(BaseModel):
    """Servers add fields of their own, which are passed over."""

    model_config = ConfigDict(defer_build=True, allow_inf_nan=False)


class Counts(Sent):
    prompt_tokens: Count = 0
    completion_tokens: Count = 0
    cached: Count | None = Field(
        default=0, validation_alias=AliasPath("prompt_tokens_details", "cached_tokens")
    )
    cost: float | None = Field(default=None, ge=0, le=10**6)


class _CallPiece(Sent):
    index: int | None = None
    id: str | None = None
    name: Any = Field(default=None, validation_alias=AliasPath("function", "name"))
    arguments: Any = Field(default=None, validation_alias=AliasPath("function", "arguments"))


class _TextPart(Sent):
    text: str


class _Delta(Sent):
    content: str | list[OnErrorOmit[_TextPart]] | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None
    reasoning_details: list[Data] | None = None
    refusal: str | None = None
    tool_calls: list[_CallPiece] | None = None


class _Choice(Sent):
    delta: _Delta | None = None
    message: _Delta | None = None
    """From a server that does not stream."""
    finish_reason: str | None = None
    error: Any = None


class _Chunk(Sent):
    choices: list[_Choice] | None = None


@dataclass
class _Call:
    index: int | None
    id: str
    name: str = ""
    arguments: str = ""

    def parsed(self) -> ToolCall | None:
        try:
            arguments = json.loads(self.arguments.strip() or "{}")
            return ToolCall(id=self.id, name=self.name, arguments=arguments) if self.name else None
        except (ValueError, RecursionError):
            return None

    def __str__(self) -> str:
        return f'{{"name": {json.dumps(self.name)}, "arguments": {self.arguments}}}'


class Assembly:
    def __init__(self, listener: Listener) -> None:
        self._listener = listener
        self.counts = Counts()
        self.has_begun = False
        self._text = self._thinking = self._thinking_field = self._refusal = self._finish = ""
        self._calls: list[_Call] = []
        self._details: list[Data] = []

    def add(self, chunk: object) -> None:
        if chunk == "[DONE]":
            self._finish = self._finish or ("stop" if self._text or self._calls else "")
            return
        if isinstance(chunk, dict):
            self._count(chunk.get("usage"))
            if chunk.get("error") or chunk.get("detail") or chunk.get("object") == "error":
                raise Rejected(chunk)
        try:
            choices = _Chunk.model_validate(chunk).choices or []
        except ValidationError:
            raise PassingFault(
                "The server sent something that is no part of a chat reply.", reached=True
            ) from None
        for choice in choices[:1]:
            self.has_begun = True
            if choice.error or choice.finish_reason in _FAILED:
                raise Rejected(choice.error or f"the reply ended with {choice.finish_reason}")
            self._take(choice.delta or choice.message or _Delta())
            whole = "stop" if choice.message and not choice.delta else ""
            self._finish = choice.finish_reason or self._finish or whole

    def stop(self) -> Stop:
        if not self._finish:
            raise PassingFault("The server's reply broke off.", reached=True)
        return "refusal" if self._refusal else _STOPS.get(self._finish, "done")

    def reply(self, stop: Stop, reason: str = "") -> Reply:
        """A call that cannot be run becomes text: some servers fail on one that is sent back."""
        calls = [call for each in self._calls if (call := each.parsed())]
        if stop == "done" and len(calls) < len(self._calls):
            stop = "unparsed"
        written = [] if stop == "done" else map(str, self._calls)
        kept = {"thinking_field": self._thinking_field, "reasoning_details": self._details}
        return Reply(
            text="\n".join(filter(None, [self._text, *written])),
            thinking=self._thinking,
            calls=tuple(calls) if stop == "done" else (),
            stop=stop,
            reason=reason or quoted(self._refusal),
            raw=(kept,) if any(kept.values()) else (),
        )

    def _count(self, usage: object) -> None:
        try:
            self.counts = Counts.model_validate(usage) if usage else self.counts
        except ValidationError:
            return  # The reply is still good, and its tokens are then estimated.

    def _take(self, delta: _Delta) -> None:
        thought = delta.reasoning or delta.reasoning_content or ""
        if thought:
            self._thinking_field = "reasoning" if delta.reasoning else "reasoning_content"
        details = delta.reasoning_details or []
        for detail in details:
            self._keep(detail)
        if thought := thought or "".join(_words_of(detail)[1] for detail in details):
            self._thinking += thought
            self._listener("thinking", thought)
        content = delta.content or ""
        if text := content if isinstance(content, str) else "".join(p.text for p in content):
            self._text += text
            self._listener("text", text)
        self._refusal += delta.refusal or ""
        for piece in delta.tool_calls or ():
            call = self._call_of(piece)
            call.name = call.name or (piece.name if isinstance(piece.name, str) else "")
            if (written := piece.arguments) is not None:
                written = written if isinstance(written, str) else json.dumps(written)
                call.arguments += written
                self._listener("call", written)

    def _call_of(self, piece: _CallPiece) -> _Call:
        """Some servers give every call the same index, or none, so a new id also begins one."""
        for call in reversed(self._calls):
            if piece.index in (None, call.index):
                is_new = call.name and piece.name and (piece.id or "") != call.id
                if not is_new or (piece.index is not None and not piece.id):
                    return call
                break
        self._calls.append(_Call(piece.index, piece.id or ""))
        return self._calls[-1]

    def _keep(self, detail: Data) -> None:
        """A block of reasoning is streamed in pieces, and its signature is for the whole."""
        last = self._details[-1] if self._details else {}
        field, before = _words_of(last)
        same = all(last.get(key) == detail.get(key) for key in ("type", "index"))
        if field and same and "index" in last and not last.get("signature"):
            last |= {key: value for key, value in detail.items() if value is not None}
            last[field] = before + _words_of(detail)[1]
        else:
            self._details.append(dict(detail))


def _words_of(detail: Data) -> tuple[str, str]:
    found = ((key, detail[key]) for key in ("text", "summary") if isinstance(detail.get(key), str))
    return next(found, ("", ""))
