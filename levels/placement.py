"""The one action: where the red ball starts, and how big it is."""

import math
from collections.abc import Callable
from random import Random
from typing import NamedTuple

from levels.errors import LevelError
from levels.geometry import distance_to, may_reach
from levels.scene import HALF_BOX, Scene
from levels.shapes import Ball

MIN_RADIUS = 0.1
MAX_RADIUS = 1.5
RED_BALL = "red_ball"

_ROUNDING = 1e-9  # Float error must not decide a ball that exactly meets a wall or an object.
_MOST_DRAWS = 20_000


class Placement(NamedTuple):
    x: float
    y: float
    radius: float


def red_ball(placement: Placement) -> Ball:
    x, y, radius = placement
    return Ball(name=RED_BALL, color="red", dynamic=True, x=x, y=y, radius=radius)


def why_illegal(scene: Scene, placement: Placement) -> str | None:
    """The cause and the fix in one sentence, or None for a legal placement."""
    x, y, radius = placement
    for name, value in zip(Placement._fields, placement, strict=True):
        if not math.isfinite(value):
            return f"The {name} is {value}: give a finite number."
    if not MIN_RADIUS <= radius <= MAX_RADIUS:
        return f"The radius {radius} is out of range: use {MIN_RADIUS} to {MAX_RADIUS}."
    reach = HALF_BOX - radius
    for name, value in (("x", x), ("y", y)):
        if abs(value) > reach + _ROUNDING:
            return (
                f"A ball of radius {radius} at {name} = {value} is not wholly inside the box: "
                f"keep {name} between {-reach:.10g} and {reach:.10g}."
            )
    for shape in scene.objects:
        room = distance_to(shape, (x, y)) if may_reach(shape, (x, y), radius) else math.inf
        if room <= radius + _ROUNDING:
            where = f"only {room:.3f} from it" if room else "inside it"
            return (
                f"A ball of radius {radius} at ({x}, {y}) touches {shape.name}, as its centre is "
                f"{where}: move the centre more than the radius away from {shape.name}."
            )
    return None


def random_placement(
    scene: Scene, rng: Random, why_not: Callable[[Scene, Placement], str | None] = why_illegal
) -> Placement:
    """Uniform over the legal placements, to three decimals."""
    for _ in range(_MOST_DRAWS):
        placement = Placement(
            round(rng.uniform(-HALF_BOX, HALF_BOX), 3),
            round(rng.uniform(-HALF_BOX, HALF_BOX), 3),
            round(rng.uniform(MIN_RADIUS, MAX_RADIUS), 3),
        )
        if why_not(scene, placement) is None:
            return placement
    raise LevelError(f"{scene.level} leaves no room for the red ball: remove or shrink an object.")
