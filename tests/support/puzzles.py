"""Calling one of a puzzle's tools, as an episode does."""

import asyncio

from engine.core.chat import ToolCall
from engine.loop.session import Session


def last_answer(experiment, seed, *calls):
    """Each call is a tool's name and its arguments."""

    async def answers():
        async with Session(experiment, seed) as task:
            await task.open()
            return [await task.answer(ToolCall(name=n, arguments=a)) for n, a in calls]

    return asyncio.run(answers())[-1]
