"""What there is to draw, apart from how large and in which glyphs."""

from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING

from engine.maps.wins import WinMap
from levels.placement import Placement
from levels.shapes import Point, Shape

if TYPE_CHECKING:
    from engine.maps.marks import Mark


class Glyphs(StrEnum):
    BRAILLE = "braille"
    BLOCKS = "blocks"
    ASCII = "ascii"


@dataclass(frozen=True)
class Trail:
    color: str
    points: tuple[Point, ...]
    solid: bool = False


@dataclass(frozen=True)
class Overlay:
    wins: WinMap
    marks: tuple["Mark", ...]


@dataclass(frozen=True)
class Picture:
    shapes: tuple[Shape, ...] = ()
    trails: tuple[Trail, ...] = ()
    earlier: tuple[Placement, ...] = ()
    """Earlier tries, drawn as faint rings."""
    names: bool = False
    ticks: bool = False
    overlay: Overlay | None = None
    ghosts: tuple[Shape, ...] = ()
    """Where objects are in another future, drawn as dotted outlines."""
