"""From a form or a key to a screen. Nothing paid starts without a yes."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from textual.app import App

from engine.models.catalog import is_paid
from engine.runs.folder import Run
from engine.runs.launch import create_run
from engine.runs.match import Match, match_settings
from engine.runs.prospects import why_unread
from engine.runs.settings import Settings
from engine.values import Data
from hexa_tui.expected import EXPECTED
from hexa_tui.screens.dialogs import Confirm
from hexa_tui.screens.play import PlayScreen
from hexa_tui.screens.run import RunScreen


async def begin_run(app: App[Any], given: Data) -> None:
    with _told(app):
        settings = Settings.of(given)
        if await _agreed(app, settings):
            await app.push_screen(RunScreen(await create_run(settings), start=True))


async def open_run(app: App[Any], path: Path, resume: bool = False) -> None:
    with _told(app):
        screen = RunScreen(await asyncio.to_thread(Run, path))
        await app.push_screen(screen)
        if resume:
            screen.action_toggle_pause()


async def begin_match(app: App[Any], given: Data) -> None:
    with _told(app):
        settings = await asyncio.to_thread(match_settings, given)
        if await _agreed(app, settings):
            await app.push_screen(PlayScreen(await Match.create(settings)))


async def open_match(app: App[Any], match: Match) -> None:
    if match.agent.state.finished or await _agreed(app, match.agent.settings):
        await app.push_screen(PlayScreen(match))


async def challenge(app: App[Any], run: Run) -> None:
    """A match against this run's agent, with its bank as it stands."""
    given = run.settings.model_dump(include={"level", "model", "turns", "variant", "max_cost"})
    given["level_file"] = run.settings.level_file
    unread = why_unread(run.settings.model_copy(update={"bank": str(run.path)}), run.bank())
    await begin_match(app, given | {"bank": None if unread else str(run.path)})


async def _agreed(app: App[Any], settings: Settings) -> bool:
    paid = " and ".join(filter(is_paid, settings.language_models))
    question = f"This calls {paid}, which is paid for. It pauses at ${settings.max_cost:g}."
    return not paid or bool(await app.push_screen_wait(Confirm(question, "Start")))


@contextmanager
def _told(app: App[Any]) -> Iterator[None]:
    try:
        yield
    except EXPECTED as error:
        app.notify(str(error), severity="error", timeout=15)
