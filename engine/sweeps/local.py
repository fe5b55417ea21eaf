"""Work on this machine: the built-in agent on every core, and language models in this process."""

import asyncio
import os
import signal
import threading
from collections.abc import AsyncIterator, Sequence
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from contextlib import AsyncExitStack, asynccontextmanager
from multiprocessing import get_context, parent_process

from engine.errors import LastingFault
from engine.models.catalog import BUILTIN
from engine.runs.budget import Budget
from engine.runs.caller import Caller
from engine.runs.events import Recorder
from engine.runs.jobs import open_gate
from engine.runs.settings import Settings
from engine.sweeps.errands import Do, Work, calls_a_model, do_errand, settings_of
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
        pool = ProcessPoolExecutor(jobs, get_context("spawn"), initializer=_follow_parent)
        stack.callback(pool.shutdown, cancel_futures=True)
        if any(BUILTIN in (each.model, each.evolver_model) for each in needed):
            _start_deaf(pool, jobs)
        yield do


def _connection(settings: Settings) -> object:
    return *settings.language_models, settings.model_options


def _start_deaf(pool: ProcessPoolExecutor, workers: int) -> None:
    """They inherit the ignoring of Ctrl-C, which would give a traceback while they load."""
    usual = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        for _ in range(workers):
            pool.submit(os.getpid)
    finally:
        signal.signal(signal.SIGINT, usual)


def _follow_parent() -> None:
    """Leave Ctrl-C to the parent, and end when it does, however that comes."""

    def watch() -> None:
        if parent := parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
