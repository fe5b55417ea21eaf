"""A job done in another process, which writes nothing and sends back what happened."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from engine.errors import InputError, LastingFault
from engine.models.catalog import BUILTIN
from engine.models.chat import FREE, Usage
from engine.runs.budget import Budget, CapReached
from engine.runs.caller import Caller
from engine.runs.events import CallEvent, Event, Recorder
from engine.runs.jobs import EpisodeJob, Job, PassJob, open_gate
from engine.runs.settings import Settings
from engine.sweeps.transfers import TransferJob
from skills.bank import Bank

Work = Job | TransferJob
Do = Callable[[Work, Recorder], Awaitable[Bank | None]]
"""Gets work done and has its events recorded. Only a transfer gives something back."""


@dataclass
class Done:
    events: list[Event] = field(default_factory=list)
    bank: Bank | None = None
    spent: Usage = FREE
    needs: Usage | None = None
    """What the next call could cost, if the allowance ran out before it."""
    fault: LastingFault | InputError | None = None
    lost: bool = False
    """An earlier try died with its worker, having spent an unknown part of the allowance."""

    def hand_over(self, record: Recorder) -> None:
        for event in self.events:
            record(event)


def settings_of(job: Work) -> Settings:
    return job.lesson.settings if isinstance(job, PassJob) else job.settings


def calls_a_model(job: Work) -> bool:
    settings = settings_of(job)
    return (settings.model if isinstance(job, EpisodeJob) else settings.evolver_model) != BUILTIN


def do_errand(job: Work, max_cost: float = 0, max_tokens: int | None = None) -> Done:
    return asyncio.run(_do(job, max_cost, max_tokens))


async def _do(job: Work, max_cost: float, max_tokens: int | None) -> Done:
    done, budget = Done(), Budget(max_cost, max_tokens)
    caller = Caller(settings_of(job), budget)

    def record(event: Event) -> None:
        done.events.append(event)
        if not isinstance(event, CallEvent):
            job.progress.apply(event)  # type: ignore[arg-type]  # A job emits only its own sort.

    try:
        if calls_a_model(job):
            await caller.check()
        done.bank = await job.do(caller, record, open_gate)
    except CapReached as reached:
        done.needs = reached.needed
    except (LastingFault, InputError) as fault:
        done.fault = fault
    finally:
        await caller.close()
    done.spent = Usage(input_tokens=budget.tokens, cost_usd=budget.dollars)
    return done
