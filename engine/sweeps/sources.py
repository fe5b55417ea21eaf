"""Which runs' banks an entry starts from."""

from collections import defaultdict
from collections.abc import Mapping
from difflib import get_close_matches
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

from engine.errors import InputError
from engine.models.catalog import BUILTIN
from engine.sweeps.axes import spelled
from engine.sweeps.cells import Cell
from engine.sweeps.file import Entry
from engine.sweeps.plan import Planned


def sources_first(entries: Mapping[str, Entry], path: Path) -> list[str]:
    for name, entry in entries.items():
        for source in entry.sources:
            if source not in entries:
                (near,) = get_close_matches(source[:80], entries, n=1, cutoff=0)
                raise InputError(
                    f"{path}: entry {name!r}: there is no entry {source[:80]!r}; "
                    f"the nearest is {near!r}."
                )
    try:
        return list(TopologicalSorter({n: e.sources for n, e in entries.items()}).static_order())
    except CycleError as error:
        raise InputError(
            f"{path}: these entries wait for each other's banks: {' > '.join(error.args[1])}. "
            "Let one of them start without."
        ) from None


class Sources:
    """The runs planned so far, filed so that finding a source takes no search."""

    def __init__(self, entries: Mapping[str, Entry]) -> None:
        self._entries = entries
        self._runs = defaultdict[tuple[object, ...], dict[Planned, None]](dict)
        self._bankless: dict[str, str] = {}

    def add(self, name: str, cell: Cell, run: Planned) -> None:
        if run.settings.rules.memory != "bank":
            self._bankless.setdefault(name, run.settings.method)
        place = self._place(name, cell)
        for model in (run.settings.model, None):
            for level in (run.settings.level, None):
                self._runs[place, model, level][run] = None

    def of(self, entry: Entry, cell: Cell) -> tuple[Planned, ...]:
        """Of the same repeat and axes; of the same model and level, where there is a choice."""
        sources = [run for name in cell.sources for run in self._from(name, entry, cell)]
        if entry.transfer_from and not sources:
            raise InputError(
                f"transfer needs the bank of a level other than {cell.settings.level}."
            )
        if entry.transfer_from and cell.settings.evolver_model == BUILTIN:
            raise InputError("transfer needs a language model. Set models or evolver to one.")
        return tuple(dict.fromkeys(sources))

    def _from(self, name: str, entry: Entry, cell: Cell) -> list[Planned]:
        source, model, level = self._entries[name], cell.settings.model, cell.settings.level
        if cell.repeat >= source.repeats:
            raise InputError(f"it has more repeats than {name!r}. Give both the same number.")
        if name in self._bankless:
            raise InputError(f"{name!r} plays {self._bankless[name]}, which makes no bank.")
        if unshared := [key for key in source.axes if key not in cell.given]:
            raise InputError(
                f"{name!r} has a bank for each value of {unshared[0]}, and it could mean any. "
                f"Give this entry {unshared[0]} too, or split {name!r} and list its parts."
            )
        place = self._place(name, cell)
        if (place, None, None) not in self._runs:
            wanted = ", ".join(f"{key} = {spelled(cell.given[key]):.80}" for key in source.axes)
            raise InputError(
                f"{name!r} has no run with {wanted}. Give both the same values, "
                f"or split {name!r} and list its parts."
            )
        by_model = model if (place, model, None) in self._runs else None
        every = self._runs[place, by_model, None]
        if entry.bank_from:
            runs = list(self._runs.get((place, by_model, level), every))
        else:
            runs = [run for run in every if run.settings.level != level]
        if len(runs) > (1 if entry.bank_from else len({run.settings.level for run in runs})):
            raise InputError(
                f"{name!r} has {len(runs)} banks that it could mean. Split {name!r} into entries "
                "with one method each, and with this entry's levels and models."
            )
        return runs

    def _place(self, name: str, cell: Cell) -> tuple[object, ...]:
        return name, cell.repeat, *(spelled(cell.given[key]) for key in self._entries[name].axes)
