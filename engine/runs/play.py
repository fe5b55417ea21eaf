"""The episode loop. Every step is read off the log, so it picks up wherever that ends."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor

from engine.models.chat import Reply, ToolCall
from engine.runs.episode import Episode, Turn
from engine.runs.events import ActorReplied, EpisodeEnded, Recorder, ToolAnswered
from engine.tools.task import Task
from engine.tools.tool import ToolResult, refused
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
# Off the event loop, but on one thread: rollouts on several would only fight for the GIL.
_bench = ThreadPoolExecutor(max_workers=1, thread_name_prefix="tools")


async def play(episode: Episode, task: Task, actor: Actor, record: Recorder, gate: Gate) -> None:
    await settle(episode, task, record)
    while episode.end is None:
        if taken := await gate(episode):
            await take_turn(episode, task, taken, record)
            continue
        # Counted first: a hint that comes while the Actor is writing is for its next turn.
        turn, hints = len(episode.turns) + 1, len(episode.hints)
        record(ActorReplied(episode=episode.id, turn=turn, reply=await actor(episode), hints=hints))
        await settle(episode, task, record)


async def take_turn(episode: Episode, task: Task, call: ToolCall, record: Recorder) -> None:
    """A person makes the next call."""
    await settle(episode, task, record)
    if episode.end is None:
        turn, hints, reply = len(episode.turns) + 1, len(episode.hints), Reply(calls=(call,))
        record(
            ActorReplied(episode=episode.id, turn=turn, reply=reply, by_person=True, hints=hints)
        )
        await settle(episode, task, record)


async def settle(episode: Episode, task: Task, record: Recorder) -> None:
    """Answer the last reply if that is still to do, and end the episode if it is over."""
    if episode.end or not episode.turns:
        return
    turn = episode.turns[-1]
    if error := _ERRORS.get(turn.reply.stop):
        record(
            EpisodeEnded(
                episode=episode.id, outcome="error", turns=turn.number, reward=None, error=error
            )
        )
        return
    left = episode.start.max_turns - turn.number
    result = turn.result
    if result is None:
        result = await _run(turn, task, episode.results)
        text = f"{result.text}\nTurns left: {left}."
        record(ToolAnswered(episode=episode.id, turn=turn.number, result=result, text=text))
    if result.verdict or not left:
        outcome = result.verdict or "lost"
        earned = reward(outcome == "won", turn.number)
        record(EpisodeEnded(episode=episode.id, outcome=outcome, turns=turn.number, reward=earned))


async def _run(turn: Turn, task: Task, earlier: list[ToolResult]) -> ToolResult:
    if turn.call is None:
        return refused(_BAD_REPLIES[turn.reply.stop])
    return await asyncio.get_running_loop().run_in_executor(_bench, task.call, turn.call, earlier)
