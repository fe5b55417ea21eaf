"""The one place where a run learns that its tasks are physics puzzles."""

from engine.runs.settings import Settings
from engine.tools.puzzle import Puzzle
from levels.catalog import find_level


def puzzle_for(settings: Settings, seed: int) -> Puzzle:
    level = find_level(settings.level)
    return Puzzle(level, level.scene(seed, settings.variant))


def level_name(settings: Settings) -> str:
    return find_level(settings.level).name
