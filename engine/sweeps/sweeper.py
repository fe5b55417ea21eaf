"""Carrying out a plan. It does whatever is still to do, so starting and resuming are the same."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from engine.errors import InputError, LastingFault
from engine.models.catalog import BUILTIN
from engine.runs.budget import Budget
from engine.runs.events import Event, Recorder
from engine.runs.folder import SETTINGS_FILE, Run, open_bank
from engine.runs.jobs import Job
from engine.runs.launch import carry_on, prepared
from engine.runs.play import Gate
from engine.runs.settings import Settings
from engine.sweeps.cluster import joined
from engine.sweeps.errands import Do
from engine.sweeps.local import local_workers
from engine.sweeps.plan import Plan, Planned
from engine.sweeps.standing import Standing, survey
from engine.sweeps.transfers import TransferJob, TransferLog
from engine.workers import cores
from skills.errors import BankError
from skills.files import save_bank

MAX_JOBS = 64


class Sweeper:
    def __init__(self, plan: Plan, standing: Standing, tell: Callable[[str], None]) -> None:
        self.plan, self._tell = plan, tell
        self.to_do = dict.fromkeys(standing.to_do)
        self.budget = Budget(plan.max_cost, plan.max_tokens, standing.spent)
        self.problems: dict[str, str] = {}
        """Why, for each run that has stopped short."""
        self.listeners: list[Callable[[Event], None]] = []
        self._stalled: set[str] = set()
        """Agents that have met a lasting fault. No more of their runs begin."""

    async def finish(self, jobs: int | None, scheduler: str | None) -> None:
        if not self.to_do:
            return
        async with self._workers(jobs, scheduler) as (do, slots):
            with _only_sweep_in(self.plan.folder):
                if any(run.models for run in self.to_do):
                    # Another sweep may have spent more while this one waited for a yes.
                    spent = survey(self.plan).spent
                    self.budget.dollars, self.budget.tokens = spent.cost_usd or 0.0, spent.tokens
                await self._run_all(do, slots)

    @asynccontextmanager
    async def _workers(
        self, jobs: int | None, scheduler: str | None
    ) -> AsyncIterator[tuple[Do, int]]:
        if scheduler is not None:
            async with joined(scheduler, self.budget, self._tell) as cluster:
                yield cluster.do, jobs or cluster.threads
            return
        jobs = jobs or min(cores(), MAX_JOBS)
        needed = [run.settings for run in self.to_do]
        needed += [_as_evolver(run.settings) for run in self.to_do if run.transfers]
        async with local_workers(needed, self.budget, jobs) as do:
            yield do, jobs

    async def _run_all(self, do: Do, slots: int) -> None:
        tasks: dict[Planned, asyncio.Task[None]] = {}
        open_runs, working = asyncio.Semaphore(slots), asyncio.Semaphore(2 * slots)

        async def crew(job: Job, record: Recorder, gate: Gate) -> None:
            async with working:
                await do(job, record)

        async def in_turn(planned: Planned) -> None:
            await asyncio.gather(*(tasks[each] for each in planned.sources if each in tasks))
            agents = planned.models or {BUILTIN}
            async with open_runs:
                if self.to_do.keys() & planned.sources or agents & self._stalled:
                    return
                try:
                    run = await self._opened(planned, do, slots)
                    run.listeners += self.listeners
                    await carry_on(run, crew=crew)
                    if not run.state.finished:
                        raise LastingFault(run.state.paused)
                    del self.to_do[planned]
                except (LastingFault, InputError, BankError) as problem:
                    self.problems[planned.name] = str(problem)
                    if isinstance(problem, LastingFault):
                        self._stalled |= agents

        try:
            async with asyncio.TaskGroup() as group:
                for planned in list(self.to_do):
                    tasks[planned] = group.create_task(in_turn(planned))
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None

    async def _opened(self, planned: Planned, do: Do, slots: int) -> Run:
        path, settings = self.plan.folder / planned.name, planned.settings
        if (path / SETTINGS_FILE).exists():
            return Run(path)
        if planned.transfers and not Path(settings.bank).exists():
            sources = [self.plan.folder / source.name for source in planned.sources]
            await _transfer(sources, settings, do)
        jobs = max(settings.jobs, min(slots, MAX_JOBS))
        return Run.create(path, *prepared(settings.changed({"jobs": jobs})))


async def _transfer(sources: Sequence[Path], settings: Settings, do: Do) -> None:
    file = Path(settings.bank)
    file.parent.mkdir(exist_ok=True)
    log = TransferLog(file.with_suffix(".jsonl"))
    job = TransferJob(_as_evolver(settings), tuple(map(open_bank, sources)), log.answers)
    bank = await do(job, log.record)
    assert bank is not None
    save_bank(log.billed(bank, settings, sources), file)


def _as_evolver(settings: Settings) -> Settings:
    """A frozen run would not connect to its Evolver's model, but its transfer must."""
    return settings.changed({"model": settings.evolver_model})


@contextmanager
def _only_sweep_in(folder: Path) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(folder / ".lock").acquire(timeout=0)
    except Timeout:
        raise InputError(f"Another sweep is writing {folder}. Stop that one first.") from None
    with held:
        yield
