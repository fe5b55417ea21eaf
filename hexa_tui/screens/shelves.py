"""What is in runs/: past experiments, and past matches with their scoreboard."""

import asyncio
from pathlib import Path

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.content import Content
from textual.widgets import Static

from engine.analysis.summary import summarise
from engine.launch.match import Match, past_matches
from engine.store.run import RUNS, Run, has_learned, past_runs
from hexa_tui.expected import EXPECTED
from hexa_tui.render.matches import match_title, seed_marks, tally_text
from hexa_tui.render.results import summary_table
from hexa_tui.render.text import one_line, plain
from hexa_tui.screens.report import ReportDialog
from hexa_tui.screens.starting import open_match, open_run
from hexa_tui.widgets.dialogs import Picker


class RunShelf(Horizontal):
    BINDINGS = [
        Binding("r", "open(True)", "Resume", tooltip="Open the run and go on with it"),
        Binding("space", "mark", "Mark", tooltip="Mark the run, to compare it with others"),
        Binding("R", "report", "Report", tooltip="Report on the marked runs, or on this one"),
    ]

    def __init__(self) -> None:
        super().__init__(classes="split")
        self.list, self._about = Picker(), Static(markup=False)
        self.paths: list[Path] = []
        self._marked: list[Path] = []

    def compose(self) -> ComposeResult:
        yield self.list
        yield VerticalScroll(self._about, can_focus=False)

    @property
    def banks(self) -> dict[str, str]:
        """The runs that have learned something, and a short name for each."""
        return {str(path): str(path.relative_to(RUNS)) for path in self.paths if has_learned(path)}

    async def reload(self) -> None:
        self.paths = await asyncio.to_thread(past_runs)
        self._marked = [path for path in self._marked if path in self.paths]
        self._fill(0)
        self._about.update("There is no run in runs/ yet.")
        if self.list.has_focus:
            self.on_option_list_option_highlighted()

    def on_descendant_focus(self) -> None:
        self.on_option_list_option_highlighted()

    def on_option_list_option_highlighted(self) -> None:
        if self.list.highlighted is not None:
            self._describe(self.paths[self.list.highlighted])

    def on_option_list_option_selected(self) -> None:
        self.action_open(False)

    def action_open(self, resume: bool) -> None:
        if self.list.highlighted is not None:
            opening = open_run(self.app, self.paths[self.list.highlighted], resume)
            self.run_worker(opening, group="opening", exclusive=True)

    def action_mark(self) -> None:
        if (index := self.list.highlighted) is not None:
            path = self.paths[index]
            (self._marked.remove if path in self._marked else self._marked.append)(path)
            self._fill(index)

    def action_report(self) -> None:
        if (index := self.list.highlighted) is not None:
            self.app.push_screen(ReportDialog([*self._marked] or [self.paths[index]]))

    def _fill(self, index: int) -> None:
        names = ("✓ " * (path in self._marked) + str(path.relative_to(RUNS)) for path in self.paths)
        self.list.fill([Content(one_line(name)) for name in names], index)

    @work(exclusive=True)
    async def _describe(self, path: Path) -> None:
        await asyncio.sleep(0.1)  # A key that is held down skips the runs in between.
        try:
            self._about.update(await asyncio.to_thread(lambda: summary_table(summarise(Run(path)))))
        except EXPECTED as error:
            self._about.update(Content(plain(str(error))))


class Scoreboard(Vertical):
    def __init__(self) -> None:
        super().__init__(classes="pane")
        self.list = Picker()
        self._matches: list[Match] = []

    def compose(self) -> ComposeResult:
        yield self.list

    async def reload(self) -> None:
        self._matches = matches = await asyncio.to_thread(lambda: list(past_matches()))
        self.border_title = f"Scoreboard · {tally_text(*matches)}"
        rows = [f"{seed_marks(each)}  {match_title(each)} · {tally_text(each)}" for each in matches]
        self.list.fill([Content(row) for row in rows], 0)

    def on_option_list_option_selected(self) -> None:
        match = self._matches[self.list.highlighted or 0]
        self.run_worker(open_match(self.app, match), exclusive=True)
