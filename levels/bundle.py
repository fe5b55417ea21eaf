"""A level from an Interphyre bundle: one ready-made scene for each seed, and no solutions."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

from levels.bundle_format import Entry, shapes_of
from levels.catalog import LEVELS
from levels.errors import LevelError
from levels.level import Level
from levels.shapes import Shape

_TARGETS = {
    "purple_pad": ("dive_bomb", "keyhole", "straight_face"),
    "purple_wall": ("end_of_line", "off_the_rails"),
    "purple_ground": ("flagpole_sitta", "mind_the_gap", "zebra_crossing"),
    "purple_floor": ("locust_swarm", "pinball_machine", "the_cradle"),
    "blue_ball": ("just_a_nudge",),
    "purple_basket": ("marble_race",),
    "blue_beam": ("seesaw",),
    "basket": ("staircase",),
    "purple_target": ("the_funnel",),
    "purple_bar": ("wedge_issue",),
}
GOALS = {name: level.goal for name, level in LEVELS.items()} | {
    name: ("green_ball", target) for target, names in _TARGETS.items() for name in names
}
"""A bundle does not name its goal, so it goes by the file's name."""


@dataclass(frozen=True)
class Bundle:
    suffix: ClassVar[str] = ".json"
    name: str
    goal: tuple[str, str]
    digest: str
    """Of the whole file and the goal, however few of its scenes are kept."""
    entries: Mapping[int, Entry] = field(compare=False, repr=False)

    @property
    def level(self) -> Level:
        level = Level(
            name=self.name,
            description=f"{self.goal[0]} must end up touching {self.goal[1]}.",
            goal=self.goal,
            generate=self.generate,
            variants={seed: variant for seed, (variant, _) in self.entries.items()},
        )
        paper = LEVELS.get(self.name)
        # The paper's tools look objects up by name, so the file's name alone is not enough.
        if paper and _cast(paper.generate(0, 0)) == _cast(self.generate(min(self.entries), 0)):
            words = paper.description if paper.goal == self.goal else level.description
            return replace(
                level,
                description=words,
                measurements=paper.measurements,
                simulation_tools=paper.simulation_tools,
            )
        return level

    @property
    def text(self) -> str:
        """As a bundle file again."""
        lines = (
            f'{{"seed":{seed},"variant":{variant},"status":"valid","scene":{scene}}}'
            for seed, (variant, scene) in self.entries.items()
        )
        return '{"entries":[\n' + ",\n".join(lines) + "\n]}\n"

    def only(self, seeds: Iterable[int]) -> Self:
        """Those of these seeds that it has; all of it, if that would leave none."""
        kept = {seed: self.entries[seed] for seed in sorted({*seeds}) if seed in self.entries}
        return replace(self, entries=kept or self.entries)

    def generate(self, seed: int, variant: int) -> tuple[Shape, ...]:
        scene = json.loads(self.entries[seed][1])
        if absent := [name for name in self.goal if name not in scene]:
            raise LevelError(
                f"Seed {seed} of {self.name} has no {absent[0]}, which the goal names. "
                "Give other seeds, or another --goal."
            )
        return shapes_of(scene)


def _cast(shapes: Iterable[Shape]) -> dict[str, str]:
    return {shape.name: shape.kind for shape in shapes}
