"""The three kinds of object in a scene. Lengths are metres, angles are degrees, y is up."""

import math
from dataclasses import dataclass
from typing import ClassVar, Literal

Point = tuple[float, float]
Polygon = tuple[Point, ...]


@dataclass(frozen=True, kw_only=True)
class _Placed:
    name: str
    color: str
    dynamic: bool
    x: float
    y: float
    angle: float = 0.0

    def to_world(self, point: Point) -> Point:
        """Where a point of the object's own frame is in the scene."""
        cos, sin = math.cos(math.radians(self.angle)), math.sin(math.radians(self.angle))
        return self.x + point[0] * cos - point[1] * sin, self.y + point[0] * sin + point[1] * cos


@dataclass(frozen=True, kw_only=True)
class Ball(_Placed):
    kind: ClassVar[str] = "ball"
    radius: float


@dataclass(frozen=True, kw_only=True)
class Bar(_Placed):
    kind: ClassVar[str] = "bar"
    length: float
    thickness: float = 0.2

    def parts(self) -> tuple[Polygon, ...]:
        """Its convex pieces, in its own frame."""
        return (_rectangle(self.length / 2, -self.thickness / 2, self.thickness / 2),)


@dataclass(frozen=True, kw_only=True)
class Basket(_Placed):
    """A floor and two sides that lean out. Widths are inner widths."""

    kind: ClassVar[str] = "basket"
    scale: float
    floor_width: float
    rim_width: float
    height: float
    wall: float
    anchor: Literal["bottom_center", "top_center"] = "bottom_center"

    @property
    def underside(self) -> float:
        """The height of the floor's underside in the basket's own frame."""
        return -self.height if self.anchor == "top_center" else 0.0

    def parts(self) -> tuple[Polygon, ...]:
        """Its floor and its two sides, in its own frame."""
        low, high, wall = self.floor_width / 2, self.rim_width / 2, self.wall
        floor = self.underside + wall
        rim = floor + self.height
        side = ((low, floor), (low + wall, floor), (high + wall, rim), (high, rim))
        mirrored = tuple((-x, y) for x, y in reversed(side))
        return _rectangle(low + wall, self.underside, floor), mirrored, side

    def hollow(self) -> Polygon:
        """The inside of its lower part, which counts as touching it."""
        floor = self.underside + self.wall
        return _rectangle(self.floor_width / 2 - 0.05, floor, floor + 0.3 * self.height)


Shape = Ball | Bar | Basket


def outline(shape: Bar | Basket) -> tuple[Polygon, ...]:
    """The object's convex pieces, where they stand in the scene."""
    return tuple(tuple(shape.to_world(point) for point in part) for part in shape.parts())


def _rectangle(half_width: float, bottom: float, top: float) -> Polygon:
    return (-half_width, bottom), (half_width, bottom), (half_width, top), (-half_width, top)
