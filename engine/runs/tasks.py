"""The one place where a run learns that its tasks are physics puzzles."""

from functools import lru_cache

from engine.physics.shift import shifted
from engine.runs.settings import Settings
from engine.tools.puzzle import Puzzle
from levels.catalog import find_level


def puzzle_for(settings: Settings, seed: int) -> Puzzle:
    level = find_level(settings.level)
    return Puzzle(level, level.scene(seed, settings.variant), shifted(settings.shift))


def level_name(settings: Settings) -> str:
    return find_level(settings.level).name


def features_of(settings: Settings, seed: int) -> dict[str, float]:
    return _features(settings.level, seed, settings.variant)


@lru_cache(maxsize=20_000)
def _features(level: str, seed: int, variant: int) -> dict[str, float]:
    found = find_level(level)
    return Puzzle(found, found.scene(seed, variant)).features()
