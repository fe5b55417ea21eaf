"""Going on with a run that costs money, or that a cap or a fault has paused."""

import os
from collections.abc import Callable

from textual.app import ComposeResult
from textual.containers import Grid, Horizontal
from textual.content import Content
from textual.widgets import Button, Input, Static

from engine.core.values import Data
from engine.launch.live import LiveRun
from engine.models.catalog import is_paid
from hexa_tui.render.results import spending
from hexa_tui.render.text import plain
from hexa_tui.widgets.dialogs import Dialog

_LIMITS = {"max_cost": "Cost cap, US$", "max_tokens": "Token cap", "window": "Window"}


class GoOn(Dialog[None]):
    def __init__(self, live: LiveRun, go_on: Callable[[Data], object]) -> None:
        super().__init__("Go on with the run")
        self._live, self._go_on = live, go_on
        self._key = Input(placeholder="as it is", password=True, compact=True, id="key")

    def body(self) -> ComposeResult:
        state, settings = self._live.run.state, self._live.run.settings
        models = " and ".join(settings.language_models)
        so_far = f"It calls {models}, and has used {spending(state.usage)}."
        yield Static(Content(plain(f"{self._live.failure or state.paused}\n{so_far}".strip())))
        with Grid(classes="form"):
            for name, label in _LIMITS.items():
                value = getattr(settings, name)
                yield Static(label)
                yield Input("" if value is None else str(value), id=name, compact=True)
            if any(map(is_paid, settings.language_models)):
                yield Static("New Claude key")
                yield self._key
        with Horizontal(classes="buttons"):
            yield Button("Go on", "primary", compact=True)

    def on_input_submitted(self) -> None:
        self.close_after(self._apply)

    def on_button_pressed(self) -> None:
        self.close_after(self._apply)

    def _apply(self) -> None:
        old = self._live.run.settings
        new = old.changed(
            {n: self.query_one(f"#{n}", Input).value.strip() or None for n in _LIMITS}
        )
        if key := self._key.value.strip():
            os.environ["ANTHROPIC_API_KEY"] = key  # For this process only: it is never stored.
        self._go_on({name: value for name, value in new if value != getattr(old, name)})
