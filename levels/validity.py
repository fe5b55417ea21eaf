"""Whether a scene is well made, as far as geometry can tell."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations
from random import Random

from levels.errors import LevelError
from levels.geometry import bounds, gap
from levels.placement import random_placement
from levels.scene import HALF_BOX, Scene
from levels.shapes import Ball, Bar, Shape

_TRIM = 0.02
"""Taken off every outline first, so that an object may rest on another."""


def flaws_in(scene: Scene) -> Iterator[str]:
    """Fixed objects may cross each other and the walls, as that is how ramps are joined."""
    shapes = [_trimmed(shape) for shape in scene.objects]
    for shape in shapes:
        left, bottom, right, top = bounds(shape)
        if shape.dynamic and max(-left, -bottom, right, top) > HALF_BOX:
            yield f"{shape.name} is not wholly inside the box"
        elif max(left, bottom, -right, -top) > HALF_BOX:
            yield f"{shape.name} is outside the box"
    for one, other in combinations(shapes, 2):
        if (one.dynamic or other.dynamic) and not gap(one, other):
            yield f"{one.name} overlaps {other.name}"
    if not any(scene[name].dynamic for name in scene.goal):
        yield "neither object of the goal can move"
    try:
        random_placement(scene, Random(0))
    except LevelError:
        yield "there is no room for the red ball"


def _trimmed(shape: Shape) -> Shape:
    def less(size: float, sides: int = 2) -> float:
        return max(size - sides * _TRIM, size / 10)

    if isinstance(shape, Ball):
        return replace(shape, radius=less(shape.radius, 1))
    if isinstance(shape, Bar):
        return replace(shape, length=less(shape.length), thickness=less(shape.thickness))
    x, y = shape.to_world((0, _TRIM))
    floor, rim = shape.floor_width + 2 * _TRIM, shape.rim_width + 2 * _TRIM
    return replace(shape, x=x, y=y, floor_width=floor, rim_width=rim, wall=less(shape.wall))
