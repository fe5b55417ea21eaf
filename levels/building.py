"""What generators are written with. An object's colour says whether it moves."""

import math
from typing import TYPE_CHECKING

from levels.scene import HALF_BOX
from levels.shapes import Ball, Bar, Basket, Point

if TYPE_CHECKING:
    from numpy.random import Generator

_FIXED_COLORS = ("black", "purple")


def draws(seed: int, variant: int) -> "Generator":
    """The benchmark's stream of numbers for a scene. The order of the draws decides the scene."""
    from numpy.random import default_rng

    return default_rng((seed, variant) if variant else seed)


def ball(name: str, color: str, x: float, y: float, radius: float) -> Ball:
    return Ball(name=name, color=color, dynamic=color not in _FIXED_COLORS, x=x, y=y, radius=radius)


def bar(name: str, color: str, x: float, y: float, length: float, angle: float = 0.0) -> Bar:
    dynamic = color not in _FIXED_COLORS
    return Bar(name=name, color=color, dynamic=dynamic, x=x, y=y, length=length, angle=angle)


def shelf(name: str, color: str, left: float, right: float, y: float) -> Bar:
    return bar(name, color, (left + right) / 2, y, right - left)


def ramp(name: str, color: str, foot: Point, length: float, angle: float) -> Bar:
    x = foot[0] + length / 2 * math.cos(math.radians(angle))
    y = foot[1] + length / 2 * math.sin(math.radians(angle))
    return bar(name, color, x, y, length, angle)


def purple_ground() -> Bar:
    return shelf("purple_ground", "purple", -HALF_BOX, HALF_BOX, -4.9)


def basket(
    name: str,
    color: str,
    x: float,
    y: float,
    scale: float,
    angle: float = 0.0,
    wall: float | None = None,
) -> Basket:
    return Basket(
        name=name,
        color=color,
        dynamic=color not in _FIXED_COLORS,
        x=x,
        y=y,
        angle=angle,
        scale=scale,
        floor_width=1.083 * scale,
        rim_width=1.083 * 1.25 * scale,
        height=2 * scale,
        wall=min(0.175, 0.22 * scale) if wall is None else wall,
    )
