"""A rollout as pictures."""

from dataclasses import dataclass
from typing import Self

from engine.physics.records import Film
from engine.physics.rollout import observe
from engine.physics.settings import MAX_STEPS, PAPER_PHYSICS, Physics
from hexa_tui.render.picture import Picture, Trail
from levels.placement import Placement
from levels.scene import Scene


@dataclass(frozen=True)
class Replay:
    film: Film
    trail: Trail
    """The whole path of the goal's first object."""
    earlier: tuple[Placement, ...]

    @classmethod
    def of(
        cls,
        scene: Scene,
        placement: Placement,
        earlier: tuple[Placement, ...] = (),
        stop_step: int = MAX_STEPS,
        physics: Physics = PAPER_PHYSICS,
    ) -> Self:
        """Run the rollout. Where the ball started stays in view, as one more faint ring."""
        filmed = observe(scene, placement, stop_step, physics).film
        traced = scene[scene.goal[0]]
        trail = Trail(traced.color, tuple(filmed.path(traced.name)))
        return cls(filmed, trail, (*earlier, placement))

    def picture_at(self, step: int) -> Picture:
        so_far = Trail(self.trail.color, self.trail.points[: step + 1])
        return Picture(tuple(self.film.scene_at(step)), (so_far,), self.earlier)
