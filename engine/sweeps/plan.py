"""The runs that a sweep is made of."""

from dataclasses import dataclass, field
from pathlib import Path

from engine.models.catalog import is_paid
from engine.runs.schedule import schedule
from engine.runs.settings import Settings
from engine.values import Data

TRANSFERS = "transfers"
"""The folder of the banks that a sweep transfers, each beside the log of its making."""


@dataclass(frozen=True, eq=False)
class Planned:
    name: str
    """Its folder, inside the sweep's."""
    entry: str
    repeat: int
    settings: Settings
    sources: tuple["Planned", ...] = field(repr=False)
    transfers: bool
    shaped_by: frozenset[tuple[str, int]] = field(repr=False)
    """Each level and seed that will have shaped its last bank."""
    axes: Data = field(default_factory=dict)
    """Its value on each axis of its entry."""

    @property
    def episodes(self) -> int:
        return sum(len(round.seeds) for round in schedule(self.settings))

    @property
    def models(self) -> set[str]:
        """The language models that it calls."""
        return {*self.settings.language_models, *[self.settings.evolver_model] * self.transfers}

    @property
    def is_paid(self) -> bool:
        return any(map(is_paid, self.models))


@dataclass(frozen=True)
class Plan:
    folder: Path
    runs: tuple[Planned, ...]
    """Each comes after its sources."""
    max_cost: float
    max_tokens: int | None
    axes: dict[str, Data] = field(default_factory=dict)
    """By entry, the values of each setting that varies."""
    notes: tuple[str, ...] = ()
    """What it will not be able to show."""
