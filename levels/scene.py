"""One puzzle: objects in a box, and the two that must come together."""

from dataclasses import dataclass

from levels.shapes import Shape

HALF_BOX = 5.0
INNER_WALL = 4.985
GRAVITY = 9.8
STEPS_PER_SECOND = 60


@dataclass(frozen=True)
class Scene:
    level: str
    seed: int
    variant: int
    objects: tuple[Shape, ...]
    goal: tuple[str, str]
    gravity: float = GRAVITY
    """For measurements that work out a fall. A rollout takes it from its physics."""

    def __getitem__(self, name: str) -> Shape:
        return {shape.name: shape for shape in self.objects}[name]
