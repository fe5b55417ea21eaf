"""The lab. It only wires screens together: what they show lives in the engine."""

from collections.abc import Callable
from multiprocessing import resource_tracker
from typing import Any

from rich.traceback import Traceback
from textual.app import App
from textual.binding import Binding
from textual.screen import Screen

from hexa_tui.render.text import plain
from hexa_tui.screens.home import HomeScreen
from hexa_tui.themes import DARK, LIGHT


class Lab(App[None]):
    TITLE = "hexa-lab"
    CSS_PATH = "lab.tcss"
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (130, "-wide")]
    VERTICAL_BREAKPOINTS = [(0, "-short"), (36, "-tall")]
    BINDINGS = [Binding("q", "quit", "Quit")]

    def __init__(self, first: Callable[[], Screen[None]] = HomeScreen) -> None:
        super().__init__()
        self._first = first
        for theme in (DARK, LIGHT):
            self.register_theme(theme)
        self.theme = DARK.name

    def on_mount(self) -> None:
        self.push_screen(self._first())

    def notify(self, message: str, **options: Any) -> None:
        """A message may quote a model or a file, so it is never markup."""
        options["markup"] = False
        super().notify(plain(message), **options)

    def _fatal_error(self) -> None:
        """Textual's own crash report prints local variables, and one may hold a key."""
        self.panic(Traceback(show_locals=False, width=None))


def open_lab(first: Callable[[], Screen[None]] = HomeScreen) -> int:
    """Run the lab until it is closed, and return its exit code."""
    # A process pool cannot start its tracker once the app has taken over stderr.
    resource_tracker.ensure_running()
    lab = Lab(first)
    lab.run()
    return lab.return_code or 0
