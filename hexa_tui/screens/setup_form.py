"""The choices that set up an experiment or a match, beside a preview of the level."""

import asyncio
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from textual.app import ComposeResult
from textual.containers import Grid, Horizontal, Vertical, VerticalScroll
from textual.content import Content
from textual.message import Message
from textual.widgets import Button, Input, Select, Static

from engine.core.methods import METHODS
from hexa_tui.puzzles.picture import Picture
from hexa_tui.puzzles.scene_view import SceneView
from hexa_tui.render.text import one_line
from hexa_tui.widgets.dialogs import Ask
from levels.catalog import LEVELS, find_level
from levels.errors import LevelError
from levels.level import Level

_OTHER = "…"
_MODELS = {
    "builtin": "built-in agent (free)",
    "claude": "claude, newest Sonnet (paid)",
    "claude-sonnet-4-6": "claude-sonnet-4-6 (paid)",
    _OTHER: "another…",
}
_CHOICES = {
    "level": {name: name for name in LEVELS} | {_OTHER: "a file…"},
    "method": {name: name for name in METHODS},
    "model": _MODELS,
    "evolver": {"": "the same as the Actor", **_MODELS},
    "ablation": {"": "none", "reward": "no reward", "mistakes": "no mistakes"},
    "bank": {"": "none", _OTHER: "a file…"},
}
_NOTES = {"level": "A TOML scene or an Interphyre bundle.", "bank": "A bank file or a run."}
_LABELS = {
    "model": "Actor",
    "max_cost": "Cap, US$",
    "warmup": "Warm-up",
    "test_seeds": "Test seeds",
    "rehearse": "Rehearsal",
}


class SetupForm(Horizontal):
    @dataclass
    class Submitted(Message):
        form: "SetupForm"
        given: dict[str, str | None]

    def __init__(self, fields: dict[str, str], button: str, *, id: str) -> None:
        """`fields` holds the settings to ask for, with their first values."""
        super().__init__(id=id)
        self._fields, self._button = fields, button
        self._choices = {name: dict(_CHOICES[name]) for name in fields if name in _CHOICES}
        self._levels = dict(LEVELS)
        self._preview, self._about = SceneView(), Static(classes="note", markup=False)

    def compose(self) -> ComposeResult:
        with VerticalScroll(classes="choices", can_focus=False):
            with Grid(classes="form"):
                for name, value in self._fields.items():
                    yield Static(_LABELS.get(name, name.capitalize()))
                    if name in self._choices:
                        options = self._options(name)
                        yield Select(
                            options, value=value, allow_blank=False, compact=True, name=name
                        )
                    else:
                        yield Input(value, "new ones" * (not value), compact=True, name=name)
            yield Button(self._button, "primary", compact=True)
            yield self._about
        yield Vertical(self._preview, classes="pane preview")

    def on_mount(self) -> None:
        self._preview.labels = True
        self.watch(self.app, "glyphs", lambda glyphs: setattr(self._preview, "glyphs", glyphs))

    @property
    def given(self) -> dict[str, str | None]:
        controls = [*self.query(Select), *self.query(Input)]
        given = {str(each.name): str(each.value).strip() or None for each in controls}
        if ablated := given.pop("ablation", None):
            given[ablated] = "false"
        return given

    def offer(self, names: Collection[str], choices: dict[str, str]) -> None:
        """More to choose from, ahead of "another"."""
        for select in self.query(Select):
            if select.name in names and select.name:
                known, value = self._choices[select.name], select.value
                other = known.pop(_OTHER)
                known |= choices | {_OTHER: other}
                with select.prevent(Select.Changed):
                    select.set_options(self._options(select.name))
                    select.value = value

    def on_select_changed(self, message: Select.Changed) -> None:
        select: Select[Any] = message.select
        name = select.name or ""
        if message.value == _OTHER:

            def take(typed: str) -> None:
                if name == "level":
                    self.run_worker(self._open_level(select, typed))
                else:
                    self.offer([name], {typed: typed})
                    select.value = typed

            select.value = self._fields[name]
            note = _NOTES.get(name, "claude-ID or ollama:NAME")
            self.app.push_screen(Ask(_LABELS.get(name, name.capitalize()), note, take))
        # After the first frame, which then does not wait for numpy.
        self.call_after_refresh(self._describe)

    def on_button_pressed(self) -> None:
        self.post_message(self.Submitted(self, self.given))

    def on_input_submitted(self) -> None:
        self.post_message(self.Submitted(self, self.given))

    async def _open_level(self, select: Select[Any], path: str) -> None:
        try:
            level = await asyncio.to_thread(find_level, path)  # A new bundle takes seconds.
            level.scene(_shown_seed(level))
        except LevelError as error:
            self.notify(one_line(str(error)), severity="error", markup=False)
            return
        self._levels[path] = level
        self.offer(["level"], {path: f"{level.name} (file)"})
        select.value = path
        if level.variants and "warmup" in self._fields:
            self._fit_seeds(level.variants)
        self._describe()

    def _fit_seeds(self, has: Collection[int]) -> None:
        """Seeds that the person has not changed shrink to those of the bundle."""
        from engine.launch.experiments import default_seeds
        from skills.seeds import format_seeds

        fitted = default_seeds(has)
        for each in self.query(Input):
            if each.name in fitted and each.value == self._fields[each.name]:
                each.value = format_seeds(fitted[each.name]) or "none"

    def _describe(self) -> None:
        given = self.given
        if not (level := self._levels.get(given["level"] or "")):
            return
        method, seed = METHODS.get(given.get("method") or ""), _shown_seed(level)
        self._preview.picture = Picture(level.scene(seed).objects)
        self.query_one(".preview").border_title = f"{level.name} · seed {seed}"
        summary = f"\n\n{given['method']}: {method.summary}." if method else ""
        self._about.update(Content(level.description + summary))

    def _options(self, name: str) -> list[tuple[Content, str]]:
        return [(Content(one_line(label)), value) for value, label in self._choices[name].items()]


def _shown_seed(level: Level) -> int:
    return min(level.variants) if level.variants and 6 not in level.variants else 6
