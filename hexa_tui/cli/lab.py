"""The commands that open the lab."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Context, Exit, Option

from engine.core.errors import InputError
from hexa_tui.cli.options import GlyphsOption, LevelName
from hexa_tui.cli.run_options import with_settings
from hexa_tui.render.glyphs import Glyphs

if TYPE_CHECKING:
    from hexa_tui.app import FirstScreen

Version = Annotated[bool, Option("--version", help="Print the version.")]
Light = Annotated[bool, Option("--light", envvar="HEXA_LAB_LIGHT", help="Use the light theme.")]


def home(
    context: Context,
    glyphs: GlyphsOption = Glyphs.BRAILLE,
    light: Light = False,
    version: Version = False,
) -> None:
    if version:
        from importlib import metadata

        print(f"hexa-lab {metadata.version('hexa-lab')}")
        raise Exit
    if context.invoked_subcommand is None:
        from hexa_tui.screens.home import HomeScreen

        _open(HomeScreen, glyphs, light)


def watch(
    run: Annotated[Path, Argument(metavar="RUN", help="A run, or a sweep or any folder of runs.")],
    glyphs: GlyphsOption = Glyphs.BRAILLE,
    light: Light = False,
) -> None:
    """Open a run in the lab, or the table of a folder's runs, even while they are being written."""
    from engine.store.run import SETTINGS_FILE, Run, is_locked
    from engine.store.shelf import find_runs

    if not (run / SETTINGS_FILE).exists() and (any(find_runs(run)) or is_locked(run)):
        from hexa_tui.screens.folder import FolderScreen

        _open(lambda: FolderScreen(run), glyphs, light)
        return
    from hexa_tui.screens.run import RunScreen

    opened = Run(run)
    _open(lambda: RunScreen(opened), glyphs, light)


@with_settings(
    [
        "seeds",
        "variant",
        "set",
        "goal",
        "engine",
        "turns",
        "bank",
        "model",
        "evolver",
        "max_cost",
        "max_tokens",
    ]
)
def play(
    level: LevelName,
    given: dict[str, Any],
    seed: Annotated[int | None, Option(help="The first seed.", show_default="new ones")] = None,
    puzzles: Annotated[int, Option(min=1, max=100, help="Seeds in the match.")] = 3,
    glyphs: GlyphsOption = Glyphs.BRAILLE,
    light: Light = False,
) -> None:
    """Play a puzzle or a task yourself: against the agent, with its tools and turns, or alone."""
    import asyncio

    from engine.launch.match import Match, configure_match
    from hexa_tui.screens.play import PlayScreen

    if seed is not None and given["seeds"]:
        raise InputError("Give --seed or --seeds, not both.")
    if seed is not None:
        given["seeds"] = range(seed, seed + puzzles)
    experiment = configure_match(given | {"level": level}, puzzles)
    _need_a_terminal()
    match = asyncio.run(Match.create(experiment))
    _open(lambda: PlayScreen(match), glyphs, light)


def _open(first: "FirstScreen", glyphs: Glyphs, light: bool) -> None:
    _need_a_terminal()
    from hexa_tui.app import Lab, open_lab

    open_lab(Lab(first, glyphs, light))


def _need_a_terminal() -> None:
    if not sys.stdin.isatty():
        raise InputError("The lab needs a terminal. Without one, use `hexa-lab run`; see --help.")
