"""How a level from a file gets into a run's settings, and into and out of its folder."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from engine.errors import InputError
from engine.values import Data, Value
from levels.bundle import Bundle
from levels.catalog import level_path
from levels.files import LevelFile, open_level
from skills.documents import write_whole
from skills.seeds import format_seeds

FOLDER = "level"


class KeptLevel(Value):
    """What run.toml says of the copy in the run's folder."""

    file: str
    goal: tuple[str, str]
    digest: str


def with_level_file(given: Data, seeds: Sequence[int], warmup: Sequence[int]) -> Data:
    """Settings that name a file, with its content and its plain name in place of its path.

    `seeds` and `warmup` are the defaults, which shrink to those that a bundle has.
    """
    given, text = dict(given), str(given.get("level", ""))
    goal, held = given.pop("goal", None), given.pop("level_file", None)
    if held and held.name == text:
        return given | {"level_file": held}
    if not (path := level_path(text, goal)):
        return given
    file = open_level(path, goal)
    if isinstance(file, Bundle):
        given = default_seeds(file.entries, seeds, warmup) | given
    return given | {"level": file.name, "level_file": file}


def default_seeds(has: Collection[int], seeds: Sequence[int], warmup: Sequence[int]) -> Data:
    """The usual ones that a bundle has; failing that, its first ones."""
    warm, scored = ([seed for seed in usual if seed in has] for usual in (warmup, seeds))
    warm = warm or [seed for seed in has if seed not in scored][: len(warmup)]
    scored = scored or [seed for seed in has if seed not in warm][: len(seeds)] or [warm.pop()]
    return {"seeds": scored, "warmup": warm}


def check_seeds(file: LevelFile | None, seeds: Collection[int], variant: int, gate: bool) -> None:
    if not isinstance(file, Bundle):
        return
    if missing := sorted({*seeds} - file.entries.keys()):
        raise ValueError(
            f"{file.name} has no scene for seeds {format_seeds(missing):.100}; "
            f"choose from {format_seeds(file.entries):.100}"
        )
    if variant:
        raise ValueError("a bundle has one variant for each seed; leave out --variant")
    if gate:
        raise ValueError("the gate needs fresh scenes, and a bundle has none; leave out --gate")


def describe_copy(file: LevelFile) -> KeptLevel:
    return KeptLevel(file=file.name + file.suffix, goal=file.goal, digest=file.digest)


def write_copy(run: Path, file: LevelFile) -> None:
    (run / FOLDER).mkdir()
    write_whole(copy_in(run, describe_copy(file)), file.text)


def copy_in(run: Path, kept: KeptLevel) -> Path:
    return run / FOLDER / Path(kept.file).name


def read_copy(run: Path, kept: KeptLevel) -> LevelFile:
    file = open_level(copy_in(run, kept), kept.goal)
    if isinstance(file, Bundle):
        return replace(file, digest=kept.digest)  # It is only a part of the file that was given.
    if file.digest != kept.digest:
        raise InputError(
            f"{copy_in(run, kept)} was changed after the run began. Put it back as it was."
        )
    return file
