"""A person against the agent. A match is a folder with a run for each, on the same seeds."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

from engine.errors import InputError
from engine.models.chat import ToolCall
from engine.runs.briefing import brief
from engine.runs.episode import Episode
from engine.runs.events import RunFinished
from engine.runs.evolving import evolve
from engine.runs.folder import SETTINGS_FILE, Run, open_bank
from engine.runs.jobs import local_crew
from engine.runs.launch import RUNS, connected, create_run, fresh_folder
from engine.runs.memory import Memory
from engine.runs.play import take_turn
from engine.runs.runner import Runner
from engine.runs.schedule import episode_id, schedule
from engine.runs.seen import seeds_seen
from engine.runs.settings import PERSON, Settings
from engine.runs.steering import Steering
from engine.runs.tasks import level_name, level_of, puzzle_for
from engine.values import Data
from skills.bank import Bank
from skills.errors import BankError

PUZZLES = 3
FIRST_SEED = 1001
"""Well clear of those that banks are usually trained on."""
Winner = Literal["you", "agent", "draw"]


@dataclass(frozen=True)
class Match:
    you: Run
    agent: Run

    @classmethod
    def open(cls, path: Path) -> Self:
        return cls(Run(path / "you"), Run(path / "agent"))

    @classmethod
    async def create(cls, settings: Settings) -> Self:
        path = fresh_folder(f"{settings.level}-match")
        agent = await create_run(settings, path / "agent")
        yours = agent.settings.changed({"model": PERSON})
        return cls(Run.create(path / "you", yours, agent.bank()), agent)

    @property
    def seeds(self) -> tuple[int, ...]:
        return self.you.settings.seeds

    def episodes(self, seed: int) -> tuple[Episode | None, Episode | None]:
        """Yours and the agent's, where they have begun."""
        id = episode_id(self.you.settings.level, seed)
        return self.you.state.episodes.get(id), self.agent.state.episodes.get(id)

    def winner(self, seed: int) -> Winner | None:
        """Whoever solved it in fewer turns; None until both are done."""
        yours, theirs = self.episodes(seed)
        if not (yours and yours.end and theirs and theirs.end):
            return None
        mine, its = (len(e.turns) if e.outcome == "won" else float("inf") for e in (yours, theirs))
        if mine == its:
            return "draw"
        return "you" if mine < its else "agent"

    async def your_turn(self, seed: int, call: ToolCall) -> None:
        run, task = self.you, puzzle_for(self.you.settings, seed)
        with run.writing():
            if self.episodes(seed)[0] is None:
                round = next(each for each in schedule(run.settings) if seed in each.seeds)
                run.record(brief(run.settings, round, seed, task, Memory()))
            episode = run.state.episodes[episode_id(run.settings.level, seed)]
            await take_turn(episode, task, call, run.record)
            _finish_if_done(run)

    async def agents_episode(self, seed: int) -> None:
        """One seed at a time, so that nothing is spent on a puzzle that the person never sees."""
        run = self.agent
        round = next(each for each in schedule(run.settings) if seed in each.seeds)
        with run.writing():
            async with connected(run.settings, run.state.spent) as caller:
                await Runner(run, local_crew(caller), Steering(run)).play(round, seed)
            _finish_if_done(run)

    async def teach(self) -> Bank:
        """Hand the Evolver the person's wins that it has not yet seen."""
        run = self.you
        with run.writing():
            done = [each for each in run.state.evolutions.values() if each.saved]
            taught = {id for evolution in done for id in evolution.start.episodes}
            episodes = run.state.episodes.values()
            wins = [each for each in episodes if each.outcome == "won" and each.id not in taught]
            if not wins:
                raise InputError("You have no new win to teach from.")
            async with connected(run.settings, run.state.spent + self.agent.state.spent) as caller:
                await evolve(run, len(done) + 1, wins, local_crew(caller), Steering(run))
        return run.bank()


def past_matches() -> Iterator[Match]:
    """The newest first. They are the scoreboard."""
    for file in sorted(RUNS.glob(f"*/you/{SETTINGS_FILE}"), reverse=True):
        with suppress(InputError, BankError):
            yield Match.open(file.parent.parent)


def match_settings(given: Data, puzzles: int = PUZZLES) -> Settings:
    """The agent's side: any bank is frozen. Unless seeds are given, they are new to the person."""
    method = "offline" if given.get("bank") else "react"
    settings = Settings.of(given | {"method": method})
    level = level_name(settings)
    return settings.changed(
        {"level": level, "seeds": given.get("seeds") or _new_seeds(settings, puzzles)}
    )


def _new_seeds(settings: Settings, puzzles: int) -> list[int]:
    level = level_of(settings)
    matches = (match for match in past_matches() if match.you.settings.level == level.name)
    played = {seed for match in matches for seed in match.seeds}
    if level.variants is None:
        first = max([FIRST_SEED, *(seed + 1 for seed in played)])
        return [*range(first, first + puzzles)]
    if settings.bank:
        played |= seeds_seen(open_bank(Path(settings.bank)), settings)
    # From the end of a bundle, as banks are trained on its start.
    if not (left := sorted(level.variants.keys() - played)[-puzzles:]):
        raise InputError(
            f"No seed of {level.name} here is new to both of you. "
            "Give `hexa-lab play` a larger bundle, or --seeds."
        )
    return left


def _finish_if_done(run: Run) -> None:
    ended = sum(bool(episode.end) for episode in run.state.episodes.values())
    if ended == len(run.settings.seeds) and not run.state.finished:
        run.record(RunFinished())
