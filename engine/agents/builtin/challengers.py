"""Recipes that may beat those in hand: variations, other frames, and wins found by search."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from random import Random

from engine.agents.builtin.evidence import Shot
from engine.agents.builtin.frames import Frame
from engine.agents.builtin.search import new_place, variation
from engine.agents.builtin.view import View
from engine.rehearsal.racing import PATIENCE, Needs
from engine.rehearsal.stage import Record, Rehearsal
from engine.rehearsal.tuning import varied
from engine.tools.recipe import Recipe, positions_in
from levels.placement import Placement

OTHER_FRAME_SHARE = 0.3
NEW_PLACE_SHARE = 0.5
MOST_DRAWS = 5
"""For each placement that is wanted, as many are not legal."""


def shot_in(rehearsal: Rehearsal, id: str, placement: Placement) -> Shot:
    positions = dict(positions_in(rehearsal.scenes[id].scene))
    return Shot(episode=id, placement=placement, positions=positions)


def shots_of(rehearsal: Rehearsal, record: Record) -> list[Shot]:
    """Its wins, in the order of the scenes."""
    won = (id for id in rehearsal.scenes if id in record.won)
    return [shot_in(rehearsal, id, at) for id in won if (at := rehearsal.placed(record.recipe, id))]


@dataclass(frozen=True)
class Challengers:
    rehearsal: Rehearsal
    random: Random

    def around(self, wins: Sequence[Shot], usual: Frame, needs: Needs, size: int) -> list[Recipe]:
        """Some are a win as it was, in any frame. The rest vary one, in the usual frame."""
        weights = [needs[win.episode] for win in wins]
        found: dict[Recipe, None] = {}
        for win in self.random.choices(wins, weights, k=size * MOST_DRAWS):
            if self.random.random() < OTHER_FRAME_SHARE:
                recipe = win.recipe(*self.random.choice(self._frames))
            else:
                recipe = varied(win.recipe(*usual), self.random)
            if self.rehearsal.allows((win.episode, recipe.place(win.positions))):
                found[recipe] = None
            if len(found) == size:
                break
        return list(found)

    async def scout(self, kept: Sequence[Record], needs: Needs, rollouts: int) -> list[Shot]:
        """Search the scenes that are most in need, as the Actor would."""
        shots = []
        for id in self.random.choices(list(needs), list(needs.values()), k=rollouts * MOST_DRAWS):
            scene = self.rehearsal.scenes[id].scene
            base = self.rehearsal.placed(self.random.choice(kept).recipe, id) if kept else None
            if base and self.random.random() > NEW_PLACE_SHARE:
                wanted = variation(base, self.random)
            else:
                wanted, _ = new_place(View(scene.objects, scene.goal), self.random)
            placement = Placement(*(round(number, 3) for number in wanted))
            if self.rehearsal.allows((id, placement)):
                shots.append((id, placement))
            if len(shots) == rollouts:
                break
        verdicts = zip(shots, await self.rehearsal.wins(shots, PATIENCE), strict=True)
        return [shot_in(self.rehearsal, *shot) for shot, won in verdicts if won]

    @cached_property
    def _frames(self) -> list[Frame]:
        """A mirror counts only if it tells the scenes apart in a way of its own."""
        scenes = [positions_in(each.scene) for each in self.rehearsal.scenes.values()]
        names = [name for name in scenes[0] if all(name in scene for scene in scenes)]
        frames: dict[tuple[str, tuple[bool, ...]], Frame] = {}
        for anchor in names:
            for mirror in ("", *names):
                flips = [scene[mirror or anchor][0] < scene[anchor][0] for scene in scenes]
                sides = tuple(flip == flips[0] for flip in flips)
                frames.setdefault((anchor, sides), (anchor, mirror))
        return list(frames.values())
