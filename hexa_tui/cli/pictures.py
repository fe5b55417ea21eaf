"""A scene on the command line."""

from dataclasses import replace

from rich.segment import Segment, Segments

from hexa_tui.cli.output import out
from hexa_tui.puzzles.picture import Glyphs, Picture
from hexa_tui.render.text import one_line
from levels.scene import Scene

_FEWEST_ROWS, _MOST_ROWS = 19, 41


def identity(scene: Scene, shift: str = "") -> dict[str, object]:
    named = {"level": scene.level, "seed": scene.seed, "variant": scene.variant}
    return named | ({"shift": shift} if shift else {})


def title(scene: Scene, shift: str = "") -> str:
    under = f", shifted by {shift}" if shift else ""
    return one_line(f"{scene.level}, seed {scene.seed}, variant {scene.variant}{under}")


def printable(glyphs: Glyphs) -> Glyphs:
    return Glyphs.ASCII if out.options.ascii_only else glyphs


def fitted(picture: Picture, glyphs: Glyphs, other_lines: int = 2) -> Segments:
    """As large as leaves room on the screen for the other lines and the prompt."""
    from hexa_tui.puzzles.picture import TICK_COLUMNS, Palette, Viewport
    from hexa_tui.puzzles.scene import draw

    height = min(max(out.height - other_lines - 2, _FEWEST_ROWS), _MOST_ROWS)
    view = Viewport.fit(out.width, height, ticks=True)
    width, height = view.columns + TICK_COLUMNS, view.rows + 1
    lines = draw(replace(picture, ticks=True), width, height, printable(glyphs), Palette())
    return Segments(segment for line in lines for segment in (*line, Segment.line()))
