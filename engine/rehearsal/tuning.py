"""Moving a recipe to where it wins more scenes, and goes on winning after a small nudge."""

from random import Random

from engine.rehearsal.stage import Record, Rehearsal
from engine.tools.recipe import Recipe


async def tune(rehearsal: Rehearsal, recipe: Recipe, rollouts: int) -> Record:
    """The best that was found near it for that many rollouts, tested on every scene."""
    random = Random(f"{rehearsal.key}/{recipe}")
    near = [
        recipe.model_copy(update={"dx": round(random.gauss(recipe.dx, 0.2), 3)})
        for _ in range(rollouts // len(rehearsal.scenes) - 1)
    ]
    return max(await rehearsal.test([recipe, *near]), key=lambda record: len(record.won))
