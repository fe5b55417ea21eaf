"""An entry's grid, cell by cell."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise, product
from pathlib import Path

from engine.errors import InputError
from engine.models.catalog import BUILTIN
from engine.runs.settings import PERSON, Settings
from engine.runs.tasks import level_name
from engine.sweeps.axes import spelled
from engine.sweeps.file import Entry
from engine.values import Data


@dataclass(frozen=True)
class Cell:
    repeat: int
    settings: Settings
    given: Data
    """Each setting that its entry gives, in its one spelling."""
    axes: Data
    """Those of them that vary within the entry."""
    sources: tuple[str, ...]
    """The entries that its bank comes from."""


def cells_of(entry: Entry, beside: Path, model: str | None, limits: Data) -> Iterator[Cell]:
    """A bank's path is found from the folder `beside`."""
    places: dict[tuple[str, str], int] = {}
    rngs: set[int] = set()
    models = [model] if model else entry.models
    points = product(*(range(len(values)) for values in entry.axes.values()))
    for level, method, actor, choices in product(entry.levels, entry.methods, models, points):
        chosen = dict(zip(entry.axes, choices, strict=True))
        given = entry.settings | {key: entry.axes[key][at] for key, at in chosen.items()}
        actor = BUILTIN if method.strip().lower() == "random" else actor
        named = {"level": level, "method": method, "model": actor}
        settings = _settings(entry, given | limits | named, beside)
        # A path stays as it was written, so that the sweep can be moved.
        given |= settings.model_dump(mode="json", include=given.keys() - {"bank"})
        for key, at in chosen.items():
            if places.setdefault((key, spelled(given[key])), at) != at:
                raise InputError(f"{key} lists {spelled(given[key]):.80} twice. Keep one.")
        rngs.add(settings.rng)
        axes = {key: given[key] for key in entry.axes}
        sources = (given["bank_from"],) if "bank_from" in given else entry.transfer_from
        resolved = {"level": level_name(settings), "evolver": settings.evolver_model}
        for repeat in range(entry.repeats):
            own = settings.changed(resolved | {"rng": settings.rng + repeat})
            yield Cell(repeat, own, given, axes, sources)
    for low, high in pairwise(sorted(rngs)):
        if high - low < entry.repeats:
            raise InputError(
                f"repeat k adds k to rng, so the repeats of rng {low} run into those of {high}. "
                f"Give one rng and more repeats, or values at least {entry.repeats} apart."
            )


def _settings(entry: Entry, given: Data, beside: Path) -> Settings:
    if entry.sources:
        # Until its source is known, any name says that the run has a bank, and so no warm-up.
        given = given | {"bank": "pending", "bank_from": None}
    elif given.get("bank"):
        given = given | {"bank": str((beside / str(given["bank"])).absolute())}
    settings = Settings.of(given)
    if settings.model == PERSON:
        raise InputError("a person cannot play in a sweep; choose a model.")
    return settings
