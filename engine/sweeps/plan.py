"""The runs that a sweep is made of."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from engine.analysis.methods import FEWEST_REPEATS
from engine.core.schedule import schedule
from engine.core.settings import INCIDENTAL, Settings
from engine.core.task_set import Experiment
from engine.core.values import Data
from engine.models.catalog import is_paid

TRANSFERS = "transfers"
"""The folder of the banks that a sweep transfers, each beside the log of its making."""


@dataclass(frozen=True, eq=False)
class Planned:
    name: str
    """Its folder, inside the sweep's."""
    entry: str
    repeat: int
    experiment: Experiment
    sources: tuple["Planned", ...] = field(repr=False)
    transfers: bool
    shaped_by: frozenset[tuple[str, int]] = field(repr=False)
    """Each level and seed that will have shaped its last bank."""
    axes: Data = field(default_factory=dict)
    """Its value on each axis of its entry."""

    @property
    def settings(self) -> Settings:
        return self.experiment.settings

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


def too_few_repeats(runs: Sequence[Planned]) -> tuple[str, ...]:
    """Repeats may come from several entries, or from a list of `rng`."""
    numbers: dict[object, int] = {}
    method_of: dict[Planned, int] = {}
    rngs = defaultdict[int, set[int]](set)
    for run in runs:
        own = run.settings.model_dump_json(exclude={*INCIDENTAL, "bank"})
        bank = tuple(method_of[source] for source in run.sources) or run.settings.bank
        method = (own, *run.experiment.level_mark.values(), bank, run.transfers)
        method_of[run] = numbers.setdefault(method, len(numbers))
        rngs[method_of[run]].add(run.settings.rng)
    rivals = Counter({method_of[run]: run.settings.level for run in runs}.values())
    entries = dict.fromkeys(
        run.entry
        for run in runs
        if len(rngs[method_of[run]]) < FEWEST_REPEATS and rivals[run.settings.level] > 1
    )
    if not entries:
        return ()
    return (
        f"With fewer than {FEWEST_REPEATS} repeats, the methods of {', '.join(entries)} cannot be "
        f"tested against any other. Set repeats = {FEWEST_REPEATS} or more.",
    )
