"""What the Actor did, turn by turn, or what the Evolver made of a round."""

from dataclasses import dataclass

from textual.app import ComposeResult
from textual.containers import Vertical, VerticalScroll
from textual.content import Content
from textual.message import Message
from textual.widgets import OptionList, Static

from engine.runs.episode import Episode
from hexa_tui.widgets.picker import Picker
from hexa_tui.widgets.rows import Row, ending, episode_rows, evolution_rows
from hexa_tui.widgets.seed_strip import Subject


class ActorPane(Vertical):
    @dataclass
    class Chosen(Message):
        """A person has moved to a row."""

        pane: "ActorPane"
        row: Row

    def __init__(self, label: str = "Actor") -> None:
        super().__init__(id=label.lower(), classes="pane")
        self.label = self.border_title = label
        self.list, self.detail = Picker(), Static(markup=False)
        self._rows: list[Row] = []

    def compose(self) -> ComposeResult:
        yield self.list
        yield VerticalScroll(self.detail, classes="detail", can_focus=False)

    @property
    def row(self) -> Row | None:
        index = self.list.highlighted
        return None if index is None else self._rows[index]

    def show(self, subject: Subject | None, to_the_end: bool) -> None:
        if subject is None:
            self._rows, self.border_title, self.border_subtitle = [], self.label, ""
        elif isinstance(subject, Episode):
            self._rows = episode_rows(subject)
            helped = " · assisted" * (subject.assisted and self.label == "Actor")
            imported = " · imported" * bool(subject.start.imported)
            self.border_title = f"{self.label} · seed {subject.start.seed}{helped}{imported}"
            self.border_subtitle = ending(subject)
        else:
            self._rows = evolution_rows(subject)
            round = f"round {subject.start.round}" if subject.start.round else "warm-up"
            self.border_title = f"Evolver · {round}"
            self.border_subtitle = f"bank v{subject.saved.version}" if subject.saved else ""
        # A hint that is still to be read comes after the last turn, but is not the place to be.
        last = max((i for i, row in enumerate(self._rows) if row.turn), default=len(self._rows) - 1)
        index = last if to_the_end else self.list.highlighted
        self.list.fill([row.label for row in self._rows], index)
        self._explain()

    def stream(self, words: Content) -> None:
        """Show a reply that is still being written."""
        self.detail.update(words)
        self.query_one(VerticalScroll).scroll_end(animate=False)

    def _explain(self) -> None:
        detail = self.row.detail if self.row else Content()
        if detail != self.detail.content:
            self.detail.update(detail)
            self.query_one(VerticalScroll).scroll_home(animate=False)

    def on_option_list_option_highlighted(self) -> None:
        self._explain()
        if self.row:
            self.post_message(self.Chosen(self, self.row))

    def on_option_list_option_selected(self, _: OptionList.OptionSelected) -> None:
        self.on_option_list_option_highlighted()
