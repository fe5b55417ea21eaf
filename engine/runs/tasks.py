"""The one place where a run learns that its tasks are physics puzzles."""

from collections.abc import Iterable
from functools import lru_cache

from engine.errors import InputError
from engine.physics.shift import shifted
from engine.runs.settings import Settings
from engine.tools.puzzle import Puzzle
from levels.bundle import Bundle
from levels.catalog import find_level
from levels.files import LevelFile
from levels.level import Level


def level_of(settings: Settings) -> Level:
    return settings.level_file.level if settings.level_file else find_level(settings.level)


def puzzle_for(settings: Settings, seed: int) -> Puzzle:
    level = _level_for(settings.level_file or settings.level, seed)
    return Puzzle(
        level, level.scene(seed, settings.variant), shifted(settings.shift), settings.interventions
    )


def level_name(settings: Settings) -> str:
    return settings.level if settings.level_file else find_level(settings.level).name


def has_scene(settings: Settings, seed: int) -> bool:
    """A bank may have learned on seeds that this bundle lacks."""
    return not isinstance(file := settings.level_file, Bundle) or seed in file.entries


def variant_of(settings: Settings, seed: int) -> int:
    file = settings.level_file
    return file.entries[seed][0] if isinstance(file, Bundle) else settings.variant


def with_needed_scenes(settings: Settings, seen: Iterable[int]) -> Settings:
    """Of a bundle, a run keeps the scenes that it plays and those that its bank has seen."""
    if not settings.level_file:
        return settings
    played = (*settings.warmup_seeds, *settings.seeds, *settings.test_seeds)
    for seed in played:
        puzzle_for(settings, seed)  # Whatever is wrong with one shows now, and not midway.
    if settings.warmup_from and any(variant_of(settings, seed) for seed in settings.warmup):
        raise InputError(
            "The episodes of --warmup-from are of variant 0, and this bundle has other scenes for "
            "their seeds. Give the level by its name."
        )
    return settings.changed({"level_file": settings.level_file.only([*played, *seen])})


def features_of(settings: Settings, seed: int) -> dict[str, float]:
    return _features(settings.level_file or settings.level, seed, settings.variant)


@lru_cache(maxsize=20_000)
def _features(level: LevelFile | str, seed: int, variant: int) -> dict[str, float]:
    found = _level_for(level, seed)
    return Puzzle(found, found.scene(seed, variant)).features()


def _level_for(level: LevelFile | str, seed: int) -> Level:
    """A task is sent to other processes, so it carries no scene but its own."""
    return find_level(level) if isinstance(level, str) else level.only([seed]).level
