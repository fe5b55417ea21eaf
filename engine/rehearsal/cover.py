"""Choosing recipes that win different scenes, and the order in which to try them."""

from collections.abc import Iterable, Sequence

from engine.rehearsal.racing import Needs
from engine.rehearsal.stage import Record

STILL_NEEDED = 0.15
"""What a scene is worth once a recipe wins it. Not nothing: on a like scene that one may fail."""


def needs_after(records: Sequence[Record], scenes: Iterable[str]) -> Needs:
    return {id: STILL_NEEDED ** sum(id in record.won for record in records) for id in scenes}


def gain(record: Record, needs: Needs) -> float:
    return sum(need for id, need in needs.items() if id in record.won)


def cover(records: Iterable[Record], scenes: Sequence[str], room: int) -> list[Record]:
    """Each is the one that adds most to those before it; on a tie, the first that was given."""
    left = list({record.recipe: record for record in records if record.won}.values())
    chosen: list[Record] = []
    while left and len(chosen) < room:
        needs = needs_after(chosen, scenes)
        gains = [gain(record, needs) for record in left]
        chosen.append(left.pop(gains.index(max(gains))))
    return chosen
