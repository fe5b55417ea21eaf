"""What the home screen's menu leads to. Each tab is filled when it is first opened."""

import asyncio

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.screen import Screen
from textual.widget import Widget
from textual.widgets import Button, Static, TabbedContent, TabPane

from engine.models.catalog import served_models
from engine.tasks.catalog import families
from hexa_tui.screens.home import HEAD, TAB_KEYS
from hexa_tui.screens.recorded import RecordedShelf, recorded_banks
from hexa_tui.screens.run_table import RunTable
from hexa_tui.screens.setup_form import SetupForm
from hexa_tui.screens.shelves import Scoreboard, past_banks
from hexa_tui.screens.starting import begin_match, begin_run
from hexa_tui.screens.study_form import StudyForm
from hexa_tui.widgets.key_bar import KeyBar

_TABS = {
    "recorded": "Recorded runs",
    "new": "New experiment",
    "study": "Study",
    "past": "Runs",
    "play": "Play",
}
_TASK = ("level", "variant", "set")
_EXPERIMENT = (
    *(*_TASK, "method", "model", "evolver", "ablation", "bank"),
    *("warmup", "seeds", "test_seeds", "rehearse", "engine", "max_cost"),
)
_MATCH = (*_TASK, "model", "bank", "seeds", "engine", "max_cost")


class TabsScreen(Screen[None]):
    AUTO_FOCUS = ""
    BINDINGS = [
        *TAB_KEYS,
        Binding("escape", "dismiss", "Home"),
        Binding("enter", "start", show=False),
        Binding("up", "app.focus_previous", show=False),
        Binding("down", "app.focus_next", show=False),
    ]

    def __init__(self, first: str) -> None:
        super().__init__()
        self._tabs = TabbedContent(initial=first)

    def compose(self) -> ComposeResult:
        yield Static(HEAD, id="head")
        with self._tabs:
            yield from (TabPane(title, id=id) for id, title in _TABS.items())
        yield KeyBar()

    def on_mount(self) -> None:
        for pane in self.query(TabPane):
            # Sent late, it would bring back a tab that the person has left.
            pane.disable_messages(TabPane.Focused)

    async def on_screen_resume(self) -> None:
        await self.on_tabbed_content_tab_activated()

    async def on_tabbed_content_tab_activated(self) -> None:
        if pane := self._tabs.active_pane:
            if not pane.children:
                await pane.mount_all(_widgets_of(self._tabs.active))
                self.action_tab(self._tabs.active)
            self._stock(pane)

    def action_tab(self, name: str) -> None:
        self.set_focus(None)
        self._tabs.active = name
        for control in self._tabs.get_pane(name).query("Button, RunRows, Picker").nodes[:1]:
            control.focus()

    def action_start(self) -> None:
        """Enter starts wherever the focus is, unless a control there has a use for it."""
        for form in self.query(f"#{self._tabs.active} SetupForm"):
            form.query_one(Button).press()

    @work(group="starting")
    async def on_setup_form_submitted(self, message: SetupForm.Submitted) -> None:
        if sum(worker.group == "starting" for worker in self.workers) == 1:
            begin = begin_match if message.form.id == "match" else begin_run
            await begin(self.app, message.given)

    @work(group="stocking", exclusive=True)
    async def _stock(self, pane: Widget) -> None:
        """Fill in what has to be looked up: matches, families, past banks, servers' models."""
        for board in pane.query(Scoreboard):
            await board.reload()
        for form in pane.query(SetupForm):
            form.offer_families(await asyncio.to_thread(families))
            form.offer(["bank"], await asyncio.to_thread(lambda: past_banks() | recorded_banks()))
            if models := await served_models():
                form.offer(["model", "evolver"], models)


def _widgets_of(tab: str) -> list[Widget]:
    match tab:
        case "new":
            return [SetupForm(_EXPERIMENT, "Start  ⏎", id="experiment")]
        case "play":
            return [SetupForm(_MATCH, "Play  ⏎", id="match"), Scoreboard()]
        case "recorded":
            return [RecordedShelf()]
        case "study":
            return [StudyForm()]
    return [RunTable()]
