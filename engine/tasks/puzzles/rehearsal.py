"""Rollouts that an Evolver may spend, and the only scenes that it may spend them on."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple, cast

from engine.core.agents import EvolverInput
from engine.core.episode import Episode
from engine.core.values import Data
from engine.core.workers import spread
from engine.physics.settings import MAX_STEPS, Physics
from engine.tasks.puzzles.puzzle import Puzzle
from engine.tasks.puzzles.recipe import Recipe, positions_in
from levels.placement import Placement, why_illegal
from levels.scene import Scene

Attempt = tuple[str, Placement]
"""An episode's id, and a placement to try in its scene."""


class RecipeResult(NamedTuple):
    recipe: Recipe
    won: frozenset[str]
    tried: frozenset[str]
    """Episodes' ids. A scene in which the recipe is not legal counts as tried and lost."""


@dataclass
class Rehearsal:
    scenes: Mapping[str, Puzzle]
    """By episode, in the order of the schedule. Every one has been played."""
    allowance: int
    """The rollouts that this pass may spend."""
    key: str
    """Seeds its randomness."""
    spent: int = 0
    _known: dict[Attempt, bool] = field(default_factory=dict)
    _legal: dict[Attempt, bool] = field(default_factory=dict)

    @property
    def left(self) -> int:
        return self.allowance - self.spent

    def allows(self, attempt: Attempt) -> bool:
        """Checked once, as the workers wait meanwhile."""
        if attempt not in self._legal:
            self._legal[attempt] = why_illegal(self.scenes[attempt[0]].scene, attempt[1]) is None
        return self._legal[attempt]

    def remember(self, attempt: Attempt, won: bool) -> None:
        """A verdict that an episode or an earlier rehearsal has paid for."""
        self._known[attempt] = won

    async def wins(
        self, attempts: Sequence[Attempt], patience: int = MAX_STEPS
    ) -> list[bool | None]:
        """None for each that the allowance does not reach. Illegal and repeated ones are free.

        A rollout is given up if the goal pair is apart after `patience` steps. A win is true.
        """
        new: list[Attempt] = []
        for attempt in dict.fromkeys(attempts):
            if attempt in self._known:
                continue
            if not self.allows(attempt):
                self._known[attempt] = False
            elif len(new) < self.left:
                new.append(attempt)
        self.spent += len(new)
        trials = [(self.scenes[id].scene, placement) for id, placement in new]
        physics = next(iter(self.scenes.values())).physics
        found = dict(zip(new, await spread(partial(_wins, physics, patience), trials), strict=True))
        self._known |= {
            attempt: won for attempt, won in found.items() if won or patience == MAX_STEPS
        }
        return [self._known.get(attempt, found.get(attempt)) for attempt in attempts]

    async def test(self, recipes: Sequence[Recipe], on: Collection[str] = ()) -> list[RecipeResult]:
        """Each recipe on every scene, or on some."""
        attempts = [
            {id: placed for id in on or self.scenes if (placed := self.placed(recipe, id))}
            for recipe in recipes
        ]
        every = [attempt for each in attempts for attempt in each.items()]
        verdicts = dict(zip(every, await self.wins(every), strict=True))
        return [
            RecipeResult(
                recipe,
                frozenset(id for id, at in each.items() if verdicts[id, at]),
                frozenset(
                    id
                    for id in on or self.scenes
                    if id not in each or verdicts[id, each[id]] is not None
                ),
            )
            for recipe, each in zip(recipes, attempts, strict=True)
        ]

    def placed(self, recipe: Recipe, id: str) -> Placement | None:
        """None if the scene lacks an object that the recipe names."""
        try:
            return recipe.place(positions_in(self.scenes[id].scene))
        except KeyError:
            return None


def _wins(physics: Physics, patience: int, trial: tuple[Scene, Placement]) -> bool:
    from engine.physics.rollout import wins_soon

    return wins_soon(*trial, physics, patience)


def rehearsal_of(inputs: EvolverInput) -> Rehearsal | None:
    return inputs.rehearsal if isinstance(inputs.rehearsal, Rehearsal) else None


def looked_at(inputs: EvolverInput, episode: Episode) -> Data:
    """Its scene, as the Actor's tool tells it."""
    return cast(Puzzle, inputs.tasks.open(episode.start.seed)).look().data
