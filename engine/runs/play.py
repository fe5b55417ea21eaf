"""The episode loop. Every step is read off the log, so it picks up wherever that ends."""

from collections.abc import Awaitable, Callable
from functools import partial

from engine.agents.conversation import reflection_on
from engine.models.chat import Reply, ToolCall, storable
from engine.runs.episode import Episode
from engine.runs.events import ActorReplied, EpisodeEnded, Recorder, ToolAnswered
from engine.tools.task import Task
from engine.tools.tool import refused
from engine.workers import on_a_core, on_a_thread
from skills.rewards import reward

Actor = Callable[[Episode], Awaitable[Reply]]
"""Gives the next reply. All that it knows is in the episode."""
Gate = Callable[[Episode], Awaitable[ToolCall | None]]
"""Awaited before each turn. It gives a person's call if they take the turn."""

_ERRORS = {
    "refusal": "The model refused to go on.",
    "context_full": "The episode outgrew the model's window.",
}
_BAD_REPLIES = {
    "cut": "Your reply reached the length limit, so nothing was run. Be briefer.",
    "unparsed": "Your tool call could not be parsed, so nothing was run.",
    "done": "Your reply called no tool, so nothing was run. Call one tool in each reply.",
}


async def play(
    episode: Episode, task: Task, actor: Actor, record: Recorder, gate: Gate, crowded: bool = False
) -> None:
    """`crowded` says that other episodes are being played too, so tools get other cores."""
    await settle(episode, task, record, crowded)
    while episode.end is None:
        if episode.must_reflect:
            record(reflection_on(episode, storable(await actor(episode)), task))
        elif taken := await gate(episode):
            record(_next_turn(episode)(reply=storable(Reply(calls=(taken,))), by_person=True))
        else:
            record(_next_turn(episode)(reply=storable(await actor(episode))))
        await settle(episode, task, record, crowded)


async def take_turn(episode: Episode, task: Task, call: ToolCall, record: Recorder) -> None:
    """One step of an episode that a person plays."""
    await settle(episode, task, record)
    if episode.end is None:
        record(_next_turn(episode)(reply=storable(Reply(calls=(call,))), by_person=True))
        await settle(episode, task, record)


async def settle(episode: Episode, task: Task, record: Recorder, crowded: bool = False) -> None:
    """Answer the last reply if that is still to do, and end the episode if it is over."""
    if episode.end or not episode.turns:
        return
    turn, id = episode.turns[-1], episode.id
    ending = partial(EpisodeEnded, episode=id, turns=turn.number)
    if error := _ERRORS.get(episode.last_reply.stop):
        reason = episode.last_reply.reason
        record(
            ending(outcome="error", reward=None, error=f"{error} ({reason})" if reason else error)
        )
        return
    if turn.result is None:
        earlier = [each.result for each in episode.trial if each.result]
        if turn.call:
            result = await (on_a_core if crowded else on_a_thread)(task.call, turn.call, earlier)
        else:
            result = refused(_BAD_REPLIES[turn.reply.stop], malformed=True)
        text = f"{result.text}\nTurns left: {episode.turns_left}."
        record(ToolAnswered(episode=id, turn=turn.number, result=result, text=text))
    if episode.verdict and not episode.must_reflect:
        record(
            ending(outcome=episode.verdict, reward=reward(episode.verdict == "won", turn.number))
        )


def _next_turn(episode: Episode) -> Callable[..., ActorReplied]:
    """Made before the Actor is asked: a hint that comes while it writes is for the turn after."""
    turn, hints = len(episode.turns) + 1, len(episode.hints)
    return partial(ActorReplied, episode=episode.id, turn=turn, hints=hints)
