"""What an episode's tries showed, whoever made them."""

from collections import Counter
from dataclasses import dataclass

from engine.runs.episode import Episode
from levels.placement import Placement

FINAL_GAP_WEIGHT = 0.3
TOUCH_STEPS = 60
"""A touch of this many steps halves a miss."""


@dataclass(frozen=True)
class Try:
    turn: int
    placement: Placement
    closest_gap: float
    final_gap: float
    held_steps: int
    idle: bool
    """Another try ended just the same for the goal pair, so both seem to have done nothing."""

    @property
    def miss(self) -> float:
        """How far from a win it was."""
        gaps = self.closest_gap + FINAL_GAP_WEIGHT * self.final_gap
        return gaps / (1 + self.held_steps / TOUCH_STEPS)

    @property
    def in_words(self) -> str:
        if self.held_steps:
            return f"the pair touched for {self.held_steps} steps"
        return f"the pair came within {self.closest_gap:.2f}"


def placements_in(episode: Episode) -> list[Placement]:
    """All that were simulated, by any tool. In a won episode the last is the winner."""
    return [Placement(**result.trial.action) for result in episode.results if result.trial]


def tries_in(episode: Episode) -> list[Try]:
    """Those whose answer says how close they came, the closest first."""
    measured = [
        (turn.number, Placement(**result.trial.action), result.data)
        for turn in episode.turns
        if (result := turn.result) and result.trial and "closest_gap" in result.data
    ]
    endings = Counter((data["closest_gap"], data["final_gap"]) for *_, data in measured)
    tries = [
        Try(turn, placement, *gaps, data["held_steps"], idle=endings[gaps] > 1)
        for turn, placement, data in measured
        for gaps in [(data["closest_gap"], data["final_gap"])]
    ]
    return sorted(tries, key=lambda each: each.miss)
