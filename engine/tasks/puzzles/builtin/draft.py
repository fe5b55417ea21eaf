"""One pass's edits so far. Each is chosen against the bank as the earlier ones leave it."""

from collections.abc import Set
from typing import NamedTuple

from engine.core.agents import EvolverInput
from engine.tasks.puzzles.builtin.evidence import Evidence, Example, recipe_in
from engine.tasks.puzzles.builtin.search import apart
from engine.tasks.puzzles.recipe import Recipe
from levels.placement import Placement
from skills.edits import Edit

TWIN = 0.05
"""Recipes that are closer than this are the same."""


class Own(NamedTuple):
    recipe: Recipe
    evidence: Evidence


class Draft:
    def __init__(self, inputs: EvolverInput, names: Set[str], goal: tuple[str, ...]) -> None:
        """`names` are those of the objects in the round's scenes."""
        self.inputs, self.names, self.goal = inputs, names, {*goal}
        self.bank = inputs.bank
        self.edits: list[Edit] = []

    def make(self, edit: Edit) -> None:
        revision = self.inputs.revised([*self.edits, edit])
        self.edits, self.bank = list(revision.applied), revision.bank

    @property
    def own(self) -> dict[str, Own]:
        """The skills that the built-in Evolver wrote for such scenes, and may still change."""
        return {
            skill.id: Own(recipe, evidence)
            for skill in self.bank.skills
            if skill.author == "evolver" and skill.id not in self.inputs.protected
            if not (skill.pinned or skill.muted)
            if (recipe := recipe_in(skill.recipe))
            if recipe.anchor in self.names and recipe.mirror in {"", *self.names}
            if (evidence := Evidence.of(skill)).shots
            if all(map(self._is_of_such_a_scene, evidence.shots))
        }

    def _is_of_such_a_scene(self, shot: Example) -> bool:
        """In some bundles, the objects differ from seed to seed."""
        same_level = shot.episode.rpartition("-")[0] == self.inputs.settings.level
        goal_is_there = self.goal <= shot.positions.keys()
        return shot.positions.keys() == self.names or (same_level and goal_is_there)

    @property
    def room(self) -> int:
        """As many recipes as the Retriever gives, so that each gets tried."""
        settings = self.inputs.settings
        return max(min(settings.top_skills, settings.max_skills), 1)

    def titles(self, but: str = "") -> set[str]:
        return {skill.title for skill in self.bank.skills if skill.id != but}

    def has_twin(self, recipe: Recipe, but: str = "") -> bool:
        others = (recipe_in(skill.recipe) for skill in self.bank.skills if skill.id != but)
        return any(
            (other.anchor, other.mirror) == (recipe.anchor, recipe.mirror)
            and apart(_offset(recipe), _offset(other)) < TWIN
            for other in others
            if other
        )


def _offset(recipe: Recipe) -> Placement:
    return Placement(recipe.dx, recipe.dy, recipe.radius)
