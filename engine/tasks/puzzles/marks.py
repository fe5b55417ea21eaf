"""What is drawn on top of a map: an episode's tries and a bank's recipes."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from engine.core.episode import Episode
from engine.physics.settings import Physics
from engine.tasks.puzzles.recipe import work_out
from levels.placement import Placement
from levels.scene import Scene
from skills.bank import Bank

Kind = Literal["lost", "recipe", "won"]
MEANINGS: dict[Kind, str] = {"lost": "lost try", "recipe": "recipe", "won": "winning try"}
"""In the order of drawing."""


class Mark(NamedTuple):
    kind: Kind
    placement: Placement
    source: str
    """A turn, or a skill's id."""


def tries_in(episode: Episode) -> list[Mark]:
    return [
        Mark("won" if trial.solved else "lost", Placement(**trial.action), f"turn {turn.number}")
        for turn in episode.turns
        if turn.result and (trial := turn.result.trial)
    ]


def recipes_in(bank: Bank, scene: Scene, physics: Physics) -> list[Mark]:
    """Those that are legal in this scene."""
    return [
        Mark("recipe", Placement(**action), skill.id)
        for skill in bank.skills
        if skill.recipe
        and not skill.muted
        and (action := work_out(skill.recipe, scene, physics).action)
    ]


def layered(marks: Iterable[Mark]) -> list[Mark]:
    return sorted(marks, key=lambda mark: list(MEANINGS).index(mark.kind))
