"""Actors: each is awaited for the next reply, and knows only what the episode holds."""

from collections.abc import Awaitable, Callable
from random import Random

from pydantic_core import from_json

from engine.agents.answers import json_in
from engine.agents.conversation import request_for
from engine.models.chat import Reply, Request, ToolCall
from engine.runs.episode import Episode
from engine.runs.play import Actor
from engine.tools.task import SUBMIT, TRY, Task

Ask = Callable[[Request], Awaitable[Reply]]


def model_actor(ask: Ask) -> Actor:
    async def reply(episode: Episode) -> Reply:
        given = await ask(request_for(episode))
        return _as_final_answer(given) if episode.start.answer_schema else given

    return reply


def random_actor(task: Task, rng: int) -> Actor:
    async def reply(episode: Episode) -> Reply:
        action = task.random_action(dice(rng, episode))
        return Reply(calls=(ToolCall(name=TRY, arguments=action),))

    return reply


def dice(rng: int, episode: Episode) -> Random:
    """The randomness of the episode's next turn, the same whenever and wherever it is played."""
    scene = episode.id.partition("/")[0]  # Both sides of the gate get the same luck.
    return Random(f"{rng}/{scene}/{len(episode.turns)}")


def _as_final_answer(reply: Reply) -> Reply:
    """An Actor with no tools answers with the action itself."""
    if reply.stop != "done":
        return reply
    try:
        call = ToolCall(name=SUBMIT, arguments=from_json(json_in(reply.text)))
    except ValueError:
        return reply.model_copy(update={"stop": "unparsed"})
    return reply.model_copy(update={"calls": (call,)})
