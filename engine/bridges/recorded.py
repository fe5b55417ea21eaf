"""The authors' episode as events of ours: their words and outcome, and our physics' replays."""

from collections.abc import Iterator
from itertools import islice

from engine.bridges.trajectories import MOST_STEPS, Step, Trajectory
from engine.errors import InputError
from engine.models.chat import Reply, ToolCall
from engine.runs.events import ActorReplied, EpisodeEnded, EpisodeStarted, Event, ToolAnswered
from engine.runs.schedule import episode_id
from engine.runs.settings import Settings
from engine.runs.tasks import puzzle_for
from engine.tools.task import SUBMIT, TRY, Task
from engine.tools.tool import ToolResult, Trial
from levels.placement import MAX_RADIUS, Placement
from skills.rewards import reward

_PARTIAL = "simulate_partial"
_ROLLOUTS = (TRY, SUBMIT, _PARTIAL, "simulate_with_trace", "trace_green_ball")
_GIST = 200


def events_of(trajectory: Trajectory, file: str, settings: Settings) -> Iterator[Event]:
    id, task = episode_id(settings.level, trajectory.seed), puzzle_for(settings, trajectory.seed)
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


def _replayed(call: ToolCall, task: Task) -> Trial | None:
    """None where it ran no rollout, or where its placement is illegal here."""
    if call.name not in _ROLLOUTS:
        return None
    action = {key: call.arguments.get(key) for key in Placement._fields}
    if isinstance(radius := action["radius"], int | float):
        action["radius"] = min(radius, MAX_RADIUS)  # As their benchmark did.
    if stop := call.arguments.get("stop_step"):
        partial = task.call(ToolCall(name=_PARTIAL, arguments=action | {"stop_step": stop}), ())
        if partial.trial:
            return partial.trial
    return task.call(ToolCall(name=TRY, arguments=action), ()).trial
