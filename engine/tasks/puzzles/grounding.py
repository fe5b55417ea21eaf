"""Recipes, rehearsal and the built-in agent, as the loop and a model Evolver reach them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from engine.agents.prompts import rehearsal_text
from engine.core.agents import Ask, EvolverInput
from engine.core.chat import Request
from engine.core.episode import Episode
from engine.core.events import Offer
from engine.core.values import Data
from engine.tasks.puzzles import model_recipes
from engine.tasks.puzzles.builtin.actor import builtin_actor
from engine.tasks.puzzles.builtin.evidence import recipe_with_record
from engine.tasks.puzzles.builtin.evolver import builtin_evolver
from engine.tasks.puzzles.builtin.records import played_in, records
from engine.tasks.puzzles.puzzle_set import PuzzleSet
from engine.tasks.puzzles.recipe import work_out
from engine.tasks.puzzles.rehearsal import Rehearsal, rehearsal_of
from skills.edits import Edit
from skills.entries import Skill


@dataclass(frozen=True)
class PuzzleRecipes:
    puzzles: PuzzleSet

    builtin_actor = staticmethod(builtin_actor)
    builtin_evolver = staticmethod(builtin_evolver)
    checked = staticmethod(model_recipes.with_checked_recipes)

    def offer(self, skill: Skill, seed: int) -> tuple[Offer, str]:
        action, text = work_out(skill.recipe or {}, self.puzzles.scene(seed))
        recipe = recipe_with_record(skill)
        offer = Offer(skill=skill.id, recipe=recipe, action=action, pinned=skill.pinned)
        return offer, text + rehearsal_text(skill)

    def fits(self, recipe: Data) -> bool:
        return str(recipe.get("anchor")) in self.puzzles.object_names

    def rehearsal(self, seeds: Mapping[str, int], rollouts: int, key: str) -> Rehearsal:
        return Rehearsal({id: self.puzzles.open(seed) for id, seed in seeds.items()}, rollouts, key)

    def question(self, inputs: EvolverInput, episodes: Sequence[Episode]) -> tuple[Data, str]:
        return model_recipes.recipe_schema(inputs), model_recipes.about_recipes(inputs, episodes)

    async def rehearse(self, ask: Ask, question: Request, inputs: EvolverInput) -> str:
        rehearsal = rehearsal_of(inputs)
        return await model_recipes.rehearsed(ask, question, rehearsal) if rehearsal else ""

    def records(self, inputs: EvolverInput) -> list[Edit]:
        if inputs.name != "skills" or not any(each.start.offers for each in inputs.episodes):
            return []
        own = [s.id for s in inputs.bank.skills if s.author == "evolver" and not s.pinned]
        return records(inputs, played_in(inputs), own)
