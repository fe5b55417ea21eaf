"""The round loop: play a round's seeds, let the Evolver edit the bank, and go on."""

import asyncio
from collections.abc import Sequence

from engine.agents.similarity import Neighbours
from engine.errors import LastingFault
from engine.models.catalog import BUILTIN
from engine.models.chat import ToolCall
from engine.physics.fairness import examine
from engine.runs.briefing import brief
from engine.runs.episode import Episode
from engine.runs.events import RunFinished, RunPaused, SceneExamined
from engine.runs.evolving import evolve
from engine.runs.folder import Run
from engine.runs.jobs import Crew, EpisodeJob
from engine.runs.memory import Memory, from_bank, from_wins
from engine.runs.schedule import Round, episode_id, schedule
from engine.runs.steering import Steering
from engine.runs.tasks import features_of, puzzle_for
from engine.tools.task import Task
from engine.workers import on_a_thread


class _Alarmed(LastingFault):
    def __init__(self, pause: RunPaused) -> None:
        self.pause = pause


class Runner:
    """Does whatever the log says is still to do, so starting and resuming are the same."""

    def __init__(self, run: Run, crew: Crew, steering: Steering) -> None:
        self.run, self.crew, self.steering = run, crew, steering
        self._fault: LastingFault | None = None
        self._wins = Neighbours()
        """Only those of earlier rounds, so that the order within a round does not matter."""

    async def finish(self) -> None:
        """Take the run to its end. A lasting fault pauses it instead."""
        run = self.run
        try:
            waiting: list[tuple[Round, int]] = []
            for round in schedule(run.settings):
                waiting += [(round, seed) for seed in round.seeds]
                if round.teaches:
                    played, waiting = await self._play_all(waiting), []
                if round.teaches and run.settings.rules.memory == "wins":
                    for win in (each for each in played if each.outcome == "won"):
                        self._wins.add(win.id, features_of(run.settings, win.start.seed))
                if round.learns:
                    await evolve(run, round.number, self._lessons(played), self.crew, self.steering)
            await self._play_all(waiting)
        except LastingFault as fault:
            run.record(fault.pause if isinstance(fault, _Alarmed) else RunPaused(reason=str(fault)))
        else:
            run.record(RunFinished())

    async def play(self, round: Round, seed: int) -> None:
        run, id = self.run, episode_id(self.run.settings.level, seed)
        if run.settings.shift and round.phase != "warmup" and id not in run.state.examined:
            await self._examine(seed, id)
        if not (id in run.state.episodes and run.state.episodes[id].end):
            await self._play_out(round, seed, id)
            if run.settings.model in run.settings.language_models and run.state.alarm.pause:
                self._fault = self._fault or _Alarmed(run.state.alarm.pause)

    def _lessons(self, played: list[Episode]) -> list[Episode]:
        """The built-in Evolver copies a win's placement, so that has to win in our physics."""
        copies = self.run.settings.evolver_model == BUILTIN
        return [each for each in played if not (copies and each.won_only_elsewhere)]

    async def _examine(self, seed: int, id: str) -> None:
        puzzle = puzzle_for(self.run.settings, seed)
        finding, spent = await on_a_thread(examine, puzzle.scene, puzzle.physics)
        self.run.record(SceneExamined(episode=id, finding=finding, rollouts=spent))

    async def _play_out(self, round: Round, seed: int, id: str) -> None:
        run = self.run
        task = puzzle_for(run.settings, seed)
        if id not in run.state.episodes:
            await self.steering.before_episode()
            run.record(brief(run.settings, round, seed, task, self._memory(task)))
        job = EpisodeJob(run.settings, task, run.state.episodes[id])
        await self.crew(job, run.record, self._before_turn)

    def _memory(self, task: Task) -> Memory:
        match self.run.settings.rules.memory:
            case "bank":
                return from_bank(self.run.settings, self.run.bank(), task)
            case "wins":
                return from_wins(self.run.state, self._wins, task)
        return Memory()

    async def _play_all(self, seeds: Sequence[tuple[Round, int]]) -> list[Episode]:
        queue = iter(seeds)

        async def work() -> None:
            while not self._fault and (next_up := next(queue, None)):
                try:
                    await self.play(*next_up)
                except LastingFault as fault:
                    # Not raised yet: other episodes have paid calls in flight, to be recorded.
                    self._fault = fault

        try:
            async with asyncio.TaskGroup() as workers:
                for _ in range(self.run.settings.jobs):
                    workers.create_task(work())
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None
        if self._fault:
            raise self._fault
        level = self.run.settings.level
        return [self.run.state.episodes[episode_id(level, seed)] for _, seed in seeds]

    async def _before_turn(self, episode: Episode) -> ToolCall | None:
        taken = await self.steering.before_turn(episode)
        if self._fault and not taken:
            raise self._fault
        return taken
