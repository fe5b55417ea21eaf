"""A family of puzzles: one goal, and a scene for every seed."""

from collections.abc import Callable
from dataclasses import dataclass

from levels.errors import LevelError
from levels.scene import Scene
from levels.shapes import Shape

MAX_SEED = 2**32 - 1

Measurement = Callable[[Scene], dict[str, object]]
"""Geometry that needs no physics. The Actor gets it as a tool, by its name and docstring."""


@dataclass(frozen=True, kw_only=True)
class Level:
    name: str
    description: str
    """What is there and the goal; never a strategy."""
    goal: tuple[str, str]
    generate: Callable[[int, int], tuple[Shape, ...]]
    """The objects for a seed and a variant. It must be picklable."""
    measurements: tuple[Measurement, ...] = ()
    simulation_tools: tuple[str, ...] = ()
    """The names of the tools that it gets beyond those of every level."""

    def scene(self, seed: int, variant: int = 0) -> Scene:
        for name, value in (("seed", seed), ("variant", variant)):
            if not 0 <= value <= MAX_SEED:
                raise LevelError(
                    f"The {name} {value} is out of range: use a whole number from 0 to {MAX_SEED}."
                )
        return Scene(self.name, seed, variant, self.generate(seed, variant), self.goal)
