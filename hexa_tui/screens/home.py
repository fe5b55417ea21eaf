"""The first screen."""

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.screen import Screen
from textual.widgets import Footer, Static


class HomeScreen(Screen[None]):
    BINDINGS = [Binding("enter", "start", "Start")]

    def compose(self) -> ComposeResult:
        yield Static("hexa-lab\n\nPress Enter to watch the built-in agent learn catapult.")
        yield Footer(compact=True)

    @work(exclusive=True)
    async def action_start(self) -> None:
        from engine.runs.launch import create_run
        from engine.runs.settings import Settings
        from hexa_tui.screens.run import RunScreen

        try:
            run = await create_run(Settings(level="catapult"))
        except OSError as error:
            self.notify(str(error), severity="error")
        else:
            await self.app.push_screen(RunScreen(run))
