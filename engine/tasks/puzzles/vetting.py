"""Whether a scene is worth playing: well made, solvable and not trivial. No win is passed on."""

from dataclasses import dataclass
from functools import partial
from random import Random
from typing import Literal

from engine.core.workers import spread
from engine.physics.engines import random_placement
from engine.physics.rollout import judge
from engine.physics.settings import PAPER_PHYSICS, Physics
from levels.scene import Scene
from levels.validity import flaws_in

_BATCH = 100
"""Fixed, so that the result does not depend on the cores."""


@dataclass(frozen=True)
class Vetted:
    seed: int
    variant: int
    valid: bool
    solvable: bool | None
    """None where the scene is not valid, and so was not searched."""
    trivial: bool | None
    wins: int
    tries: int
    problems: tuple[str, ...]


async def vet(scene: Scene, most_tries: int, physics: Physics = PAPER_PHYSICS) -> Vetted:
    if flaws := tuple(flaws_in(scene)):
        return Vetted(scene.seed, scene.variant, False, None, None, 0, 0, flaws)
    if judge(scene, None, physics).solved:
        problem = "it solves itself, with no red ball"
        return Vetted(scene.seed, scene.variant, True, True, True, 0, 0, (problem,))
    wins = tries = 0
    while not wins and tries < most_tries:
        batch = range(tries, min(tries + _BATCH, most_tries))
        wins, tries = sum(await spread(partial(_wins, scene, physics), batch)), batch.stop
    trivial = wins > tries / 2
    problems = ("most random placements win",) if trivial else ()
    if not wins:
        problems = (f"none of {tries:,} random placements wins",)
    return Vetted(scene.seed, scene.variant, True, wins > 0, trivial, wins, tries, problems)


def _wins(scene: Scene, physics: Physics, number: int) -> bool:
    rng = Random(f"{scene.seed}/{scene.variant}/{number}")
    return judge(scene, random_placement(scene, rng, physics), physics).solved


def examine(scene: Scene, physics: Physics) -> tuple[Literal["fair", "trivial"], int]:
    """Trivial if only the shift lets it win with no ball; and the rollouts that this took."""
    if not judge(scene, None, physics).solved:
        return "fair", 1
    return "fair" if judge(scene, None, Physics(engine=physics.engine)).solved else "trivial", 2
