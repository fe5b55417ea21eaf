"""Which runs' banks an entry starts from."""

from collections.abc import Mapping
from difflib import get_close_matches
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

from engine.errors import InputError
from engine.models.catalog import BUILTIN
from engine.runs.settings import Settings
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


def sources_for(
    entry: Entry, repeat: int, settings: Settings, by_entry: Mapping[str, list[Planned]]
) -> tuple[Planned, ...]:
    """Those of the same repeat; and of the same model and level, where there is a choice."""
    sources: list[Planned] = []
    for name in entry.sources:
        runs = [run for run in dict.fromkeys(by_entry[name]) if run.repeat == repeat]
        if not runs:
            raise InputError(f"it has more repeats than {name!r}. Give both the same number.")
        if bare := [run for run in runs if run.settings.rules.memory != "bank"]:
            raise InputError(f"{name!r} plays {bare[0].settings.method}, which makes no bank.")
        runs = [run for run in runs if run.settings.model == settings.model] or runs
        if entry.bank_from:
            runs = [run for run in runs if run.settings.level == settings.level] or runs
        else:
            runs = [run for run in runs if run.settings.level != settings.level]
        levels = {run.settings.level for run in runs}
        if len(runs) > (1 if entry.bank_from else len(levels)):
            raise InputError(
                f"{name!r} has {len(runs)} banks that it could mean. Split {name!r} into entries "
                "with one method each, and with this entry's levels and models."
            )
        sources += runs
    if entry.transfer_from and not sources:
        raise InputError(f"transfer needs the bank of a level other than {settings.level}.")
    if entry.transfer_from and settings.evolver_model == BUILTIN:
        raise InputError("transfer needs a language model. Set models or evolver to one.")
    return tuple(dict.fromkeys(sources))
