"""Moving a recipe to where it wins more scenes, and goes on winning after a small nudge."""

import math
from random import Random

from engine.rehearsal.racing import ROLLOUTS_A_RECIPE, Heat, race
from engine.rehearsal.stage import Record, Rehearsal
from engine.tools.recipe import Recipe
from levels.placement import MAX_RADIUS, MIN_RADIUS

FIELD = 32
"""Recipes in a heat."""
STEPS = (0.04, 0.7)
"""The least and the greatest spread of a variation. Any size between is as likely, by ratio."""
HEIGHT_STEP = 2.0
RADIUS_STEP = 0.6
PATIENT_RACES = 4
"""Tuning ends early when this many in a row have found nothing better."""


async def tune(rehearsal: Rehearsal, recipe: Recipe, rollouts: int) -> Record:
    """The best that was found near it for that many rollouts, tested on every scene.

    It wins no fewer scenes than the recipe itself, which is tested however few the rollouts.
    """
    random = Random(f"{rehearsal.key}/{recipe}")
    end = rehearsal.spent + min(rollouts, rehearsal.left)
    [best] = await rehearsal.test([recipe])
    needs, fruitless = dict.fromkeys(rehearsal.scenes, 1.0), 0
    while fruitless < PATIENT_RACES and (size := field_for(end - rehearsal.spent - len(needs))):
        near = [best.recipe, *(varied(best.recipe, random) for _ in range(size - 1))]
        winners = await rehearsal.test(await race(rehearsal, [Heat(near, needs)], random))
        # The race's winner takes a tie, as it did better when nudged.
        found = max([*winners, best], key=lambda record: len(record.won))
        fruitless = 0 if len(found.won) > len(best.won) else fruitless + 1
        best = found
    return best


def field_for(rollouts: int) -> int:
    """How many recipes can race for that many rollouts: a multiple of 8, which halves evenly."""
    return min(max(int(rollouts / ROLLOUTS_A_RECIPE) // 8 * 8, 0), FIELD)


def varied(recipe: Recipe, random: Random) -> Recipe:
    step = math.exp(random.uniform(*map(math.log, STEPS)))
    radius = random.gauss(recipe.radius, step * RADIUS_STEP)
    numbers = {
        "dx": random.gauss(recipe.dx, step),
        "dy": random.gauss(recipe.dy, step * HEIGHT_STEP),
        "radius": min(max(radius, MIN_RADIUS), MAX_RADIUS),
    }
    return recipe.model_copy(update={name: round(value, 3) for name, value in numbers.items()})
