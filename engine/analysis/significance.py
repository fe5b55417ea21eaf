"""Whether a difference could be chance: on shared scenes, and over repeated runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from math import sqrt
from statistics import fmean, variance
from typing import Self

ALPHA = 0.05


@cache
def mcnemar(only_a: int, only_b: int) -> float:
    """The exact two-sided p-value."""
    discordant, ways, tail = only_a + only_b, 1, 0
    for wins in range(min(only_a, only_b) + 1):
        tail += ways
        ways = ways * (discordant - wins) // (wins + 1)
    return min(2 * tail / (1 << discordant), 1.0)


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjusted, in the order given, so that one false alarm among them all is as rare as ALPHA."""
    adjusted, highest = [1.0] * len(p_values), 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        highest = max(highest, (len(p_values) - rank) * p_values[index])
        adjusted[index] = min(highest, 1.0)
    return adjusted


@dataclass(frozen=True)
class Estimate:
    """A mean, or a difference of means, that follows Student's t."""

    value: float
    variance: float
    freedom: float

    @classmethod
    def over_runs(cls, runs: Sequence[tuple[int, int]]) -> Self:
        """The mean solve rate of two or more runs, each given as (solved, scored)."""
        rates = [solved / scored for solved, scored in runs]
        # A few runs can agree by luck, so their spread is never taken to be less than
        # the luck of the scenes alone (Agresti and Coull's variance).
        luck = fmean((won + 2) * (n - won + 2) / (n + 4) ** 3 for won, n in runs)
        return cls(fmean(rates), max(variance(rates), luck) / len(runs), len(runs) - 1)

    def __sub__(self, other: Self) -> Self:
        """Welch's."""
        both = self.variance + other.variance
        freedom = both**2 / (self.variance**2 / self.freedom + other.variance**2 / other.freedom)
        # Alone, it cries wolf when the smaller of two groups agrees by luck. So the variance is
        # at least Student's pooled one, which is the same for groups of one size.
        n, m = self.freedom + 1, other.freedom + 1
        squares = self.variance * n * (n - 1) + other.variance * m * (m - 1)
        pooled = squares / (n + m - 2) * (1 / n + 1 / m)
        return type(self)(self.value - other.value, max(both, pooled), freedom)

    def interval(self, lowest: float, highest: float = 1.0) -> tuple[float, float]:
        from scipy.special import stdtrit  # type: ignore[import-untyped]

        spread = float(stdtrit(self.freedom, 1 - ALPHA / 2)) * sqrt(self.variance)
        return max(self.value - spread, lowest), min(self.value + spread, highest)

    @property
    def p_value(self) -> float:
        from scipy.special import stdtr

        return 2 * float(stdtr(self.freedom, -abs(self.value) / sqrt(self.variance)))
