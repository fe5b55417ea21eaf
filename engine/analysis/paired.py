"""Turns as a result, and two sets of results scene by scene. A loss counts as the whole budget."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import sqrt
from statistics import fmean, stdev, variance
from typing import Protocol, Self

from engine.analysis.statistics import (
    Estimate,
    Z,
    holm_of_both,
    mcnemar,
    paired_interval,
    sign_flip,
)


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


FEWEST_SHARED = 7
"""With fewer, even a clean sweep is not below 0.05 once both measures are allowed for."""


@dataclass(frozen=True)
class Paired:
    """A less B, on each scene that both scored."""

    wins: list[int]
    turns: list[int]
    budget: int

    @classmethod
    def of(cls, a: Sequence[Ended], b: Sequence[Ended], budget: int) -> Self:
        others = {(each.seed, each.variant): each for each in b}
        first = [each for each in a if (each.seed, each.variant) in others]
        second = [others[each.seed, each.variant] for each in first]
        return cls(
            [x.solved - y.solved for x, y in zip(first, second, strict=True)],
            [x - y for x, y in zip(charged(first, budget), charged(second, budget), strict=True)],
            budget,
        )

    @property
    def shared(self) -> int:
        return len(self.wins)

    @property
    def only(self) -> tuple[int, int]:
        """The scenes that only A won, and only B."""
        return self.wins.count(1), self.wins.count(-1)

    @cached_property
    def p_values(self) -> tuple[float, float]:
        return mcnemar(*self.only), sign_flip(self.turns)

    @property
    def rate_interval(self) -> tuple[float, float]:
        return paired_interval(*self.only, self.shared)

    @property
    def turns_interval(self) -> tuple[float, float]:
        """Student's t. Too few scenes for the test leave it open."""
        n, widest = self.shared, float(max([self.budget - 1, *map(abs, self.turns)]))
        if n < FEWEST_SHARED:
            return -widest, widest
        # Even if all agree, the spread is taken to be at least that of one differing by one turn.
        mean = Estimate(fmean(self.turns), max(variance(self.turns), 1 / n) / n, n - 1)
        return mean.interval(-widest, widest)


def corrected(pairs: Sequence[Paired]) -> list[tuple[float, float]]:
    """Holm's p for wins and for turns. A pair that can show nothing does not weaken the others."""
    family = iter(holm_of_both([each.p_values for each in pairs if each.shared >= FEWEST_SHARED]))
    return [
        next(family) if each.shared >= FEWEST_SHARED else holm_of_both([each.p_values])[0]
        for each in pairs
    ]
