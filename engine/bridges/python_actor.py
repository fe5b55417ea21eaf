"""An Actor that is someone's own Python function, as a run's executor."""

import inspect
import json
from collections.abc import Awaitable, Callable, Mapping, Set
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, cast

from engine.core.agents import BeforeTurn
from engine.core.chat import Reply, ToolCall, ToolSpec
from engine.core.episode import Episode
from engine.core.errors import InputError
from engine.core.events import Recorder
from engine.core.tools import ToolResult
from engine.loop.jobs import EpisodeJob, Executor, Job
from engine.models.caller import Caller
from engine.tasks.puzzles.puzzle import TRY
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
    """A model's first message: the retrieved skills and the first observation."""
    suggestions: tuple[Placement, ...]
    """What the retrieved skills' recipes come to in this scene, where that is legal."""
    tools: tuple[ToolSpec, ...]
    history: tuple[Exchange, ...]
    turns_left: int


Answer = ToolCall | tuple[float, float, float]
"""Three numbers are short for trying that red ball."""
OwnActor = Callable[[View], Answer | Awaitable[Answer]]


def executor_with(actor: OwnActor, caller: Caller) -> Executor:
    """The Actor plays the episodes, and the Evolver is the run's own."""

    async def reply(episode: Episode) -> Reply:
        answer = actor(_view_of(episode))
        answer = await answer if inspect.isawaitable(answer) else answer
        places = any(tool.name == TRY for tool in episode.start.tools)
        return Reply(calls=(_call_in(answer, places),))

    def execute(job: Job, record: Recorder, before_turn: BeforeTurn) -> Awaitable[None]:
        do = partial(job.do, actor=reply) if isinstance(job, EpisodeJob) else job.do
        return do(caller, record, before_turn)

    return execute


def _view_of(episode: Episode) -> View:
    start = episode.start
    return View(
        seed=start.seed,
        rules=start.system,
        memory=episode.opening,
        suggestions=tuple(Placement(**offer.action) for offer in start.offers if offer.action),
        tools=start.tools,
        # Copies, so that nothing the Actor does to them can change the run.
        history=tuple(
            Exchange(turn.call.model_copy(deep=True), turn.result.model_copy(deep=True))
            for turn in episode.turns
            if turn.call and turn.result
        ),
        turns_left=episode.turns_left,
    )


def _call_in(answer: object, places: bool) -> ToolCall:
    """As the log will hold it: plain JSON, with numpy's numbers made Python's."""
    with suppress(TypeError, ValueError, AttributeError):
        if isinstance(answer, ToolCall):
            plain = json.dumps(answer.arguments, allow_nan=False, default=lambda it: it.tolist())
            return ToolCall(name=answer.name, arguments=json.loads(plain))
        if places and not isinstance(answer, str | bytes | Set | Mapping):
            placement = Placement(*map(float, cast(Any, answer)))
            return _call_in(ToolCall(name=TRY, arguments=placement._asdict()), places)
    numbers = "three finite numbers (x, y, radius), or " * places
    raise InputError(
        f"The Actor returned {repr(answer)[:80]}. Return {numbers}a ToolCall whose arguments are "
        "JSON; then resume the run."
    )


def actor_name(agent: object) -> str:
    agent = agent.func if isinstance(agent, partial) else agent
    return str(getattr(agent, "__name__", type(agent).__name__))
