"""Turns as a result. An episode that was not won counts as the whole budget."""

from collections.abc import Iterable, Sequence
from math import sqrt
from statistics import fmean, stdev
from typing import Protocol

from engine.analysis.intervals import Z


class Ended(Protocol):
    @property
    def seed(self) -> int: ...
    @property
    def variant(self) -> int: ...
    @property
    def solved(self) -> bool: ...
    @property
    def turns(self) -> int: ...


def charged(results: Iterable[Ended], budget: int) -> list[int]:
    """Giving up early, or failing early, saves nothing."""
    return [result.turns if result.solved else budget for result in results]


def turns_interval(turns: Sequence[int], budget: int) -> tuple[float, float]:
    """95%, for their mean. As in Agresti and Caffo's, the best and the worst outcome are added
    once each, since a few quick wins do not rule out a loss."""
    fewest = min([1, *turns])
    padded = [*turns, fewest, budget]
    centre, spread = fmean(padded), Z * stdev(padded) / sqrt(len(padded))
    return max(centre - spread, fewest), min(centre + spread, budget)
