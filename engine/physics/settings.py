"""The laws of the world, the same for every level. Nothing here needs pymunk."""

from dataclasses import dataclass

from levels.scene import GRAVITY, STEPS_PER_SECOND

PHYSICS_VERSION = 1
"""Raised by any change that can alter a rollout, since stored runs are replayed, not filmed."""

MAX_STEPS = 2000
HOLD_STEPS = 3 * STEPS_PER_SECOND
"""How long the goal pair must touch without a break."""


@dataclass(frozen=True)
class Physics:
    gravity: float = GRAVITY
    friction: float = 0.5
    restitution: float = 0.2
    density: float = 0.25
    """Of the scene's objects. Only its ratio to the red ball's can change a rollout."""
    red_density: float = 0.25


PAPER_PHYSICS = Physics()
