"""The scenes behind a difference between two sides, each of one run or several."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from engine.analysis.paired import charged
from engine.analysis.result_files import Played
from engine.analysis.sources import Part, Source
from engine.analysis.summary import scored_episodes
from engine.core.episode import Episode
from engine.core.errors import InputError
from engine.store.run import Run


@dataclass(frozen=True)
class Attempt:
    source: Source
    part: Part
    result: Played

    def episode(self) -> tuple[Run, Episode]:
        """It waits for the disk."""
        if self.source.file:
            raise InputError(f"{self.source.file} holds only results, so there is nothing to play.")
        for run in map(Run, map(Path, self.source.pieces or [self.source.run])):
            for episode in scored_episodes(run.state, test=self.part == "test"):
                if episode.start.seed == self.result.seed:
                    return run, episode
        raise InputError(f"{self.source.run} has no result on seed {self.result.seed} any more.")


@dataclass(frozen=True)
class SharedSeed:
    seed: int
    a: Sequence[Attempt]
    b: Sequence[Attempt]
    wins: float
    turns: float
    """Both are the first side's mean less the second's."""


def shared_seeds(
    a: Sequence[Source], b: Sequence[Source], parts: tuple[Part, Part], budget: int
) -> list[SharedSeed]:
    """Those on which the first side gained the most come first."""

    def gap(scene: tuple[int, int]) -> SharedSeed:
        ours, theirs = ([each.result for each in side[scene]] for side in (first, second))
        wins = fmean(it.solved for it in ours) - fmean(it.solved for it in theirs)
        turns = fmean(charged(ours, budget)) - fmean(charged(theirs, budget))
        return SharedSeed(scene[0], first[scene], second[scene], wins, turns)

    first, second = _by_scene(a, parts[0]), _by_scene(b, parts[1])
    shared = (gap(scene) for scene in first if scene in second)
    return sorted(shared, key=lambda each: (-each.wins, each.turns, each.seed))


def _by_scene(runs: Sequence[Source], part: Part) -> dict[tuple[int, int], list[Attempt]]:
    scenes = defaultdict[tuple[int, int], list[Attempt]](list)
    for run in runs:
        for result in tally.results if (tally := run.part(part)) else ():
            scenes[result.seed, result.variant].append(Attempt(run, part, result))
    return scenes
