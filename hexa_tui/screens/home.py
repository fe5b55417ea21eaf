"""The first screen: begin an experiment, reopen one, or play. It draws before the engine loads."""

import asyncio
from importlib import import_module
from typing import TYPE_CHECKING

from textual import events, work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.content import Content
from textual.screen import Screen
from textual.widgets import Button, Static, TabbedContent, TabPane

from hexa_tui.widgets.key_bar import KeyBar

if TYPE_CHECKING:  # Nothing that loads pydantic may come before the first frame.
    from hexa_tui.screens.setup_form import SetupForm

_TASK = ("level", "variant", "set")
_EXPERIMENT = (
    *(*_TASK, "method", "model", "evolver", "ablation", "bank"),
    *("warmup", "seeds", "test_seeds", "rehearse", "engine", "max_cost"),
)
_MATCH = (*_TASK, "model", "bank", "seeds", "engine", "max_cost")
_LATER = {"study": "hexa_tui.screens.study_form", "past": "hexa_tui.screens.run_table"}
"""The tabs that are filled when they are first opened, and the modules that they need."""
_FIRST_CONTROL = {"recorded": "#recorded Picker", "past": "RunRows"}


class HomeScreen(Screen[None]):
    AUTO_FOCUS = ""
    BINDINGS = [
        Binding("n", "tab('new')", "New", tooltip="Set up an experiment"),
        Binding("w", "tab('recorded')", "Watch a model", tooltip="Replay a recorded run"),
        Binding("u", "tab('study')", "Study", tooltip="Compare methods, ablate, transfer or train"),
        Binding("o", "tab('past')", "Runs", tooltip="The table of runs"),
        Binding("v", "tab('play')", "Play", tooltip="Play, against the agent or alone"),
        Binding("enter", "start", show=False),
        Binding("up", "app.focus_previous", show=False),
        Binding("down", "app.focus_next", show=False),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.is_furnished = False
        self.typed_ahead: list[events.Event] = []
        """The app leaves keys here until the form is there to take them."""

    def compose(self) -> ComposeResult:
        name, line = (" ⬡ hexa-lab", "bold $text-primary"), "  agents that learn by experiment"
        yield Static(Content.assemble(name, (line, "$foreground 70%")), id="head")
        with TabbedContent():
            yield TabPane("New experiment", id="new")
            yield TabPane("Recorded runs", id="recorded")
            yield TabPane("Study", id="study")
            yield TabPane("Runs", id="past")
            yield TabPane("Play", id="play")
        yield KeyBar()

    def on_mount(self) -> None:
        for pane in self.query(TabPane):
            # Sent late, it would bring back a tab that the person has left.
            pane.disable_messages(TabPane.Focused)

    def on_screen_resume(self) -> None:
        self.call_after_refresh(self._furnish)

    async def _furnish(self) -> None:
        """After the first frame, since the form needs the settings, which are slow to load."""
        from hexa_tui.screens.setup_form import SetupForm

        if not self.query(SetupForm):
            await self.query_one("#new").mount(SetupForm(_EXPERIMENT, "Start  ⏎", id="experiment"))
            self.action_tab(self.query_one(TabbedContent).active or "new")
            self.app.call_later(self._take_typed_ahead)  # After the focus has moved.
        self.call_after_refresh(self._stock)

    async def _take_typed_ahead(self) -> None:
        self.is_furnished = True
        while self.typed_ahead:
            await self.app.on_event(self.typed_ahead.pop(0))

    def action_start(self) -> None:
        """Enter starts wherever the focus is, unless a control there has a use for it."""
        self.call_later(self._press_start)  # One that was typed ahead waits for the form.

    def _press_start(self) -> None:
        for form in self.query(f"#{self.query_one(TabbedContent).active or 'new'} SetupForm"):
            form.query_one(Button).press()

    def action_tab(self, name: str) -> None:
        self.set_focus(None)
        self.query_one(TabbedContent).active = name
        for control in self.query(_FIRST_CONTROL.get(name, f"#{name} Button")):
            control.focus()

    def on_tabbed_content_tab_activated(self) -> None:
        self.run_worker(self._fill(self.query_one(TabbedContent).active))

    async def _fill(self, name: str) -> None:
        if name not in _LATER:
            return
        module = await asyncio.to_thread(import_module, _LATER[name])
        if not (pane := self.query_one(f"#{name}")).children:
            await pane.mount(module.RunTable() if name == "past" else module.StudyForm())
            if self.query_one(TabbedContent).active == name:
                self.action_tab(name)

    @work(group="starting")
    async def on_setup_form_submitted(self, message: "SetupForm.Submitted") -> None:
        if sum(worker.group == "starting" for worker in self.workers) > 1:
            return
        starting = await asyncio.to_thread(import_module, "hexa_tui.screens.starting")
        begin = starting.begin_match if message.form.id == "match" else starting.begin_run
        await begin(self.app, message.given)

    @work(group="stocking")
    async def _stock(self) -> None:
        """Fill in what has to be looked up: families, past runs, their banks, servers' models."""
        await asyncio.to_thread(import_module, "hexa_tui.screens.shelves")
        from engine.models.catalog import served_models
        from engine.tasks.catalog import families
        from hexa_tui.screens.recorded import RecordedShelf, recorded_banks
        from hexa_tui.screens.setup_form import SetupForm
        from hexa_tui.screens.shelves import Scoreboard, past_banks

        if not self.query(Scoreboard):
            await asyncio.gather(
                self.query_one("#recorded").mount(RecordedShelf()),
                self.query_one("#play").mount(
                    SetupForm(_MATCH, "Play  ⏎", id="match"), Scoreboard()
                ),
            )
            if (tab := self.query_one(TabbedContent).active) not in ("new", *_LATER):
                self.action_tab(tab)
            found = await asyncio.to_thread(families)
            for form in self.query(SetupForm):
                form.offer_families(found)
        await self.query_one(Scoreboard).reload()
        banks = await asyncio.to_thread(past_banks)
        for form in self.query(SetupForm):
            form.offer(["bank"], banks | recorded_banks())
        if models := await served_models():
            for form in self.query(SetupForm):
                form.offer(["model", "evolver"], models)
