"""Finding the best of many recipes with few rollouts: the losers drop out early."""

from collections.abc import Mapping, Sequence
from random import Random
from typing import NamedTuple

from engine.rehearsal.stage import Rehearsal, Shot
from engine.tools.recipe import Recipe

PATIENCE = 600
"""Steps that a search waits for the goal pair to meet. Losses cost most, and late wins are luck."""
NUDGE = 0.02
"""The spread of the error that every try in a race is given, so that brittle wins count less."""
LAPS = (2, 2, 4, 8)
"""Tries for each recipe that is still in. The worse half drops out after each lap."""
ROLLOUTS_A_RECIPE = sum(tries / 2**lap for lap, tries in enumerate(LAPS))

Needs = Mapping[str, float]
"""What a win is worth in each scene."""


class Heat(NamedTuple):
    recipes: Sequence[Recipe]
    """On a tie, the earlier goes on."""
    needs: Needs


async def race(rehearsal: Rehearsal, heats: Sequence[Heat], random: Random) -> list[Recipe]:
    """The winner of each heat in which anything won. Heats share laps, to keep the cores busy."""
    scores = [dict.fromkeys(heat.recipes, 0) for heat in heats]
    for tries in LAPS:
        entries = [
            (score, recipe, shot)
            for heat, score in zip(heats, scores, strict=True)
            for recipe in score
            for id in _scenes(heat.needs, tries, random)
            if (shot := _nudged(rehearsal, recipe, id, random))
        ]
        verdicts = await rehearsal.wins([shot for *_, shot in entries], PATIENCE)
        for (score, recipe, _), won in zip(entries, verdicts, strict=True):
            score[recipe] += bool(won)
        scores = [_better_half(score) for score in scores]
    return [next(iter(score)) for score in scores if score]


def _scenes(needs: Needs, count: int, random: Random) -> list[str]:
    return random.choices(list(needs), list(needs.values()), k=count)


def _nudged(rehearsal: Rehearsal, recipe: Recipe, id: str, random: Random) -> Shot | None:
    if (at := rehearsal.placed(recipe, id)) is None:
        return None
    return id, at._replace(x=random.gauss(at.x, NUDGE), y=random.gauss(at.y, NUDGE))


def _better_half(score: dict[Recipe, int]) -> dict[Recipe, int]:
    ranked = sorted(score, key=lambda recipe: -score[recipe])[: (len(score) + 1) // 2]
    return {recipe: score[recipe] for recipe in ranked if score[recipe]}
