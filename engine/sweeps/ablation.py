"""An ablation is a sweep of frozen evaluations: the whole bank, and one more for each entry."""

from dataclasses import dataclass
from pathlib import Path

from engine.analysis.summary import summarise
from engine.analysis.worth import worth_of
from engine.errors import InputError
from engine.runs.events import Worth
from engine.runs.folder import Run
from engine.runs.launch import prepared
from engine.runs.settings import Settings
from engine.sweeps.plan import Plan, Planned
from skills.bank import Bank
from skills.entries import Entry
from skills.files import load_bank, save_bank
from skills.retrieval import retrieve

_WHOLE = "whole"


@dataclass(frozen=True)
class Ablation:
    plan: Plan
    banks: dict[str, Bank]
    """By the name of the run that plays it."""
    contrasts: dict[str, tuple[str, str]]
    """For each entry, the run with it and the run without."""

    def write_banks(self) -> None:
        for run in self.plan.runs:
            file, bank = Path(run.settings.bank), self.banks[run.name]
            file.parent.mkdir(parents=True, exist_ok=True)
            if not file.exists():
                save_bank(bank, file)
            elif load_bank(file).entries != bank.entries:
                raise InputError(f"{self.plan.folder} ablates another bank. Choose another --out.")

    def worth(self) -> dict[str, Worth]:
        results = {name: summarise(Run(self.plan.folder / name)).results for name in self.banks}
        pairs = {id: (results[a], results[b]) for id, (a, b) in self.contrasts.items()}
        return worth_of(pairs, self.plan.runs[0].settings.turns)


def plan_ablation(settings: Settings, folder: Path) -> Ablation:
    """An entry that the Retriever passes over is pinned in, to see what it would add."""
    settings, bank = prepared(settings)
    skills, mistakes = retrieve(bank, settings)
    given = {entry.id for entry in (*skills, *mistakes)}
    banks, contrasts = {_WHOLE: bank}, {}
    for number, entry in enumerate(bank.entries.values(), start=1):
        others = [each for each in bank.entries.values() if each is not entry]
        if entry.id in given or (settings.retriever == "scene" and not entry.muted):
            banks[name := f"without-{number}"] = bank.holding(others)
            contrasts[entry.id] = _WHOLE, name
        elif not entry.muted and _has_room_to_pin(entry, others, settings):
            pinned = entry.model_copy(update={"pinned": True})
            banks[name := f"with-{number}"] = bank.holding([*others, pinned])
            contrasts[entry.id] = name, _WHOLE
    if not contrasts or len(settings.seeds) < 2:
        raise InputError("An ablation needs an entry that can be retrieved, and two seeds or more.")

    def planned(name: str) -> Planned:
        frozen = settings.changed({"bank": str(folder.absolute() / "banks" / f"{name}.toml")})
        return Planned(name, "ablation", 0, frozen, (), False, frozenset())

    plan = Plan(folder, tuple(map(planned, banks)), settings.max_cost, settings.max_tokens)
    return Ablation(plan, banks, contrasts)


def _has_room_to_pin(entry: Entry, others: list[Entry], settings: Settings) -> bool:
    return sum(e.pinned for e in others if e.kind == entry.kind) < settings.gives(entry.kind)
