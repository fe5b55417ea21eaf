"""Work on this machine: the built-in agent on every core, and language models in this process."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from concurrent.futures.process import BrokenProcessPool
from contextlib import AsyncExitStack, asynccontextmanager

from engine.errors import LastingFault
from engine.models.catalog import BUILTIN
from engine.runs.budget import Budget
from engine.runs.caller import Caller
from engine.runs.events import Recorder
from engine.runs.jobs import open_gate
from engine.runs.settings import Settings
from engine.sweeps.errands import Do, Work, calls_a_model, do_errand, settings_of
from engine.workers import start_pool
from skills.bank import Bank


@asynccontextmanager
async def local_workers(needed: Sequence[Settings], budget: Budget, jobs: int) -> AsyncIterator[Do]:
    """Every model in `needed` is checked first."""
    callers: dict[object, Caller] = {}
    calling = asyncio.Semaphore(jobs)

    async def do(job: Work, record: Recorder) -> Bank | None:
        if calls_a_model(job):
            async with calling:
                return await job.do(callers[_connection(settings_of(job))], record, open_gate)
        try:
            done = await asyncio.get_running_loop().run_in_executor(pool, do_errand, job)
        except BrokenProcessPool:
            raise LastingFault("A worker was killed. If memory ran out, lower --jobs.") from None
        done.hand_over(record)
        if done.fault:
            raise done.fault
        return None

    async with AsyncExitStack() as stack:
        for key, settings in {_connection(each): each for each in needed}.items():
            callers[key] = Caller(settings, budget)
            stack.push_async_callback(callers[key].close)
            await callers[key].check()
        if any(BUILTIN in (each.model, each.evolver_model) for each in needed):
            pool = start_pool(jobs)
            stack.callback(pool.shutdown, cancel_futures=True)
        yield do


def _connection(settings: Settings) -> object:
    return *settings.language_models, settings.model_options
