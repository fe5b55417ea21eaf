"""Signs that a model is not really playing, so that a run pauses before it plays on for nothing."""

from dataclasses import dataclass

from engine.core import events
from engine.core.chat import Reply
from engine.core.values import quoted

EPISODES = 3


@dataclass
class Alarm:
    _refused: int = 0
    """Episodes in a row that ended in an error at their first turn."""
    _error: str = ""
    _without_calls: int | None = 0
    """Episodes played to their end. None once a call was usable, or once the run has said so."""
    _reply: Reply | None = None
    _answer: str = ""

    def apply(self, event: events.Event) -> None:
        match event:
            case events.ActorReplied():
                self._reply = event.reply
            case events.ToolAnswered() if event.result.malformed:
                self._answer = event.result.summary
            case events.ToolAnswered() | events.RunPaused(cause="no_calls"):
                self._without_calls = None
            case events.EpisodeEnded(outcome="error", turns=1):
                self._refused, self._error = self._refused + 1, event.error
            case events.EpisodeEnded():
                self._refused = 0
                if self._without_calls is not None and self._answer:
                    self._without_calls += 1
            case events.RunPaused(cause="refused"):
                self._refused = 0

    @property
    def pause(self) -> events.RunPaused | None:
        if self._refused >= EPISODES:
            reason = (
                f"{self._refused} episodes in a row ended at their first turn: {self._error} "
                "They count as unsolved; once that is mended, resume with --retry-errors."
            )
            return events.RunPaused(reason=reason, cause="refused")
        if self._reply and (self._without_calls or 0) >= EPISODES:
            reason = (
                f"No reply in {self._without_calls} episodes held a usable call. The last one said "
                f"{quoted(self._reply.text or self._reply.thinking)!r}, and was told: "
                f"{self._answer} Try another model, or resume to go on with this one."
            )
            return events.RunPaused(reason=reason, cause="no_calls")
        return None
