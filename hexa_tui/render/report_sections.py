"""The parts that a report is laid out from."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from engine.analysis.curves import Curve

MOST_ROWS = 28
ON_TEST = {"main": "", "test": " (on test seeds)"}


@dataclass(frozen=True)
class Chart:
    title: str
    across: str
    lines: Sequence[tuple[str, Curve]]

    @cached_property
    def longest(self) -> int:
        return max(len(line) for _, line in self.lines)


@dataclass(frozen=True)
class Section:
    heading: str
    table: Sequence[Sequence[str]] = ()
    """The header first."""
    notes: Sequence[str] = ()
    charts: Sequence[Chart] = ()
