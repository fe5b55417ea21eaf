"""The same rollout on bare Box2D, the engine under the paper's benchmark: the peer to beat.

The loop is as lean as Python allows, and stops once everything sleeps.
"""

import math
from typing import Any

import Box2D  # type: ignore[import-untyped]

from engine.physics.settings import HOLD_STEPS, MAX_STEPS
from levels.placement import Placement, red_ball
from levels.scene import Scene
from levels.shapes import Ball, Basket, Shape


class GoalWatcher(Box2D.b2ContactListener):  # type: ignore[misc]
    def __init__(self, goal: set[str]) -> None:
        super().__init__()
        self.goal, self.touching = goal, 0

    def _is_goal(self, contact: Any) -> bool:
        return {contact.fixtureA.body.userData, contact.fixtureB.body.userData} == self.goal

    def BeginContact(self, contact: Any) -> None:
        self.touching += self._is_goal(contact)

    def EndContact(self, contact: Any) -> None:
        self.touching -= self._is_goal(contact)


def solves(scene: Scene, placement: Placement) -> bool:
    watcher = GoalWatcher(set(scene.goal))
    world = Box2D.b2World(gravity=(0, -9.8), contactListener=watcher)
    for edge in (-4.995, 4.995):
        world.CreateStaticBody(position=(edge, 0), shapes=Box2D.b2PolygonShape(box=(0.01, 10)))
        world.CreateStaticBody(position=(0, edge), shapes=Box2D.b2PolygonShape(box=(10, 0.01)))
    # The benchmark adds objects in this order, and Box2D's results depend on it.
    objects = (*sorted(scene.objects, key=lambda shape: shape.name), red_ball(placement))
    bodies = [_add(world, shape) for shape in objects]
    moving = [body for body, shape in zip(bodies, objects, strict=True) if shape.dynamic]
    held = 0
    for step in range(MAX_STEPS):
        world.Step(1 / 60, 15, 20)
        held = held + 1 if watcher.touching else 0
        if held >= HOLD_STEPS:
            return True
        if not held and step % 30 == 0 and not any(body.awake for body in moving):
            break
    return False


def _add(world: Any, shape: Shape) -> Any:
    create = world.CreateDynamicBody if shape.dynamic else world.CreateStaticBody
    body = create(position=(shape.x, shape.y), angle=math.radians(shape.angle))
    body.userData, body.bullet = shape.name, True
    body.angularDamping = 0 if isinstance(shape, Basket) else 0.01
    if isinstance(shape, Ball):
        pieces = [Box2D.b2CircleShape(radius=shape.radius)]
    else:
        pieces = [Box2D.b2PolygonShape(vertices=list(part)) for part in shape.parts()]
    for piece in pieces:
        body.CreateFixture(shape=piece, density=0.25, friction=0.5, restitution=0.2)
    if isinstance(shape, Basket):
        hollow = Box2D.b2PolygonShape(vertices=list(shape.hollow()))
        body.CreateFixture(shape=hollow, density=0, isSensor=True)
    return body
