"""An Actor that Python hands over, as a run's executor."""

import inspect
from collections.abc import Awaitable
from functools import partial

from engine.agents.python_actor import OwnActor, View, python_actor
from engine.core.agents import BeforeTurn
from engine.core.events import Recorder
from engine.loop.jobs import EpisodeJob, Executor, Job
from engine.models.caller import Caller


def executor_with(actor: OwnActor, caller: Caller) -> Executor:
    """The Actor plays the episodes, on the caller's own thread. The Evolver is the run's."""

    async def call(view: View, luck: object) -> object:
        answer = actor(view)
        return await answer if inspect.isawaitable(answer) else answer

    def execute(job: Job, record: Recorder, before_turn: BeforeTurn) -> Awaitable[None]:
        if isinstance(job, EpisodeJob):
            return job.do(caller, record, before_turn, python_actor(call, job.experiment))
        return job.do(caller, record, before_turn)

    return execute


def actor_name(agent: object) -> str:
    agent = agent.func if isinstance(agent, partial) else agent
    return str(getattr(agent, "__name__", type(agent).__name__))
