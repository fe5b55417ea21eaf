"""The two units of work, an episode and an Evolver's pass, each with the agent that does it."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import Any

from engine.agents.actors import Ask, model_actor, random_actor
from engine.agents.builtin.actor import builtin_actor
from engine.agents.builtin.evolver import builtin_evolver
from engine.agents.evolver import model_evolver
from engine.agents.lesson import Evolver, Lesson, NoUsableAnswer
from engine.models.catalog import BUILTIN
from engine.models.chat import Reply, Request, UserMessage
from engine.runs.caller import Caller
from engine.runs.episode import Episode
from engine.runs.events import EditsProposed, EvolverAsked, EvolverReplied, Recorder
from engine.runs.play import Actor, Gate, play
from engine.runs.settings import Settings
from engine.runs.state import Pass
from engine.tools.task import Task


@dataclass(frozen=True)
class EpisodeJob:
    settings: Settings
    task: Task
    progress: Episode

    async def do(self, caller: Caller, record: Recorder, gate: Gate) -> None:
        actor, crowded = self._actor(caller, record), self.settings.jobs > 1
        await play(self.progress, self.task, actor, record, gate, crowded)

    def _actor(self, caller: Caller, record: Recorder) -> Actor:
        settings = self.settings
        if settings.rules.play == "random":
            return random_actor(self.task, settings.rng)
        if settings.model == BUILTIN:
            return builtin_actor(settings.rng)
        return model_actor(partial(caller.ask, settings.model, self.progress.id, record))


@dataclass(frozen=True)
class PassJob:
    lesson: Lesson
    progress: Pass

    async def do(self, caller: Caller, record: Recorder, gate: Gate) -> None:
        lesson, outcome = self.lesson, dict[str, Any]()
        try:
            revision = lesson.revised(await self._evolver(caller, record)(lesson))
            outcome = {"edits": revision.applied, "rejected": revision.rejected}
        except NoUsableAnswer as error:
            outcome = {"failure": str(error)}
        rollouts = lesson.rehearsal.spent if lesson.rehearsal else 0
        record(EditsProposed(round=lesson.round, name=lesson.name, rollouts=rollouts, **outcome))

    def _evolver(self, caller: Caller, record: Recorder) -> Evolver:
        model = self.lesson.settings.evolver_model
        if model == BUILTIN:
            return builtin_evolver
        ask = partial(caller.ask, model, None, record)
        return model_evolver(self._recorded(ask, record), caller.limits[model])

    def _recorded(self, ask: Ask, record: Recorder) -> Ask:
        """Log each question and its reply. One that the log has answered is not paid for again."""
        round, name, numbers = self.lesson.round, self.lesson.name, count()

        async def ask_once(request: Request) -> Reply:
            number, message = next(numbers), request.messages[-1]
            assert isinstance(message, UserMessage)
            if number == len(self.progress.replies):
                record(
                    EvolverAsked(
                        round=round,
                        name=name,
                        number=number,
                        system=request.system,
                        message=message,
                        follows=len(request.messages) > 1,
                        tools=request.tools,
                        answer_schema=request.answer_schema,
                    )
                )
                record(EvolverReplied(round=round, name=name, reply=await ask(request)))
            return self.progress.replies[number]

        return ask_once


Job = EpisodeJob | PassJob
"""It can be pickled. `progress` is what the log holds of it so far, and `record` adds to that."""
Crew = Callable[[Job, Recorder, Gate], Awaitable[None]]
"""Gets a job done, here or elsewhere, and has its events recorded. It may raise LastingFault."""


def local_crew(caller: Caller) -> Crew:
    return lambda job, record, gate: job.do(caller, record, gate)


async def open_gate(episode: Episode) -> None:
    """For work that no person steers."""
