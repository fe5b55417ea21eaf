"""A running estimate of one call, for when the server never says what it billed."""

from collections.abc import Callable

from engine.models.bounds import estimate_tokens, likely_tokens
from engine.models.chat import FREE, ChatModel, Request, Usage

AHEAD = 256
"""Output tokens that are logged before they come, so that no kill leaves any uncounted."""


class Meter:
    def __init__(self, model: ChatModel, request: Request, log: Callable[[Usage], None]) -> None:
        self._model, self._log, self._most = model, log, model.ceiling(request)
        self._prompt = min(likely_tokens(request), self._most.input_tokens)
        self._streamed = self._logged = 0
        self.hear("")

    def hear(self, piece: str) -> None:
        self._streamed += estimate_tokens(piece)
        if self._most.tokens and self._logged <= self._streamed:
            self._logged = self._streamed + AHEAD
            self._log(self._estimate(self._prompt, self._logged))

    def completed(self, reported: Usage = FREE, reached: bool = True) -> Usage:
        """What the server reported, and an estimate of what it did not."""
        prompt = self._prompt if (reached or self._streamed) and not reported.input_tokens else 0
        output = 0 if reported.output_tokens else self._streamed
        return reported + self._estimate(prompt, output) if prompt or output else reported

    def _estimate(self, prompt: int, output: int) -> Usage:
        usage = self._model.priced(prompt, min(output, self._most.output_tokens))
        return usage.model_copy(update={"estimated_tokens": usage.tokens})
