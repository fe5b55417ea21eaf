"""A scene as a pymunk space, set up to behave as the paper's Box2D benchmark does."""

import math
from collections.abc import Sequence

import pymunk

from engine.physics.settings import PAPER_PHYSICS, Physics
from levels.placement import RED_BALL
from levels.scene import INNER_WALL
from levels.shapes import Ball, Basket, Polygon, Shape

GOAL_TYPES = (1, 2)
"""The collision types of the goal's two objects."""

_SKIN = 0.01
_WALL_FRICTION = 0.2
_OUTER_WALL = 10.0  # pymunk has no continuous collision detection, so walls are thick.
# Chosen for agreement with Box2D. More iterations are slower, and agree no better.
_ITERATIONS = 11
_SLOP = 0.0075
_OVERLAP_LEFT_AFTER_A_SECOND = 0.8**120


def _box(left: float, bottom: float, right: float, top: float) -> Polygon:
    return (left, bottom), (right, bottom), (right, top), (left, top)


_WALLS = {
    "left_wall": _box(-_OUTER_WALL, -_OUTER_WALL, -INNER_WALL, _OUTER_WALL),
    "right_wall": _box(INNER_WALL, -_OUTER_WALL, _OUTER_WALL, _OUTER_WALL),
    "bottom_wall": _box(-_OUTER_WALL, -_OUTER_WALL, _OUTER_WALL, -INNER_WALL),
    "top_wall": _box(-_OUTER_WALL, INNER_WALL, _OUTER_WALL, _OUTER_WALL),
}


class World:
    """A fresh space, with the bodies of its moving objects and the owner of every piece."""

    def __init__(self, objects: Sequence[Shape], goal: tuple[str, str], physics: Physics) -> None:
        self.space = space = pymunk.Space()
        self.goal, self._physics = goal, physics
        self.bodies: dict[str, pymunk.Body] = {}
        self.owners: dict[pymunk.Shape, str] = {}
        space.gravity = (0, -physics.gravity)
        space.iterations = _ITERATIONS
        space.collision_slop = _SLOP
        space.collision_bias = _OVERLAP_LEFT_AFTER_A_SECOND
        space.idle_speed_threshold = 0.01
        space.sleep_time_threshold = 0.5
        wall_friction = _WALL_FRICTION * physics.friction / PAPER_PHYSICS.friction
        for name, wall in _WALLS.items():
            self._add(name, pymunk.Poly(space.static_body, wall, radius=_SKIN), wall_friction)
        for shape in objects:
            self.add(shape)

    def add(self, shape: Shape) -> pymunk.Body:
        physics, goal = self._physics, self.goal
        density = physics.red_density if shape.name == RED_BALL else physics.density
        body = _body_of(shape, density)
        self.space.add(body)
        if shape.dynamic:
            self.bodies[shape.name] = body
        for piece in _pieces_of(shape, body, in_goal=shape.name in goal):
            if shape.name in goal:
                piece.collision_type = GOAL_TYPES[goal.index(shape.name)]
            self._add(shape.name, piece, physics.friction)
        return body

    def remove(self, name: str) -> None:
        # Whatever was asleep on it must now fall.
        for sleeper in self.bodies.values():
            sleeper.activate()
        pieces = [piece for piece, owner in self.owners.items() if owner == name]
        body = pieces[0].body
        assert body
        self.space.remove(*pieces, body)
        self.bodies.pop(name, None)
        for piece in pieces:
            del self.owners[piece]

    def _add(self, name: str, piece: pymunk.Shape, friction: float) -> None:
        # pymunk multiplies two frictions, where Box2D takes the root of their product.
        piece.friction = math.sqrt(friction)
        self.owners[piece] = name
        self.space.add(piece)


def _body_of(shape: Shape, density: float) -> pymunk.Body:
    if not shape.dynamic:
        body = pymunk.Body(body_type=pymunk.Body.STATIC)
    elif isinstance(shape, Ball):
        mass = density * math.pi * shape.radius**2
        body = pymunk.Body(mass, mass * shape.radius**2 / 2)
    else:
        body = _body_of_parts(shape.parts(), density)
    # A body turns about its centre of gravity, so the angle must be set before the position.
    body.angle = math.radians(shape.angle)
    body.position = shape.x, shape.y
    return body


def _body_of_parts(parts: Sequence[Polygon], density: float) -> pymunk.Body:
    """Weighs the bare outline, as triangles about the origin: the skin adds no mass."""
    mass = x = y = moment = 0.0
    for part in parts:
        for (ax, ay), (bx, by) in zip(part, (*part[1:], part[0]), strict=True):
            weight = density * (ax * by - ay * bx) / 2
            mass += weight
            x += weight * (ax + bx) / 3
            y += weight * (ay + by) / 3
            moment += weight * (ax * ax + ax * bx + bx * bx + ay * ay + ay * by + by * by) / 6
    body = pymunk.Body(mass, moment - (x * x + y * y) / mass)
    body.center_of_gravity = x / mass, y / mass
    return body


def _pieces_of(shape: Shape, body: pymunk.Body, in_goal: bool) -> list[pymunk.Shape]:
    if isinstance(shape, Ball):
        return [pymunk.Circle(body, shape.radius)]
    pieces: list[pymunk.Shape] = [pymunk.Poly(body, part, radius=_SKIN) for part in shape.parts()]
    if in_goal and isinstance(shape, Basket):
        hollow = pymunk.Poly(body, shape.hollow(), radius=_SKIN)
        hollow.sensor = True
        pieces.append(hollow)
    return pieces
