"""Which seeds a run plays, in which rounds, and after which of them it learns."""

from dataclasses import dataclass

from engine.core.events import Phase
from engine.core.settings import Settings


@dataclass(frozen=True)
class Round:
    number: int
    """The warm-up is round 0."""
    phase: Phase
    seeds: tuple[int, ...]
    learns: bool = False
    """The Evolver follows it."""
    teaches: bool = False
    """Later rounds depend on it, so they wait for it."""


def schedule(settings: Settings) -> list[Round]:
    rules, size = settings.rules, settings.round_size
    rounds = []
    if settings.warmup_seeds:
        rounds.append(Round(0, "warmup", settings.warmup_seeds, rules.memory == "bank", True))
    learns = rules.after_round != "nothing"
    for number, first in enumerate(range(0, len(settings.seeds), size), start=1):
        seeds = settings.seeds[first : first + size]
        rounds.append(Round(number, "scored", seeds, learns, learns or rules.keeps_episodes))
    if settings.test_seeds:
        rounds.append(Round(rounds[-1].number + 1, "test", settings.test_seeds))
    return rounds


def episode_id(level: str, seed: int) -> str:
    """Unique along a bank's whole history, as no run plays a seed that shaped its bank."""
    return f"{level}-{seed}"
