"""Actors: each is awaited for the next reply, and knows only what the episode holds."""

from collections.abc import Awaitable, Callable
from random import Random

from engine.agents.prompts import prompt
from engine.agents.transcripts import call_text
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
    start, turns = episode.start, episode.turns
    before = turns[: None if turn is None else turn - 1]
    hints = turns[len(before)].hints if len(before) < len(turns) else len(episode.hints)
    messages: list[UserMessage | Reply] = []
    message, told = UserMessage(text=start.prompt), 0
    for earlier in before:
        message, told = _with_hints(message, episode.hints[told : earlier.hints]), earlier.hints
        if earlier.by_person and earlier.call:
            # The user's own words: a model is never shown a call that it did not make.
            taken = {"turn": earlier.number, "call": call_text(earlier.call)}
            message = _adding(message, prompt("taken_turn", **taken, answer=earlier.answer))
        else:
            messages += [message, earlier.reply]
            message = _answer_to(earlier)
    messages.append(_with_hints(message, episode.hints[told:hints]))
    return Request(system=start.system, messages=tuple(messages), tools=start.tools)


def _with_hints(message: UserMessage, hints: list[str]) -> UserMessage:
    return _adding(message, *(prompt("hint", text=hint) for hint in hints))


def _adding(message: UserMessage, *words: str) -> UserMessage:
    return message.model_copy(update={"text": "\n\n".join(filter(None, [message.text, *words]))})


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
