"""The round loop: play a round's seeds, let the Evolver edit the bank, and go on."""

from collections.abc import Sequence

from engine.core.chat import ToolCall
from engine.core.episode import Episode
from engine.core.errors import LastingFault
from engine.core.events import RunFinished, RunPaused
from engine.core.schedule import Round, episode_id, schedule
from engine.core.task_set import Experiment, TaskSet
from engine.core.workers import on_a_thread, together
from engine.loop.evolution import evolve
from engine.loop.jobs import EpisodeJob, Executor
from engine.loop.memory import Retriever, episode_start
from engine.loop.steering import Steering
from engine.store.run import Run


class _Alarmed(LastingFault):
    def __init__(self, pause: RunPaused) -> None:
        self.pause = pause


class Runner:
    """Does whatever the log says is still to do, so starting and resuming are the same."""

    def __init__(self, run: Run, tasks: TaskSet, executor: Executor, steering: Steering) -> None:
        self.run, self.tasks, self.executor, self.steering = run, tasks, executor, steering
        self.retriever = Retriever(Experiment(run.settings, tasks))
        self._fault: LastingFault | None = None

    async def finish(self) -> None:
        """Take the run to its end. A lasting fault pauses it instead."""
        try:
            await self._rounds()
        except _Alarmed as alarm:
            self.run.record(alarm.pause)
        except LastingFault as fault:
            self.run.record(RunPaused(reason=str(fault)))
        else:
            self.run.record(RunFinished())

    async def _rounds(self) -> None:
        waiting: list[tuple[Round, int]] = []
        for round in schedule(self.run.settings):
            waiting += [(round, seed) for seed in round.seeds]
            if not round.teaches:
                continue  # Nothing depends on it, so it is played together with the next.
            played, waiting = await self._play_all(waiting), []
            if round.learns:
                await evolve(
                    self.run, self.tasks, round.number, played, self.executor, self.steering
                )
            else:
                await self.retriever.remember(played)
        await self._play_all(waiting)

    async def play(self, round: Round, seed: int) -> None:
        run, settings = self.run, self.run.settings
        id, experiment = episode_id(settings.level, seed), Experiment(settings, self.tasks)
        if settings.shift and round.phase != "warmup" and id not in run.state.examined:
            run.record(await on_a_thread(self.tasks.examine, id, seed))
        if id not in run.state.episodes:
            await self.steering.before_episode()
            memory = await self.retriever.recall(run.bank(), seed)
            run.record(episode_start(experiment, round, seed, memory))
        if not (episode := run.state.episodes[id]).end:
            await self.executor(EpisodeJob.of(experiment, episode), run.record, self._before_turn)
            if settings.model in settings.language_models and run.state.alarm.pause:
                raise _Alarmed(run.state.alarm.pause)

    async def _play_all(self, seeds: Sequence[tuple[Round, int]]) -> list[Episode]:
        queue = iter(seeds)

        async def work() -> None:
            while not self._fault and (next_up := next(queue, None)):
                try:
                    await self.play(*next_up)
                except LastingFault as fault:
                    # Not raised yet: other episodes have paid calls in flight, to be recorded.
                    self._fault = self._fault or fault

        await together(work() for _ in range(self.run.settings.jobs))
        if self._fault:
            raise self._fault
        level = self.run.settings.level
        return [self.run.state.episodes[episode_id(level, seed)] for _, seed in seeds]

    async def _before_turn(self, episode: Episode) -> ToolCall | None:
        taken = await self.steering.before_turn(episode)
        if self._fault and not taken:
            raise self._fault
        return taken
