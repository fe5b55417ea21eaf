"""The Retriever that fits the scene, so that a large bank is of use."""

import re
from collections.abc import Callable, Sequence
from math import dist

from engine.agents.similarity import Neighbours
from engine.models.bounds import estimate_tokens
from engine.runs.settings import Settings
from engine.runs.tasks import features_of, has_scene
from engine.tools.task import Task
from engine.values import Data
from skills.bank import Bank
from skills.entries import Entry, Skill
from skills.retrieval import ranked

_UNKNOWN = 0.5
"""The likeness of a skill that has won on no scene of this level."""
_SAME_PLACE = 0.1
_SAME_WORDS = 0.8


def retrieve_for(
    task: Task,
    bank: Bank,
    settings: Settings,
    action_of: Callable[[Entry], Data | None],
    shown: Callable[[Entry], str],
) -> list[Entry]:
    """Pins always; then skills by score and likeness, and mistakes, while they fit the budget."""
    likeness = _likeness(task, bank.skills, settings)
    skills = sorted(
        ranked(bank.skills, settings),
        key=lambda skill: -(likeness[skill.id] + skill.score * settings.reward),
    )
    entries: list[Entry] = [*skills, *(ranked(bank.mistakes, settings) * settings.mistakes)]
    chosen: list[Entry] = []
    room = settings.memory_tokens
    for entry in sorted(entries, key=lambda each: not each.pinned):
        peers = [each for each in chosen if each.kind == entry.kind]
        if entry.muted or len(peers) >= settings.gives(entry.kind):
            continue
        size = estimate_tokens(shown(entry))
        is_illegal = action_of(entry) == {}
        is_twin = any(_are_twins(entry, peer, action_of) for peer in peers)
        if entry.pinned or not (is_illegal or is_twin or size > room):
            chosen.append(entry)
            room -= size
    return chosen


def _likeness(task: Task, skills: Sequence[Skill], settings: Settings) -> dict[str, float]:
    """For each skill, from 0 to 1: how like this scene the nearest one is that it won."""
    of_this_level = re.compile(rf"{re.escape(settings.level)}-([0-9]{{1,9}})")
    won = Neighbours()
    for id in {id for skill in skills for id, reward in skill.sources.items() if reward > 0}:
        if (found := of_this_level.fullmatch(id)) and has_scene(settings, int(found[1])):
            won.add(id, features_of(settings, int(found[1])))
    away = dict(zip(won.ids, won.distances(task.features()).tolist(), strict=True))
    return {
        skill.id: max((1 - away[id] for id in skill.sources if id in away), default=_UNKNOWN)
        for skill in skills
    }


def _are_twins(one: Entry, other: Entry, action_of: Callable[[Entry], Data | None]) -> bool:
    first, second = action_of(one), action_of(other)
    if first and second:
        return dist([*first.values()], [*second.values()]) < _SAME_PLACE
    mine, theirs = ({*re.findall(r"\w+", " ".join(e.text.values()).lower())} for e in (one, other))
    return len(mine & theirs) >= _SAME_WORDS * len(mine | theirs)
