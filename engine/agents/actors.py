"""Actors: each is awaited for the next reply, and knows only what the episode holds."""

from collections.abc import Awaitable, Callable
from random import Random

from engine.models.chat import CallAnswer, Reply, Request, ToolCall, UserMessage
from engine.runs.episode import Episode, Turn
from engine.runs.play import Actor
from engine.tools.task import TRY, Task

Ask = Callable[[Request], Awaitable[Reply]]


def model_actor(ask: Ask) -> Actor:
    return lambda episode: ask(request_for(episode))


def random_actor(task: Task, rng: int) -> Actor:
    async def reply(episode: Episode) -> Reply:
        action = task.random_action(dice(rng, episode))
        return Reply(calls=(ToolCall(name=TRY, arguments=action),))

    return reply


def dice(rng: int, episode: Episode) -> Random:
    """The randomness of the episode's next turn, the same whenever and wherever it is played."""
    return Random(f"{rng}/{episode.id}/{len(episode.turns)}")


def request_for(episode: Episode, turn: int | None = None) -> Request:
    """Exactly what a model is sent for a turn; by default, for the next one."""
    messages: list[UserMessage | Reply] = [UserMessage(text=episode.start.prompt)]
    for earlier in episode.turns[: None if turn is None else turn - 1]:
        messages += [earlier.reply, _answer_to(earlier)]
    start = episode.start
    return Request(system=start.system, messages=tuple(messages), tools=start.tools)


def _answer_to(turn: Turn) -> UserMessage:
    if not turn.reply.calls:
        return UserMessage(text=turn.answer)
    first, *others = turn.reply.calls
    failed = turn.result is not None and turn.result.is_error
    skipped = "Not run: a turn runs one tool."
    return UserMessage(
        answers=(
            CallAnswer(call=first, text=turn.answer, is_error=failed),
            *(CallAnswer(call=call, text=skipped, is_error=True) for call in others),
        )
    )
