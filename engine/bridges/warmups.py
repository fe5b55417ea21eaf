"""A warm-up from a folder of the authors' trajectory files, in place of one that is played."""

import logging
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from engine.bridges.recorded import events_of
from engine.bridges.trajectories import Trajectory
from engine.errors import InputError
from engine.runs.events import Event
from engine.runs.settings import Settings
from engine.runs.tasks import has_scene, variant_of
from skills.documents import read_json, validated
from skills.hexa_json.layout import plain_level
from skills.seeds import format_seeds

MOST_FILES = 2_000

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Found:
    by_seed: dict[int, tuple[Path, Trajectory]]
    left_out: Counter[str]
    """How many files, by the reason."""


def with_recorded_seeds(settings: Settings) -> Settings:
    """The settings, with the seeds of the files as those of the warm-up."""
    seeds = sorted(_search(settings).by_seed)
    if scored := sorted({*seeds} & {*settings.seeds, *settings.test_seeds}):
        raise InputError(
            f"Seeds {format_seeds(scored)} are among the episodes in {settings.warmup_from}, so a "
            f"score on them would mean nothing. Give --seeds outside {format_seeds(seeds)}, or "
            "choose among the episodes with --warmup."
        )
    return settings.changed({"warmup": seeds})


def recorded_events(settings: Settings) -> Iterator[Event]:
    found = _search(settings)
    _log.warning("Warm-up episodes imported: %d.", len(found.by_seed))
    for reason, files in found.left_out.items():
        _log.warning("Files left out: %d %s.", files, reason)
    for seed, (path, trajectory) in sorted(found.by_seed.items()):
        if trajectory.fault:
            _log.warning("Seed %d is an error and teaches nothing: %r.", seed, trajectory.fault)
        yield from events_of(trajectory, path.name, settings)


def _search(settings: Settings) -> _Found:
    folder, found = Path(settings.warmup_from), _Found({}, Counter())
    level = plain_level(settings.level)
    for path in _files_in(folder):
        content = read_json(path)
        if not (isinstance(content, dict) and "trajectory" in content):
            found.left_out["with no 'trajectory' key"] += 1
            continue
        its_level = plain_level(str(content.get("level") or path.resolve().parent.name))
        if its_level != level:
            found.left_out[f"of the level {its_level[:80]!r}"] += 1
            continue
        trajectory = validated(Trajectory, content, path)
        if not has_scene(settings, trajectory.seed) or variant_of(settings, trajectory.seed):
            found.left_out["whose scene is not in the bundle"] += 1
            continue
        if settings.warmup and trajectory.seed not in settings.warmup:
            found.left_out["with seeds outside --warmup"] += 1
            continue
        if earlier := found.by_seed.get(trajectory.seed):
            found.left_out[f"more for seed {trajectory.seed}"] += 1
        if not earlier or earlier[1].fault:
            found.by_seed[trajectory.seed] = path, trajectory
    if not found.by_seed:
        others = "".join(f"; {files} {why}" for why, files in list(found.left_out.items())[:8])
        raise InputError(
            f"{folder} has no trajectory file for {level}{others}. A file's level is its 'level' "
            "key, or else the name of its folder."
        )
    if missing := [seed for seed in settings.warmup if seed not in found.by_seed]:
        raise InputError(
            f"{folder} has no episode for seeds {format_seeds(missing)}. Leave out --warmup to "
            "take those that it has."
        )
    return found


def _files_in(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Give --warmup-from one of trajectory files.")
    # Hidden files are left out, such as the ._ companions that macOS puts in archives.
    near = chain(*(folder.glob(f"{above}[!.]*.[jJ][sS][oO][nN]") for above in ("", "[!.]*/")))
    files = list(islice(near, MOST_FILES + 1))
    if len(files) > MOST_FILES:
        raise InputError(f"{folder} has more than {MOST_FILES:,} files, the limit. Give fewer.")
    return sorted(files)
