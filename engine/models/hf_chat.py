"""A conversation as one model's tokens. Playing and training both read it from here.

A reply keeps the tokens that were sampled, and they are never encoded again. So a conversation
only grows at its end, whatever its template would do with earlier turns.
"""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from jinja2 import TemplateError

from engine.core.chat import Reply, Request, ToolSpec, Usage, UserMessage
from engine.core.reader import with_calls_read
from engine.core.values import Data
from engine.models import prompted_tools

_MARK = "<<reply>>"
_ASKED = {"role": "user", "content": "?"}
_REPLIED = {"role": "assistant", "content": _MARK}


@dataclass
class Tokens:
    ids: list[int] = field(default_factory=list)
    own: list[int] = field(default_factory=list)
    """1 for each token that the model wrote, and 0 for each that it was given."""

    def add(self, ids: Sequence[int], own: bool) -> None:
        self.ids += ids
        self.own += [int(own)] * len(ids)

    def through_last_reply(self) -> "Tokens":
        end = max((at + 1 for at, own in enumerate(self.own) if own), default=0)
        return Tokens(self.ids[:end], self.own[:end])


class ChatFormat:
    def __init__(
        self, tokenizer: Any, ends: Sequence[int | None], think: bool | None = None
    ) -> None:
        """`ends` are the tokens after which the model's own settings stop it."""
        self.tokenizer = tokenizer
        self._options = {} if think is None else {"enable_thinking": think}
        self._encode = lru_cache(maxsize=1024)(self._encoded)
        added = tokenizer.added_tokens_decoder
        special = {id: token.content for id, token in added.items() if token.special}
        self._special = re.compile("|".join(map(re.escape, special.values())) or r"(?!)")
        closing = self._encode(self._render([_ASKED, _REPLIED], ask=False).partition(_MARK)[2])
        self._end = next((id for id in closing if id in special), tokenizer.eos_token_id)
        self.ends = sorted(
            {id for id in (self._end, tokenizer.eos_token_id, *ends) if id is not None}
        )
        self._has_system = self._shows([{"role": "system", "content": "<<it>>"}, _ASKED])
        tool = ToolSpec(name="<<it>>", description="", parameters={"properties": {}})
        answered = [_ASKED, _REPLIED, {"role": "tool", "content": "<<it>>"}]
        self.has_tools = self._shows([_ASKED], [tool]) and self._shows(answered)

    def tokens(self, request: Request) -> Tokens:
        """Up to where the next reply begins."""
        tokens, (first, *later) = Tokens(), request.messages
        assert isinstance(first, UserMessage)
        tokens.add(self._encode(self._opening(request, first)), own=False)
        for reply, answer in zip(later[::2], later[1::2], strict=True):
            assert isinstance(reply, Reply) and isinstance(answer, UserMessage)
            written = self._written(reply)
            between = self._encode(self._between(answer, as_tool=bool(request.tools)))
            if written and written[-1] in self.ends and self._end in between:
                between = between[between.index(self._end) + 1 :]  # It ended the turn itself.
            tokens.add(written, own=True)
            tokens.add(between, own=False)
        return tokens

    def reply(self, request: Request, prompt_tokens: int, sampled: Sequence[int]) -> Reply:
        ended = sampled[-1] in self.ends
        reply = Reply(
            text=self.tokenizer.decode(sampled[: -1 if ended else None], skip_special_tokens=True),
            stop="done" if ended else "cut",
            usage=Usage(input_tokens=prompt_tokens, output_tokens=len(sampled)),
            raw=({"tokens": list(sampled)},),
        )
        if not (ended and request.tools):
            return reply
        if self.has_tools:  # Such a model's own form of a call is text too, and no slip.
            return with_calls_read(reply, request.tools).model_copy(update={"recovered": ""})
        return prompted_tools.with_call(reply)

    def _opening(self, request: Request, first: UserMessage) -> str:
        parts = [request.system]
        if request.tools and not self.has_tools:
            parts.append(prompted_tools.instructions(request.tools))
        if request.answer_schema:
            parts.append(f"The JSON schema of your answer: {json.dumps(request.answer_schema)}")
        system, words = "\n\n".join(parts), first.in_words
        messages = [self._message("system", system), self._message("user", words)]
        if not self._has_system:
            messages = [self._message("user", f"{system}\n\n{words}")]
        return self._render(messages, request.tools if self.has_tools else ())

    def _between(self, answer: UserMessage, as_tool: bool) -> str:
        """From the end of one reply's words to the start of the next."""
        messages = [self._message("user", answer.in_words)]
        if as_tool and self.has_tools and answer.answers:
            messages = [self._message("tool", each.text) for each in answer.answers]
            messages += [self._message("user", answer.text)] if answer.text else []
        return self._render([_ASKED, _REPLIED, *messages]).partition(_MARK)[2]

    def _written(self, reply: Reply) -> Sequence[int]:
        """As it was sampled; for another's reply, as this model would write it."""
        if reply.raw or reply.stop == "context_full":
            return [id for block in reply.raw for id in block["tokens"]]
        if not (self.has_tools and reply.calls):
            text = self._as_text(prompted_tools.as_message(reply)["content"])
            return [*self._encode(text), self._end]
        calls = [
            {"type": "function", "function": {"name": call.name, "arguments": call.arguments}}
            for call in reply.calls
        ]
        message = self._message("assistant", reply.text) | {"tool_calls": calls}
        whole = self._render([_ASKED, message], ask=False)
        pairs = enumerate(zip(whole, f"{self._render([_ASKED])}\0", strict=False))
        ids = self._encode(whole[next(at for at, (a, b) in pairs if a != b) :])
        return ids[: max((at + 1 for at, id in enumerate(ids) if id in self.ends), default=None)]

    def _message(self, role: str, text: str) -> Data:
        return {"role": role, "content": self._as_text(text)}

    def _as_text(self, text: str) -> str:
        """A control token that is spelt out is broken up, so that no text can end a turn."""
        return self._special.sub(lambda found: f"{found[0][0]}\u200b{found[0][1:]}", text)

    def _shows(self, messages: list[Data], tools: Sequence[ToolSpec] = ()) -> bool:
        try:
            return "<<it>>" in self._render(messages, tools)
        except TemplateError:
            return False

    def _render(
        self, messages: list[Data], tools: Sequence[ToolSpec] = (), ask: bool = True
    ) -> str:
        listed = [{"type": "function", "function": tool.model_dump()} for tool in tools]
        text: str = self.tokenizer.apply_chat_template(
            messages,
            tools=listed or None,
            add_generation_prompt=ask,
            tokenize=False,
            **self._options,
        )
        return text

    def _encoded(self, text: str) -> tuple[int, ...]:
        return tuple(self.tokenizer.encode(text, add_special_tokens=False, verbose=False))
