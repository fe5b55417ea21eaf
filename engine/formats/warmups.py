"""A warm-up from a folder of the authors' trajectory files, in place of one that is played."""

import logging
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from engine.core.chat import Reply, ToolCall
from engine.core.errors import InputError
from engine.core.events import ActorReplied, EpisodeEnded, EpisodeStarted, Event, ToolAnswered
from engine.core.schedule import episode_id
from engine.core.settings import Settings
from engine.core.task import Task
from engine.core.task_set import Experiment, TaskSet
from engine.core.tools import BadCall, ToolResult, TriedAction, bound
from engine.formats.trajectories import MOST_STEPS, Step, Trajectory
from engine.tasks.puzzles.puzzle import SUBMIT, TRY
from engine.tasks.puzzles.tools import OF_EVERY_LEVEL
from levels.placement import MAX_RADIUS, Placement
from skills.documents import read_json, validated
from skills.hexa_json.layout import plain_level
from skills.rewards import reward
from skills.seeds import format_seeds

MOST_FILES = 2_000

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Found:
    by_seed: dict[int, tuple[Path, Trajectory]]
    left_out: Counter[str]
    """How many files, by the reason."""


def with_recorded_seeds(experiment: Experiment) -> Settings:
    """The settings, with the seeds of the files as those of the warm-up."""
    settings, seeds = experiment.settings, sorted(_search(experiment).by_seed)
    if scored := sorted({*seeds} & {*settings.seeds, *settings.test_seeds}):
        raise InputError(
            f"Seeds {format_seeds(scored)} are among the episodes in {settings.warmup_from}, so a "
            f"score on them would mean nothing. Give --seeds outside {format_seeds(seeds)}, or "
            "choose among the episodes with --warmup."
        )
    return settings.changed({"warmup": seeds})


def recorded_events(experiment: Experiment) -> Iterator[Event]:
    found = _search(experiment)
    _log.warning("Warm-up episodes imported: %d.", len(found.by_seed))
    for reason, files in found.left_out.items():
        _log.warning("Files left out: %d %s.", files, reason)
    for seed, (path, trajectory) in sorted(found.by_seed.items()):
        if trajectory.fault:
            _log.warning("Seed %d is an error and teaches nothing: %r.", seed, trajectory.fault)
        yield from events_of(trajectory, path.name, experiment.tasks)


def _search(experiment: Experiment) -> _Found:
    settings, tasks = experiment.settings, experiment.tasks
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
        if not tasks.has(trajectory.seed) or tasks.variant_of(trajectory.seed):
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


_PARTIAL = "simulate_partial"
_ROLLOUTS = (TRY, SUBMIT, _PARTIAL, "simulate_with_trace", "trace_green_ball")
_GIST = 200


def events_of(trajectory: Trajectory, file: str, tasks: TaskSet) -> Iterator[Event]:
    id, task = episode_id(tasks.name, trajectory.seed), tasks.open(trajectory.seed)
    steps = list(islice(trajectory.steps(), MOST_STEPS + 1))
    if len(steps) > MOST_STEPS:
        raise InputError(f"{file} has more than {MOST_STEPS} steps, the limit. Leave it out.")
    turns = max(trajectory.iterations or 0, len(steps))
    yield EpisodeStarted(
        episode=id,
        seed=trajectory.seed,
        variant=0,
        phase="warmup",
        round=0,
        max_turns=turns,
        system="This episode was imported, and its prompt was not recorded.",
        prompt="",
        tools=(),
        imported=file.encode(errors="replace").decode(),
    )
    for turn, step in enumerate(steps, start=1):
        reply = Reply(text=step.thought, calls=(step.call,) if step.call else ())
        yield ActorReplied(episode=id, turn=turn, reply=reply)
        yield ToolAnswered(episode=id, turn=turn, result=_result(step, task), text=step.observation)
    if fault := trajectory.fault:
        yield EpisodeEnded(episode=id, outcome="error", turns=turns, reward=None, error=fault)
    else:
        won = trajectory.success
        yield EpisodeEnded(
            episode=id, outcome="won" if won else "lost", turns=turns, reward=reward(won, turns)
        )


def _result(step: Step, task: Task) -> ToolResult:
    """Its first lines are the gist, which is all that an Evolver with a small window reads."""
    text = step.observation.strip()
    gist = text if len(text) <= _GIST else text[:_GIST].rpartition("\n")[0] or text[:_GIST]
    rest = text[len(gist) :].strip()
    refused = text.startswith(("INVALID", "ERROR"))
    return ToolResult(
        summary=" ".join(gist.split()),
        data={"more": rest} if rest else {},
        trial=_replayed(step.call, task) if step.call and not refused else None,
        is_error=refused,
    )


def _replayed(call: ToolCall, task: Task) -> TriedAction | None:
    """None where it ran no rollout, or where its placement is illegal here."""
    if call.name not in _ROLLOUTS:
        return None
    action = {key: call.arguments.get(key) for key in Placement._fields}
    if isinstance(radius := action["radius"], int | float):
        action["radius"] = min(radius, MAX_RADIUS)  # As their benchmark did.
    if stop := call.arguments.get("stop_step"):
        partial = _tried(task, ToolCall(name=_PARTIAL, arguments=action | {"stop_step": stop}))
        if partial:
            return partial
    return _tried(task, ToolCall(name=TRY, arguments=action))


def _tried(task: Task, call: ToolCall) -> TriedAction | None:
    try:
        result: ToolResult = bound(OF_EVERY_LEVEL, call)(task)
    except BadCall:
        return None
    return result.trial
