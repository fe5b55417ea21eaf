"""Whether a shift has left a scene worth scoring. No placement found here is passed on."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from random import Random
from typing import Literal

from engine.physics.settings import MAX_STEPS, PAPER_PHYSICS, Physics
from engine.workers import spread
from levels.placement import Placement, random_placement, why_illegal
from levels.scene import Scene

Finding = Literal["fair", "trivial", "unsolvable"]
Draw = Callable[[Random], Placement | None]

ANYWHERE, NEARBY = 1000, 200
"""The most placements that a search draws from the whole box, and from around an old win."""
_BATCH = 50
"""Fixed, so that the count of rollouts does not depend on the cores."""
_NEAR = 0.2
_PATIENCE = 600


async def examine(scene: Scene, physics: Physics, won: bool) -> tuple[Finding, int]:
    """The finding and the rollouts that it took. An episode's win shows that it can be solved."""
    search = _Search(scene)
    if await search.win(physics, _no_ball, 1):
        was_trivial = await search.win(PAPER_PHYSICS, _no_ball, 1)
        return "fair" if was_trivial else "trivial", search.rollouts
    anywhere = partial(random_placement, scene)
    if won or await search.win(physics, anywhere, ANYWHERE):
        return "fair", search.rollouts
    old = await search.win(PAPER_PHYSICS, anywhere, ANYWHERE)
    # A small winning region may only have moved, and a blind search misses it by chance.
    if old and old.placement:
        moved = await search.win(physics, partial(_near, old.placement), NEARBY)
        return "fair" if moved else "unsolvable", search.rollouts
    return "fair", search.rollouts


@dataclass(frozen=True)
class _Try:
    placement: Placement | None
    solved: bool


@dataclass
class _Search:
    scene: Scene
    rollouts: int = 0

    async def win(self, physics: Physics, draw: Draw, most: int) -> _Try | None:
        attempt = partial(_attempt, self.scene, physics, draw)
        for first in range(0, most, _BATCH):
            batch = await spread(attempt, range(first, min(first + _BATCH, most)))
            tries = [each for each in batch if each]
            self.rollouts += len(tries)
            if found := next((each for each in tries if each.solved), None):
                return found
        return None


def _attempt(scene: Scene, physics: Physics, draw: Draw, number: int) -> _Try | None:
    from engine.physics.rollout import wins_soon

    placement = draw(Random(f"{scene.level}/{scene.seed}/{scene.variant}/{number}"))
    if placement and why_illegal(scene, placement):
        return None
    patience = _PATIENCE if placement else MAX_STEPS
    return _Try(placement, wins_soon(scene, placement, physics, patience))


def _no_ball(random: Random) -> None:
    return None


def _near(old: Placement, random: Random) -> Placement:
    x, y, radius = old
    return Placement(random.gauss(x, _NEAR), random.gauss(y, _NEAR), random.gauss(radius, _NEAR))
