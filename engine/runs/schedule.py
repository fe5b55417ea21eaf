"""Which seeds a run plays, in which rounds, and after which of them it learns."""

from dataclasses import dataclass

from engine.runs.events import Phase
from engine.runs.settings import Settings


@dataclass(frozen=True)
class Round:
    number: int
    """The warm-up is round 0."""
    phase: Phase
    seeds: tuple[int, ...]
    learns: bool


def schedule(settings: Settings) -> list[Round]:
    rounds = [Round(0, "warmup", settings.warmup_seeds, True)] if settings.warmup_seeds else []
    size, learns = settings.round_size, settings.rules.after_round != "nothing"
    for number, first in enumerate(range(0, len(settings.seeds), size), start=1):
        rounds.append(Round(number, "scored", settings.seeds[first : first + size], learns))
    return rounds


def episode_id(level: str, seed: int) -> str:
    """Unique along a bank's whole history, as no run plays a seed that shaped its bank."""
    return f"{level}-{seed}"
