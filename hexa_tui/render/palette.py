"""The scene's colours. Red and green are vermilion and teal, which most eyes can tell apart."""

from dataclasses import dataclass
from functools import cache
from typing import Literal, NamedTuple

from rich.style import Style

_COLORS = {
    # On a dark background, on a light one, and on one that is not known.
    "red": ("#ff6b3d", "#d9430d", "#e8562a"),
    "green": ("#2ee6b0", "#008f6b", "#10a884"),
    "blue": ("#5aa9ff", "#1560d4", "#3d86f0"),
    "purple": ("#c98bff", "#8a35c9", "#a862e6"),
    "gray": ("#939cab", "#7d8694", "#858e9c"),
    "earlier": ("#96513c", "#e3a28a", "#b5705a"),
    "win": ("#ffcf4d", "#d99a00", "#e0a800"),
    "wall": ("#4d5463", "#b4bac4", "#6f7683"),
}


class Ink(NamedTuple):
    color: str
    faint: bool = False


@dataclass(frozen=True)
class Palette:
    background: Literal["dark", "light", "unknown"] = "unknown"
    base: Style = Style.null()  # noqa: RUF009 (a Style is immutable)
    """What surrounds the box. Black objects, and any of an unknown colour, take its foreground."""
    stage: Style = Style.null()  # noqa: RUF009
    """The background inside the box. Without one, the walls are drawn."""


@cache
def style_of(ink: Ink, palette: Palette, inside: bool) -> Style:
    shades = _COLORS.get(ink.color)
    color = shades[("dark", "light", "unknown").index(palette.background)] if shades else None
    paper = palette.base + palette.stage if inside else palette.base
    return paper + Style(color=color, dim=ink.faint or None)
