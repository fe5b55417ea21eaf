"""Which of a level's seeds have shaped a bank. A level is known by its content, not its name."""

from collections.abc import Iterable
from functools import lru_cache
from hashlib import sha256
from itertools import islice

from engine.runs.settings import Settings
from engine.runs.tasks import has_scene
from levels.catalog import LEVELS, find_level
from levels.files import LevelFile
from skills.bank import Bank

MARKS = 64
"""Scenes that a bank remembers of a level. A copy need share only one of them."""


def marked(bank: Bank, settings: Settings) -> Bank:
    """With marks by which a copy of this run's level file is known."""
    if not settings.level_file or settings.level not in bank.seen:
        return bank
    own = _marks(settings, bank.seen[settings.level])
    marks = dict.fromkeys([*bank.marks.get(settings.level, "").split(), *own])
    text = " ".join(islice(marks, MARKS))
    return bank.model_copy(update={"marks": bank.marks | {settings.level: text}})


def seeds_seen(bank: Bank, settings: Settings) -> set[int]:
    """Under this level's name, or under any other that had the same scenes."""
    return {
        seed for name in bank.seen if _is_same(name, bank, settings) for seed in bank.seen[name]
    }


def _is_same(name: str, bank: Bank, settings: Settings) -> bool:
    if name == settings.level:
        return True
    seeds, theirs = bank.seen[name], bank.marks.get(name, "").split()
    if name in LEVELS and settings.level_file:
        shared = islice((seed for seed in seeds if has_scene(settings, seed)), MARKS)
        theirs += [_mark(name, seed) for seed in shared]
    return bool(theirs) and not {*theirs}.isdisjoint(_marks(settings, seeds))


def _marks(settings: Settings, seeds: Iterable[int]) -> list[str]:
    here = islice((seed for seed in seeds if has_scene(settings, seed)), MARKS)
    return [_mark(settings.level_file or settings.level, seed) for seed in here]


@lru_cache(maxsize=4 * MARKS)
def _mark(level: LevelFile | str, seed: int) -> str:
    """Of where the objects stand, whatever they are called."""
    found = find_level(level) if isinstance(level, str) else level.only([seed]).level
    places = sorted((it.kind, f"{it.x:z.3f}", f"{it.y:z.3f}") for it in found.scene(seed).objects)
    return sha256(repr((seed, places)).encode()).hexdigest()[:8]
