"""The search for a few recipes that between them win every scene, most at the first try."""

from collections.abc import Sequence
from random import Random
from statistics import fmean

from engine.agents.builtin.challengers import Challengers, shots_of
from engine.agents.builtin.evidence import Shot
from engine.agents.builtin.frames import Frame
from engine.rehearsal.cover import cover, needs_after
from engine.rehearsal.racing import Heat, race
from engine.rehearsal.stage import Record, Rehearsal
from engine.rehearsal.tuning import field_for

LOST_TRIES = 15
"""What a scene that no recipe wins is taken to cost the Actor."""
GOOD_ENOUGH = 1.25
"""Mean tries for a win."""
MOST_FRAGILE = 0.05
"""The share of scenes that may hang on one recipe. It hints at how many new ones none will win."""
PATIENT_BOUTS = 2
"""Once something wins, the search ends when this many in a row have saved no tries."""
SCOUTS = 80
"""Rollouts of a bout that search single scenes."""
HEATS = 2


async def improve(
    rehearsal: Rehearsal, records: Sequence[Record], wins: Sequence[Shot], frame: Frame, room: int
) -> list[Record]:
    """In the order to try them. `wins` are the round's, and `frame` is the likeliest so far."""
    scenes, random = list(rehearsal.scenes), Random(rehearsal.key)
    pool, fruitless = list(records), 0
    kept = cover(pool, scenes, room)
    challengers = Challengers(rehearsal, random)
    while rehearsal.left and fruitless < PATIENT_BOUTS and not _suffice(kept, scenes, room):
        before, spent = _tries(kept, scenes), rehearsal.spent
        pool += await _bout(challengers, kept, wins, _frame_of(kept[0]) if kept else frame, room)
        kept = cover(pool, scenes, room)
        if rehearsal.spent == spent:
            break
        fruitless = 0 if not kept or _tries(kept, scenes) < before else fruitless + 1
    return kept


async def _bout(
    challengers: Challengers, kept: list[Record], wins: Sequence[Shot], frame: Frame, room: int
) -> list[Record]:
    """One heat for the scenes that are won least, and one to better a recipe that is kept."""
    rehearsal, random = challengers.rehearsal, challengers.random
    scenes = list(rehearsal.scenes)
    needs = needs_after(kept[: room - 1], scenes)
    found = await challengers.scout(kept, needs, min(SCOUTS, rehearsal.left // 4))
    size = field_for(rehearsal.left // HEATS - len(scenes))
    if not size:
        neediest = sorted(found, key=lambda win: -needs[win.episode])[:1]
        return await rehearsal.test([win.recipe(*frame) for win in neediest])
    heats = []
    if leads := [*found, *wins]:
        heats.append(Heat(challengers.around(leads, frame, needs, size), needs))
    while kept and len(heats) < HEATS:
        [place] = random.choices(range(len(kept)), [1 / (1 + each) for each in range(len(kept))])
        holder, needs = kept[place], needs_after(kept[:place], scenes)
        rivals = challengers.around(shots_of(rehearsal, holder), _frame_of(holder), needs, size)
        heats.append(Heat(rivals, needs))
    return await rehearsal.test(await race(rehearsal, heats, random))


def _suffice(kept: Sequence[Record], scenes: Sequence[str], room: int) -> bool:
    fragile = fmean(sum(id in each.won for each in kept) < min(room, 2) for id in scenes)
    return fragile <= MOST_FRAGILE and _tries(kept, scenes) <= GOOD_ENOUGH


def _tries(kept: Sequence[Record], scenes: Sequence[str]) -> float:
    return fmean(
        next((turn for turn, each in enumerate(kept, start=1) if id in each.won), LOST_TRIES)
        for id in scenes
    )


def _frame_of(record: Record) -> Frame:
    return record.recipe.anchor, record.recipe.mirror
