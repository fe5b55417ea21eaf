"""Starting and resuming a run. Every check comes before anything is written or spent."""

import logging
import re
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any

from engine.bridges.warmups import with_recorded_seeds
from engine.errors import InputError
from engine.models.chat import FREE, Usage
from engine.runs.budget import Budget
from engine.runs.caller import Caller, Stream, unheard
from engine.runs.events import EpisodeReopened, RunResumed
from engine.runs.folder import SETTINGS_FILE, Run, open_bank
from engine.runs.jobs import Crew, local_crew
from engine.runs.prospects import check_prospects
from engine.runs.runner import Runner
from engine.runs.seen import marked, seeds_seen
from engine.runs.settings import EXTERNAL, PERSON, Settings
from engine.runs.steering import Steering
from engine.runs.tasks import level_name, puzzle_for, with_needed_scenes
from skills.bank import Bank
from skills.retrieval import check_pins, overflow
from skills.seeds import format_seeds

RUNS = Path("runs")


async def create_run(settings: Settings, out: Path | None = None) -> Run:
    settings, bank = prepared(settings)
    check_prospects(settings, bank)
    if settings.evolves and (too_many := overflow(bank, settings)):
        logging.getLogger(__name__).warning(too_many)
    async with connected(settings):
        name = f"{settings.level}-{settings.method}-{settings.model}"
        return Run.create(out or fresh_folder(name), settings, bank)


def prepared(settings: Settings, outside: bool = False) -> tuple[Settings, Bank]:
    """The settings as a run stores them, and its first bank. No model is called.

    `outside` says that the caller brings the agent.
    """
    settings = settings.changed({"level": level_name(settings), "evolver": settings.evolver_model})
    puzzle_for(settings, max(settings.seeds))
    _check_playable(settings, outside)
    bank = _first_bank(settings)
    if settings.warmup_from:
        settings = with_recorded_seeds(settings)
        bank = bank.having_seen(settings.level, settings.warmup)
    return with_needed_scenes(settings, bank.seen.get(settings.level, ())), bank


async def carry_on(
    run: Run,
    changes: Mapping[str, Any] | None = None,
    *,
    retry_errors: bool = False,
    stream: Stream = unheard,
    steering: Steering | None = None,
    crew: Crew | None = None,
    agent: str = "",
) -> None:
    """Go on from wherever the run stands, until it is finished or paused.

    Whoever brings a `crew` sees to its models and its budget.
    """
    changes = {key: value for key, value in (changes or {}).items() if value is not None}
    with run.writing():
        state = run.state
        errors = (each.start for each in state.episodes.values() if each.outcome == "error")
        ours = (start for start in errors if start.phase != "gate" and not start.imported)
        again = list(ours) if retry_errors else []
        if state.finished and not again:
            return
        _check_playable(run.settings, outside=crew is not None)
        if not run.has_our_physics:
            raise InputError(
                f"{run.path} was made under other physics, so it can be read but not resumed. "
                "Start a new run; --bank takes over what this one learned."
            )
        async with AsyncExitStack() as stack:
            if crew is None:
                calling = connected(run.settings.changed(changes), state.spent, stream)
                crew = local_crew(await stack.enter_async_context(calling))
            shaped_by = run.reshaping(agent)
            if state.episodes or state.paused or changes or shaped_by:
                run.record(RunResumed(changes=changes, shaped_by=shaped_by))
            for start in again:
                run.record(EpisodeReopened(episode=start.episode))
            await Runner(run, crew, steering or Steering(run)).finish()


@asynccontextmanager
async def connected(
    settings: Settings, spent: Usage = FREE, stream: Stream = unheard
) -> AsyncIterator[Caller]:
    caller = Caller(settings, Budget(settings.max_cost, settings.max_tokens, spent), stream)
    try:
        await caller.check()
        yield caller
    finally:
        await caller.close()


def _check_playable(settings: Settings, outside: bool) -> None:
    if EXTERNAL in (settings.model, settings.evolver) and not outside:
        raise InputError("An outside agent plays through `hexa-lab mcp` or the Python API.")
    if settings.model == PERSON:
        raise InputError("A person plays in the lab: use `hexa-lab play`, or the lab's Play tab.")


def _first_bank(settings: Settings) -> Bank:
    if not settings.bank:
        return Bank(level=settings.level, author="evolver")
    bank = open_bank(Path(settings.bank))
    seen = seeds_seen(bank, settings)
    if spoiled := sorted(seen & {*settings.seeds, *settings.test_seeds}):
        raise InputError(
            f"Seeds {format_seeds(spoiled)} of {settings.level} shaped this bank, so a score on "
            f"them would mean nothing. Choose seeds outside {format_seeds(sorted(seen))}."
        )
    bank = marked(bank.having_seen(settings.level, seen), settings) if seen else bank
    check_pins(bank.entries.values(), settings)
    start = {"version": 0, "level": settings.level, "changes": ()}
    return bank.model_copy(update=start)


def past_runs() -> list[Path]:
    """The newest first, with those inside matches and sweeps."""
    files = [*RUNS.glob(f"*/{SETTINGS_FILE}"), *RUNS.glob(f"*/*/{SETTINGS_FILE}")]
    return [file.parent for file in sorted(files, key=lambda f: f.stat().st_mtime, reverse=True)]


def fresh_folder(name: str) -> Path:
    name = re.sub(r"[^\w.-]+", "_", name)
    stem = f"{datetime.now():%Y%m%d-%H%M%S}-{name[:100]}"
    folders = (RUNS / (stem if number == 1 else f"{stem}-{number}") for number in count(1))
    return next(folder for folder in folders if not folder.exists())
