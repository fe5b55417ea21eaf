"""Changing a replay at its present step."""

import asyncio
from typing import TYPE_CHECKING

from textual import work
from textual.app import ComposeResult
from textual.containers import Grid, Horizontal
from textual.content import Content
from textual.widgets import Button, Input, Select, Static

from engine.errors import InputError
from engine.physics.interventions import Intervention, Kind, from_form
from hexa_tui.expected import EXPECTED
from hexa_tui.render.text import one_line
from hexa_tui.screens.dialogs import Dialog

if TYPE_CHECKING:
    from engine.physics.branches import Rollout
    from engine.runs.steering import Steering

_KINDS: dict[Kind, tuple[str, str, str]] = {
    # Its name, the numbers that it takes, and an example of them.
    "push": ("Push", "vx vy", "2 0"),
    "move": ("Move", "x y", "0 3"),
    "add": ("Add a ball", "x y radius", "0 3 0.4"),
    "remove": ("Remove", "", ""),
}


class Intervene(Dialog["Rollout"]):
    AUTO_FOCUS = "Input"

    def __init__(self, rollout: "Rollout", step: int, steering: "Steering") -> None:
        super().__init__(f"What if, at step {step}", steering)
        self._rollout, self._step = rollout, step
        self._shapes = {shape.name: shape for shape in rollout.film.scene_at(step)}
        kinds = [(label, kind) for kind, (label, *_) in _KINDS.items()]
        self._kind = Select[Kind](kinds, allow_blank=False, compact=True, id="kind")
        objects = [
            (Content(one_line(f"{name}, now at {shape.x:.2f} {shape.y:.2f}")), name)
            for name, shape in self._shapes.items()
        ]
        first = rollout.scene.goal[0]
        self._object = Select(objects, value=first, allow_blank=False, compact=True, id="object")
        self._label, self._numbers = Static(), Input(compact=True, max_length=80)

    def body(self) -> ComposeResult:
        yield Static(
            "Both futures are then drawn together. The run is not changed.", classes="note"
        )
        with Grid(classes="form"):
            yield from (Static("Change"), self._kind, Static("Object"), self._object)
            yield from (self._label, self._numbers)
        with Horizontal(classes="buttons"):
            yield Button("Go on", "primary", compact=True)

    def on_select_changed(self) -> None:
        _, numbers, example = _KINDS[self._chosen]
        self._label.update(numbers.ljust(10))
        self._numbers.placeholder = example and f"such as {example}"
        self._numbers.disabled, self._object.disabled = not numbers, self._chosen == "add"

    def on_input_submitted(self) -> None:
        self._go_on()

    def on_button_pressed(self) -> None:
        self._go_on()

    @property
    def _chosen(self) -> Kind:
        return self._kind.selection or "push"

    @work(exclusive=True)
    async def _go_on(self) -> None:
        try:
            change = self._intervention()
            so_far = await asyncio.to_thread(self._rollout.restore, self._step)
            self.dismiss(await asyncio.to_thread(so_far.branch, change))
        except EXPECTED as error:
            self.complain(error)

    def _intervention(self) -> Intervention:
        _, wanted, example = _KINDS[self._chosen]
        words = self._numbers.value.replace(",", " ").split() if wanted else []
        try:
            numbers = [float(word) for word, _ in zip(words, wanted.split(), strict=True)]
        except ValueError:
            raise InputError(f"Type the numbers {wanted}, such as {example}.") from None
        added = f"added_ball_{len(self._rollout.interventions) + 1}"
        name = added if self._chosen == "add" else str(self._object.value)
        x, y, radius, *_ = *numbers, 0.0, 0.0, 0.0
        return from_form(self._chosen, name, self._step, x, y, radius)
