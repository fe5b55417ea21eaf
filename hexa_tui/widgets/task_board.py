"""Playing any task by hand: its rules, what has happened, its picture, and the command line."""

import re
from collections.abc import Sequence

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical
from textual.content import Content

from engine.core.episode import Episode
from engine.core.task_set import TaskSet
from hexa_tui.widgets.command_line import CommandLine, rules_and_tools
from hexa_tui.widgets.task_pane import TaskPane, observations
from skills.entries import Skill

_ROOM_FOR_RULES = 110
"""Columns. With fewer, the rules head the turns and have no pane of their own."""


class TaskBoard(Vertical):
    BINDINGS = [
        Binding("pageup", "page(-1)", "Scroll", tooltip="Scroll your turns", priority=True),
        Binding("pagedown", "page(1)", tooltip="Scroll your turns", show=False, priority=True),
    ]

    def __init__(self, tasks: TaskSet, skills: Sequence[Skill] = ()) -> None:
        super().__init__()
        self.line, self._about = CommandLine(tasks), rules_and_tools(tasks, skills)
        self._rules, self._picture = TaskPane("Rules", id="rules"), TaskPane(id="picture")
        self._yours, self._theirs = TaskPane("You", id="moves"), TaskPane("Agent", id="agents")
        self._episodes: tuple[Episode | None, Episode | None] = None, None

    def compose(self) -> ComposeResult:
        yield Horizontal(self._rules, self._yours, self._picture, self._theirs)
        yield self.line

    def on_mount(self) -> None:
        self._rules.show_text(self._about)

    def on_resize(self) -> None:
        self.show(*self._episodes)

    def show(self, yours: Episode | None, theirs: Episode | None = None) -> None:
        self._episodes, number = (yours, theirs), len(yours.turns) if yours else 0
        text = observations(yours, number) if yours else Content("…")
        self.line.completer.seen = re.findall(r"[^\W\d][\w-]{2,}", text.plain)[::-1]
        picture = yours.picture_at(number) if yours else ""
        self._rules.display = self.size.width >= _ROOM_FOR_RULES and not theirs
        if not self._rules.display:
            text = Content.assemble(self._about, "\n\n", text)
        self._yours.show_text(text, to_the_end=number > 0)
        self._picture.show_picture(picture)
        is_reading = not self._rules.display and not number and bool(yours and yours.observation)
        self._picture.display = bool(picture) and not (theirs or is_reading)
        self._theirs.display = bool(theirs)
        if theirs:
            self._theirs.show_text(observations(theirs, len(theirs.turns)), to_the_end=True)
        is_done, was_done = bool(yours and yours.end), not self.line.display
        self.line.display = not is_done
        if is_done:
            self.line.input.value = ""
            self._yours.focus()
        elif was_done:
            self.line.input.focus()

    def action_page(self, way: int) -> None:
        self._yours.scroll_relative(y=way * (self._yours.size.height - 1), animate=False)
