"""The scene as the LOOK tool reported it, and where a ball fits in it. Geometry, no physics."""

import math
from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from typing import Self

from engine.tools.recipe import Positions
from engine.values import Data
from levels.geometry import bounds, distance_to
from levels.placement import MAX_RADIUS, MIN_RADIUS, Placement
from levels.scene import HALF_BOX
from levels.shapes import Ball, Bar, Basket, Shape

CLEARANCE = 0.02
"""Covers the rounding in what LOOK reports."""
# LOOK gives neither a basket's wall nor its floor, so these err towards a bulkier one.
BASKET_WALL = 0.2
BASKET_TAPER = 0.8

_SHIFTS = (0.0, 0.08, -0.08, 0.2, -0.2, 0.4, -0.4, 0.7, -0.7, 1.1, -1.1)
_NUDGES = sorted(
    product(_SHIFTS, _SHIFTS, (0.0, 0.15, 0.35, 0.6)),
    key=lambda nudge: math.hypot(nudge[0], nudge[1] / 2, nudge[2] * 2),
)
"""Ways out of an overlap (across, up, smaller). Height is given up first, and weight last."""


@dataclass(frozen=True)
class View:
    shapes: tuple[Shape, ...]
    goal: tuple[str, ...]

    @classmethod
    def of(cls, looked: Data) -> Self:
        shapes = tuple(_shape(name, state) for name, state in looked["objects"].items())
        return cls(shapes, tuple(looked["goal"]))

    @property
    def positions(self) -> Positions:
        return {shape.name: (shape.x, shape.y) for shape in self.shapes}

    @property
    def first_guess(self) -> str:
        """The object likeliest to matter: the first of the goal pair that moves."""
        moving = {shape.name for shape in self.shapes if shape.dynamic}
        return next((name for name in self.goal if name in moving), self.goal[0])

    def fit(self, wanted: Placement) -> Placement | None:
        """A legal placement at or near the wanted one, if there is any."""
        for across, up, shrink in _NUDGES:
            radius = round(min(max(wanted.radius - shrink, MIN_RADIUS), MAX_RADIUS), 3)
            reach = HALF_BOX - radius
            x, y = (
                round(min(max(at, -reach), reach), 3) for at in (wanted.x + across, wanted.y + up)
            )
            if all(distance_to(shape, (x, y)) > radius + CLEARANCE for shape in self.shapes):
                return Placement(x, y, radius)
        return None


@lru_cache(maxsize=2048)  # Every new place asks for that of every object.
def width(shape: Shape) -> float:
    left, _, right, _ = bounds(shape)
    return right - left


def apart(one: Placement, other: Placement) -> float:
    """How unlike two placements are. A dropped ball's height matters least."""
    return math.hypot(one.x - other.x, (one.y - other.y) / 3, one.radius - other.radius)


def _shape(name: str, state: Data) -> Shape:
    placed = {key: state[key] for key in ("x", "y", "angle")}
    placed |= {"name": name, "color": "", "dynamic": state["moves"]}
    if state["kind"] == Ball.kind:
        return Ball(**placed, radius=state["radius"])
    if state["kind"] == Bar.kind:
        return Bar(**placed, length=state["length"], thickness=state["thickness"])
    sizes = {key: state[key] for key in ("scale", "rim_width", "height", "anchor")}
    return Basket(
        **placed, **sizes, floor_width=BASKET_TAPER * state["rim_width"], wall=BASKET_WALL
    )
