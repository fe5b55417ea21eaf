"""The round loop: play a round's seeds, let the Evolver edit the bank, and go on."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import replace

from engine.agents.lesson import Lesson
from engine.errors import LastingFault
from engine.models.chat import Reply
from engine.runs import events
from engine.runs.briefing import brief
from engine.runs.caller import Caller
from engine.runs.episode import Episode
from engine.runs.folder import Run
from engine.runs.jobs import EpisodeJob, PassJob
from engine.runs.play import play
from engine.runs.schedule import Round, episode_id, schedule
from engine.runs.tasks import puzzle_for

Pace = Callable[[], Awaitable[None]]
"""Awaited before each step, so that a person can follow."""


async def flat_out() -> None:
    pass


class Runner:
    """Does whatever the log says is still to do, so starting and resuming are the same."""

    def __init__(self, run: Run, caller: Caller, pace: Pace = flat_out) -> None:
        self.run, self.caller, self.pace = run, caller, pace
        self._fault: LastingFault | None = None

    async def finish(self) -> None:
        """Take the run to its end. A lasting fault pauses it instead."""
        try:
            waiting: list[tuple[Round, int]] = []
            for round in schedule(self.run.settings):
                waiting += [(round, seed) for seed in round.seeds]
                if round.learns:
                    await self._play_all(waiting)
                    await self._evolve(round)
                    waiting = []
            await self._play_all(waiting)
        except LastingFault as fault:
            self.run.record(events.RunPaused(reason=str(fault)))
        else:
            self.run.record(events.RunFinished())

    async def _play_all(self, seeds: Sequence[tuple[Round, int]]) -> None:
        queue = iter(seeds)

        async def work() -> None:
            for round, seed in queue:
                if self._fault:
                    return
                try:
                    await self._play(round, seed)
                except LastingFault as fault:
                    # Not raised yet: other episodes have paid calls in flight, to be recorded.
                    self._fault = fault

        workers = [asyncio.create_task(work()) for _ in range(self.run.settings.jobs)]
        try:
            await asyncio.gather(*workers)
        finally:
            for worker in workers:
                worker.cancel()
            with suppress(asyncio.CancelledError):
                await asyncio.gather(*workers, return_exceptions=True)
        if self._fault:
            raise self._fault

    async def _play(self, round: Round, seed: int) -> None:
        run, id = self.run, episode_id(self.run.settings.level, seed)
        if id in run.state.episodes and run.state.episodes[id].end:
            return
        task = puzzle_for(run.settings, seed)
        if id not in run.state.episodes:
            await self.pace()
            run.record(brief(run.settings, round, seed, task, run.bank()))
        job = EpisodeJob(run.settings, task, run.state.episodes[id])
        actor = job.actor(self.caller, run.record)

        async def paced(episode: Episode) -> Reply:
            await self.pace()
            if self._fault:
                raise self._fault
            return await actor(episode)

        await play(job.progress, task, paced, run.record)

    async def _evolve(self, round: Round) -> None:
        run, state, settings = self.run, self.run.state, self.run.settings
        if round.number not in state.evolutions:
            await self.pace()
            played = (episode_id(settings.level, seed) for seed in round.seeds)
            chosen = tuple(id for id in played if state.episodes[id].outcome != "error")
            run.record(
                events.EvolutionStarted(
                    round=round.number, bank=state.bank_version, episodes=chosen
                )
            )
        evolution = state.evolutions[round.number]
        if evolution.saved:
            return
        episodes = tuple(state.episodes[id] for id in evolution.start.episodes)
        tasks = {each.id: puzzle_for(settings, each.start.seed) for each in episodes}
        first = Lesson(
            settings, round.number, "skills", run.bank(evolution.start.bank), episodes, tasks
        )
        lesson = first
        for name, progress in evolution.passes.items():
            lesson = replace(lesson, name=name)
            if progress.proposal is None and (lesson.losses if name == "mistakes" else episodes):
                await PassJob(lesson, progress).do(self.caller, run.record)
            if progress.proposal:
                draft = lesson.revised(progress.proposal.edits).bank
                lesson = replace(
                    lesson, bank=draft.model_copy(update={"version": first.bank.version})
                )
        edits = [edit for proposal in evolution.proposals for edit in proposal.edits]
        bank = replace(first, bank=run.bank()).revised(edits).bank
        run.save(bank.having_seen(settings.level, round.seeds), round.number)
