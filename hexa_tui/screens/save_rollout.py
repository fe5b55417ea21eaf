"""Saving the replay that is shown, as a GIF or a PNG."""

import asyncio
from itertools import count
from os.path import expanduser
from pathlib import Path
from typing import TYPE_CHECKING

from textual.app import ComposeResult
from textual.widgets import Input, Static

from engine.errors import InputError
from hexa_tui.cli.output import claim
from hexa_tui.expected import EXPECTED
from hexa_tui.screens.dialogs import Dialog

if TYPE_CHECKING:
    from engine.physics.branches import Rollout
    from engine.runs.steering import Steering


class SaveRollout(Dialog[None]):
    DEFAULT_CSS = "SaveRollout Input { margin-top: 1; }"

    def __init__(self, rollout: "Rollout", steering: "Steering") -> None:
        super().__init__("Save the rollout", steering)
        self._rollout = rollout

    def body(self) -> ComposeResult:
        stem = f"{Path(self._rollout.scene.level).stem}-{self._rollout.scene.seed}"
        names = (f"{stem}.gif" if number == 1 else f"{stem}-{number}.gif" for number in count(1))
        yield Static("A .gif plays it all; a .png shows its end and its paths.", classes="note")
        yield Input(next(name for name in names if not Path(name).exists()), compact=True)

    def on_input_submitted(self, message: Input.Submitted) -> None:
        # Path.expanduser would raise for a name such as ~draft.gif.
        self.close_after(lambda: self._save(Path(expanduser(message.value.strip()))))  # noqa: PTH111

    def _save(self, path: Path) -> None:
        app, rollout, suffix = self.app, self._rollout, path.suffix.lower()
        if suffix not in (".gif", ".png"):
            raise InputError("End the name in .gif or .png.")
        claim(path)

        def draw() -> None:
            from engine.drawing.rollouts import save

            save(rollout, path, "gif" if suffix == ".gif" else "png")

        async def write() -> None:
            try:
                await asyncio.to_thread(draw)
            except EXPECTED as error:
                app.notify(f"Not saved: {error}", severity="error", markup=False)
            else:
                app.notify(f"Saved {path.resolve()}", markup=False)

        app.run_worker(write())  # The app's, so that it outlasts this dialog.
