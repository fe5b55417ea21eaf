"""The physics engines. Each is imported when it is first used, and its rules need no library."""

from collections.abc import Callable
from functools import cache
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, NamedTuple

from engine.core.errors import InputError, advice
from engine.physics.settings import PAPER_PHYSICS, Physics
from levels.placement import Placement
from levels.scene import Scene

if TYPE_CHECKING:
    from engine.physics.simulation import Simulation


class Engine(NamedTuple):
    """Where its two parts are, as `module:name`."""

    simulation: str
    """Takes a scene, a placement or None, and the physics. Gives a Simulation."""
    why_illegal: str
    """Takes a scene and a placement. Gives the cause and the fix, or None."""


ENGINES = {
    "pymunk": Engine(
        "engine.physics.pymunk_simulation:PymunkSimulation", "levels.placement:why_illegal"
    ),
}


def engine_named(name: str) -> Engine:
    if name not in ENGINES:
        raise InputError(f"There is no physics engine {name[:80]!r}; {advice(name, ENGINES)}.")
    return ENGINES[name]


def start(scene: Scene, placement: Placement | None, physics: Physics) -> "Simulation":
    simulation: Simulation = _load(engine_named(physics.engine).simulation)(
        scene, placement, physics
    )
    return simulation


def why_illegal(scene: Scene, placement: Placement, physics: Physics = PAPER_PHYSICS) -> str | None:
    """The cause and the fix in one sentence, or None if that engine allows the placement."""
    problem: str | None = _load(engine_named(physics.engine).why_illegal)(scene, placement)
    return problem


@cache
def _load(name: str) -> Callable[..., Any]:
    part: Callable[..., Any] = resolve_name(name)
    return part
