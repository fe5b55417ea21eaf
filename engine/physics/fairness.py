"""Whether a shift has left a scene worth scoring. That never depends on how its episode went."""

from typing import Literal

from engine.physics.settings import PAPER_PHYSICS, Physics
from levels.scene import Scene


def examine(scene: Scene, physics: Physics) -> tuple[Literal["fair", "trivial"], int]:
    """Trivial if only the shift lets it win with no ball; and the rollouts that this took."""
    from engine.physics.rollout import judge

    if not judge(scene, None, physics).solved:
        return "fair", 1
    return "fair" if judge(scene, None, PAPER_PHYSICS).solved else "trivial", 2
