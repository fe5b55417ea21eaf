"""Which runs are repeats of one method."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from engine.analysis.sources import Source, from_run
from engine.errors import InputError
from engine.runs.folder import SETTINGS_FILE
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
    members: dict[str, tuple[Data, list[Source]]] = {}
    for run in runs:
        method = _method(run, trainers)
        members.setdefault(method_key(method), (method, []))[1].append(run)
    return [_independent(method, alike) for method, alike in members.values()]


def method_key(method: Data) -> str:
    return json.dumps(_by_content(method), sort_keys=True)


def _by_content(method: Data) -> Data:
    """Without the names of level files, which any copy changes."""
    known = dict(method)
    if known.get("level_digest"):
        del known["level"]
    if marks := known.pop("marks", None):
        known["transfer"] = {marks.get(at, at): seeds for at, seeds in known["transfer"].items()}
    if isinstance(known.get("bank"), dict):
        known["bank"] = _by_content(known["bank"])
    return known


def _trainers(runs: Sequence[Source]) -> dict[str, Source]:
    """The run that made each bank, where it is among these or still where it was named."""
    made = {run.last_bank: run for run in runs if run.last_bank}
    unknown = (run for run in runs if run.bank and run.bank not in made)
    for folder in dict.fromkeys(Path((run.settings or {})["bank"]) for run in unknown):
        if (folder / SETTINGS_FILE).is_file():
            with suppress(InputError, BankError):  # Then the bank stands for itself.
                trainer = from_run(folder)
                made[trainer.last_bank] = trainer
    return made


def _method(run: Source, trainers: Mapping[str, Source], passed: tuple[str, ...] = ()) -> Data:
    method = {key: value for key, value in (run.settings or {}).items() if key not in INCIDENTAL}
    if run.bank and run.bank in trainers and run.bank not in passed:
        method["bank"] = _method(trainers[run.bank], trainers, (*passed, run.bank))
    elif run.transferred_from:
        method["bank"] = {"transfer": dict(sorted(run.transferred_from.items()))}
        if run.transfer:
            method["bank"]["transfer_method"] = run.transfer.method
        if run.marks:
            method["bank"]["marks"] = run.marks
    elif run.bank:
        method["bank"] = run.bank
    assisted = run.assisted or (run.test and run.test.assisted)
    return method | {"curated": bool(run.curated), "assisted": bool(assisted)}


def _independent(method: Data, runs: Sequence[Source]) -> Repeats:
    repeats = Repeats(method)
    many_banks = len({run.bank for run in runs if run.finished}) > 1
    plays, banks = set[object](), set[str | None]()
    for run in runs:
        # Equal for a copy, and for a rerun that could not have come out otherwise.
        play = (run.settings or {})["rng"], run.bank, run.is_exact or run.created
        if not run.finished:
            repeats.left_out.append((run, "unfinished"))
        elif play in plays:
            repeats.left_out.append((run, "the same run again"))
        elif many_banks and run.bank in banks:
            repeats.left_out.append((run, "the same bank again"))
        else:
            repeats.runs.append(run)
            plays.add(play)
            banks.add(run.bank)
    return repeats
