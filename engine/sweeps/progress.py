"""What a sweep's folder already holds: which runs are finished, and what has been spent."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from engine.core.chat import FREE, Usage
from engine.core.errors import InputError
from engine.core.settings import Settings
from engine.core.task_set import Experiment
from engine.core.values import Data
from engine.launch.transfer import TransferLog
from engine.store.run import SETTINGS_FILE, Run
from engine.sweeps.file import CAPS
from engine.sweeps.plan import TRANSFERS, Plan, Planned
from skills.documents import read_toml, validated


@dataclass(frozen=True)
class SweepProgress:
    to_do: tuple[Planned, ...]
    spent: Usage
    """By every run in the folder, planned or not, by transfers, and by tasks that were lost."""

    @property
    def is_paid(self) -> bool:
        return any(run.is_paid for run in self.to_do)


def survey(plan: Plan) -> SweepProgress:
    folder = plan.folder
    if folder.is_file() or (folder / SETTINGS_FILE).exists():
        raise InputError(f"{folder} is a file or a run, not a sweep's folder. Give another --out.")
    to_do = {run.name: run for run in plan.runs}
    spent = [_written_off(folder)]
    for file in folder.glob(f"[!.]*/{SETTINGS_FILE}"):
        run = Run(file.parent)
        spent.append(run.state.spent)
        if planned := to_do.get(run.path.name):
            _check_same(run, planned.experiment)
            if run.state.finished:
                del to_do[planned.name]
    for log in (folder / TRANSFERS).glob("*.jsonl"):
        spent.append(TransferLog(log).ledger.spent)
    return SweepProgress(tuple(to_do.values()), _total(spent))


def _written_off(folder: Path) -> Usage:
    """Format 1 noted here the cluster's tasks that never came back."""
    notes = (folder / "allowances").glob("*.toml")
    return _total(validated(Usage, read_toml(note, 1), note) for note in notes)


def _total(usages: Iterable[Usage]) -> Usage:
    return sum((each.known for each in usages), FREE)


def _check_same(run: Run, wanted: Experiment) -> None:
    stored, now = _essentials(run.header.settings), _essentials(wanted.settings)
    if run.is_puzzle:  # A task's code may have been mended. The run then notes that it changed.
        stored["level_digest"] = run.identity.get("level_digest", "")
        now["level_digest"] = wanted.level_mark.get("level_digest", "")
    for key, value in now.items():
        if stored[key] != value:
            raise InputError(
                f"{run.path} was made with {key} = {stored[key]!r}, and the sweep now says "
                f"{value!r}. Put that back, rename the entry, or give another --out."
            )


def _essentials(settings: Settings) -> Data:
    # A bank goes by its name, so that the folder can be moved.
    bank = {"bank": Path(settings.bank).name}
    return settings.model_dump(mode="json", exclude={*CAPS, "jobs", "time_limit"}) | bank
