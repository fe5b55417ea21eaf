"""The whole run at a glance: a mark for each seed, and one for each evolution."""

from dataclasses import dataclass

from textual import events
from textual.content import Content
from textual.message import Message
from textual.widget import Widget

from engine.runs.episode import Episode
from engine.runs.schedule import episode_id, schedule
from engine.runs.state import Evolution, RunState

Subject = Episode | Evolution
"""What the screen is showing."""

_MARKS = {
    "won": ("✓", "$text-success"),
    "lost": ("✗", "$text-error"),
    "error": ("!", "$text-warning"),
    None: ("●", "$text-primary"),
}


class SeedStrip(Widget):
    ALLOW_SELECT = False

    @dataclass
    class Chosen(Message):
        subject: Subject

    def __init__(self, state: RunState) -> None:
        super().__init__()
        self.border_title = "Seeds"
        self._state = state
        self._selected: Subject | None = None
        self._slots: list[str | int | None] = []
        """An episode's id, the number of a round that evolves, or a gap."""
        for round in schedule(state.settings):
            self._slots += [episode_id(state.settings.level, seed) for seed in round.seeds]
            self._slots += [round.number, None] if round.learns else [None]

    def show(self, selected: Subject | None) -> None:
        self._selected = selected
        self.refresh()

    def subjects(self) -> list[Subject]:
        """All that has begun, in the schedule's order."""
        return [subject for slot in self._slots if (subject := self._subject(slot))]

    def render(self) -> Content:
        rows = (Content.assemble(*map(self._mark, row)) for row in self._rows())
        return Content("\n").join(rows)

    def on_click(self, event: events.Click) -> None:
        if (cell := event.get_content_offset(self)) is not None:
            row = [slot for row in self._rows()[cell.y : cell.y + 1] for slot in row]
            if cell.x < len(row) and (subject := self._subject(row[cell.x])):
                self.post_message(self.Chosen(subject))

    def _rows(self) -> list[list[str | int | None]]:
        """As many as fit, around the selection."""
        width, height = max(self.size.width, 1), max(self.size.height, 1)
        rows = [self._slots[first : first + width] for first in range(0, len(self._slots), width)]
        selected = self._selected
        slot = selected.id if isinstance(selected, Episode) else selected and selected.start.round
        row = self._slots.index(slot) // width if selected and slot in self._slots else 0
        first = max(min(row - height // 2, len(rows) - height), 0)
        return rows[first : first + height]

    def _subject(self, slot: str | int | None) -> Subject | None:
        if isinstance(slot, str):
            return self._state.episodes.get(slot)
        return None if slot is None else self._state.evolutions.get(slot)

    def _mark(self, slot: str | int | None) -> tuple[str, str]:
        subject = self._subject(slot)
        if subject is None:
            return " " if slot is None else "·" if isinstance(slot, str) else "◇", "$foreground 30%"
        mark, style = ("◆", "$text-accent")
        if isinstance(subject, Episode):
            mark, style = _MARKS[subject.outcome]
            style += " underline" * subject.assisted
            examined = self._state.examined.get(subject.id)
            if examined and examined.finding == "trivial":
                mark, style = "~", "$foreground 60%"
        return mark, f"{style} reverse" if subject is self._selected else style
