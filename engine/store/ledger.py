"""What the calls in a log were billed, or may have been."""

from dataclasses import dataclass, field

from engine.core import events
from engine.core.chat import FREE, Usage


@dataclass
class Ledger:
    _settled: Usage = FREE
    _settled_dollars: float = 0.0
    _open: dict[str | None, Usage] = field(default_factory=dict)
    """The latest estimate of each call that has not ended, by episode. The Evolver's is None."""

    def apply(self, event: events.Event) -> None:
        if isinstance(event, events.CallEstimated):
            if not event.follows:  # Then the one before it was cut off, and its estimate stands.
                self._settle(self._open.get(event.episode, FREE))
            self._open[event.episode] = event.usage
        elif isinstance(event, events.CallFailed | events.Replied):
            usage = event.usage if isinstance(event, events.CallFailed) else event.reply.usage
            if usage.tokens or isinstance(event, events.CallFailed):
                self._open.pop(getattr(event, "episode", None), None)
                self._settle(usage)

    @property
    def usage(self) -> Usage:
        """Of every call, whether or not anything came of it."""
        return sum(self._open.values(), self._settled)

    @property
    def spent(self) -> Usage:
        """The same for the cap: a model of unknown price must not hide what another has cost."""
        dollars = sum((each.cost_usd or 0.0 for each in self._open.values()), self._settled_dollars)
        return self.usage.model_copy(update={"cost_usd": dollars})

    def _settle(self, usage: Usage) -> None:
        self._settled += usage
        self._settled_dollars += usage.cost_usd or 0.0
