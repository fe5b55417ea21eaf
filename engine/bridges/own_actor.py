"""An Actor that is someone's own Python function, as a run's crew."""

import inspect
import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from engine.errors import InputError
from engine.models.chat import Reply, ToolCall, ToolSpec
from engine.runs.episode import Episode
from engine.runs.events import Recorder
from engine.runs.jobs import Crew, EpisodeJob, Job
from engine.runs.play import Gate, play
from engine.tools.task import TRY
from engine.tools.tool import ToolResult
from levels.placement import Placement


class Exchange(NamedTuple):
    call: ToolCall
    result: ToolResult


@dataclass(frozen=True)
class View:
    """All that an Actor knows as it takes a turn."""

    seed: int
    rules: str
    """The system prompt that a model would get."""
    memory: str
    """The first message that a model would get, with the retrieved skills and mistakes."""
    suggestions: tuple[Placement, ...]
    """What the retrieved skills' recipes come to in this scene, where that is legal."""
    tools: tuple[ToolSpec, ...]
    history: tuple[Exchange, ...]
    turns_left: int


Answer = ToolCall | tuple[float, float, float]
"""Three numbers are short for trying that red ball."""
OwnActor = Callable[[View], Answer | Awaitable[Answer]]


def crew_with(actor: OwnActor, others: Crew) -> Crew:
    """The Actor plays the episodes, and `others` does the Evolver's passes."""

    async def reply(episode: Episode) -> Reply:
        answer = actor(_view_of(episode))
        return Reply(calls=(_call_in(await answer if inspect.isawaitable(answer) else answer),))

    async def crew(job: Job, record: Recorder, gate: Gate) -> None:
        if isinstance(job, EpisodeJob):
            await play(job.progress, job.task, reply, record, gate)
        else:
            await others(job, record, gate)

    return crew


def _view_of(episode: Episode) -> View:
    start = episode.start
    return View(
        seed=start.seed,
        rules=start.system,
        memory=start.prompt,
        suggestions=tuple(Placement(**offer.action) for offer in start.offers if offer.action),
        tools=start.tools,
        # Copies, so that nothing the Actor does to them can change the run.
        history=tuple(
            Exchange(turn.call.model_copy(deep=True), turn.result.model_copy(deep=True))
            for turn in episode.turns
            if turn.call and turn.result
        ),
        turns_left=start.max_turns - len(episode.turns),
    )


def _call_in(answer: object) -> ToolCall:
    """As the log will hold it: plain JSON, with numpy's numbers made Python's."""
    try:
        if isinstance(answer, ToolCall):
            plain = json.dumps(answer.arguments, allow_nan=False, default=lambda it: it.tolist())
            return ToolCall(name=answer.name, arguments=json.loads(plain))
        x, y, radius = np.asarray(answer, float).tolist()
        return _call_in(ToolCall(name=TRY, arguments=Placement(x, y, radius)._asdict()))
    except (TypeError, ValueError, AttributeError):
        raise InputError(
            f"The Actor returned {repr(answer)[:80]}. Return three finite numbers (x, y, radius), "
            "or a ToolCall whose arguments are JSON; then resume the run."
        ) from None
