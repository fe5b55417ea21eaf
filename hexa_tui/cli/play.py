"""The command that opens a match."""

from typing import Annotated, Any

from typer import Option

from engine.core.errors import InputError
from hexa_tui.cli.lab import Light, need_a_terminal, open_on
from hexa_tui.cli.options import GlyphsOption, LevelName
from hexa_tui.cli.run_options import with_settings
from hexa_tui.render.glyphs import Glyphs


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
    need_a_terminal()
    match = asyncio.run(Match.create(experiment))
    open_on(lambda: PlayScreen(match), glyphs, light)
