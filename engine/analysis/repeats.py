"""Which runs are repeats of one method."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from engine.analysis.sources import Source, from_run
from engine.errors import InputError
from engine.models.catalog import BUILTIN
from engine.runs.folder import SETTINGS_FILE
from engine.runs.settings import Settings
from engine.values import Data
from skills.errors import BankError

INCIDENTAL = ("rng", "jobs", "max_cost", "max_tokens")
"""Settings that may differ between repeats."""


@dataclass
class Repeats:
    settings: Data
    """What defines the method. `bank` says where the first bank came from."""
    runs: list[Source] = field(default_factory=list)
    left_out: list[tuple[Source, str]] = field(default_factory=list)
    """Each with the reason."""


def find_repeats(sources: Sequence[Source]) -> list[Repeats]:
    """A result file has no settings, so it repeats nothing."""
    runs = [source for source in sources if source.settings]
    trainers = _trainers(runs)
    members = defaultdict[str, list[Source]](list)
    for run in runs:
        members[json.dumps(_method(run, trainers))].append(run)
    return [_independent(json.loads(method), alike) for method, alike in members.items()]


def _trainers(runs: Sequence[Source]) -> dict[str, Source]:
    """The run that made each bank, where it is among these or still where it was named."""
    made = {run.last_bank: run for run in runs if run.last_bank}
    for run in runs:
        folder = Path((run.settings or {})["bank"])
        if run.bank and run.bank not in made and (folder / SETTINGS_FILE).is_file():
            with suppress(InputError, BankError):  # Then the bank stands for itself.
                trainer = from_run(folder)
                made[trainer.last_bank] = trainer
    return made


def _method(run: Source, trainers: Mapping[str, Source]) -> Data:
    method = {key: value for key, value in (run.settings or {}).items() if key not in INCIDENTAL}
    if run.bank and run.bank in trainers:
        others = {bank: trainer for bank, trainer in trainers.items() if bank != run.bank}
        method["bank"] = _method(trainers[run.bank], others)
    elif run.transferred_from:
        method["bank"] = {"transfer": dict(sorted(run.transferred_from.items()))}
    elif run.bank:
        method["bank"] = run.bank
    assisted = run.assisted or (run.test and run.test.assisted)
    return method | {"curated": bool(run.curated), "assisted": bool(assisted)}


def _independent(method: Data, runs: Sequence[Source]) -> Repeats:
    repeats = Repeats(method)
    many_banks = len({run.bank for run in runs if run.finished}) > 1
    for run in runs:
        if not run.finished:
            repeats.left_out.append((run, "unfinished"))
        elif any(_is_same(run, other) for other in repeats.runs):
            repeats.left_out.append((run, "the same run again"))
        elif many_banks and any(run.bank == other.bank for other in repeats.runs):
            repeats.left_out.append((run, "the same bank again"))
        else:
            repeats.runs.append(run)
    return repeats


def _is_same(run: Source, other: Source) -> bool:
    """A copy, or a rerun that could not have come out otherwise."""
    assert run.settings and other.settings
    if run.settings["rng"] != other.settings["rng"] or run.bank != other.bank:
        return False
    settings = Settings.of({k: v for k, v in run.settings.items() if k in Settings.model_fields})
    exact = settings.model == BUILTIN and not settings.language_models
    return exact or run.created == other.created
