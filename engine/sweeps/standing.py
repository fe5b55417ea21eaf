"""What a sweep's folder already holds: which runs are finished, and what has been spent."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from engine.errors import InputError
from engine.models.chat import FREE, Usage
from engine.runs.folder import SETTINGS_FILE, Run
from engine.runs.settings import Settings
from engine.sweeps.file import CAPS
from engine.sweeps.plan import TRANSFERS, Plan, Planned
from engine.sweeps.transfers import TransferLog
from engine.values import Data
from skills.documents import read_toml, validated


@dataclass(frozen=True)
class Standing:
    to_do: tuple[Planned, ...]
    spent: Usage
    """By every run in the folder, planned or not, by transfers, and by tasks that were lost."""

    @property
    def is_paid(self) -> bool:
        return any(run.is_paid for run in self.to_do)


def survey(plan: Plan) -> Standing:
    folder = plan.folder
    if folder.is_file() or (folder / SETTINGS_FILE).exists():
        raise InputError(f"{folder} is a file or a run, not a sweep's folder. Give another --out.")
    to_do = {run.name: run for run in plan.runs}
    spent = [_written_off(folder)]
    for file in folder.glob(f"[!.]*/{SETTINGS_FILE}"):
        run = Run(file.parent)
        spent.append(run.state.spent)
        if planned := to_do.get(run.path.name):
            _check_same(run, planned.settings)
            if run.state.finished:
                del to_do[planned.name]
    for log in (folder / TRANSFERS).glob("*.jsonl"):
        spent.append(TransferLog(log).ledger.spent)
    return Standing(tuple(to_do.values()), _total(spent))


def _written_off(folder: Path) -> Usage:
    """Format 1 noted here the cluster's tasks that never came back."""
    notes = (folder / "allowances").glob("*.toml")
    return _total(validated(Usage, read_toml(note, 1), note) for note in notes)


def _total(usages: Iterable[Usage]) -> Usage:
    return sum((each.known for each in usages), FREE)


def _check_same(run: Run, wanted: Settings) -> None:
    stored = _essentials(run.header.settings)
    for key, value in _essentials(wanted).items():
        if stored[key] != value:
            raise InputError(
                f"{run.path} was made with {key} = {stored[key]!r}, and the sweep now says "
                f"{value!r}. Put that back, rename the entry, or give another --out."
            )


def _essentials(settings: Settings) -> Data:
    # A bank goes by its name, so that the folder can be moved.
    bank = {"bank": Path(settings.bank).name}
    level = {"level_digest": ""} | settings.level_mark
    return settings.model_dump(mode="json", exclude={*CAPS, "jobs"}) | bank | level
