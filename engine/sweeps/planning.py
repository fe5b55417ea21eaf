"""From a sweep's entries to its runs. Whatever can be refused is refused here."""

import re
from collections import defaultdict
from hashlib import sha256
from pathlib import Path

from engine.core.errors import InputError
from engine.core.schedule import schedule
from engine.core.values import Data
from engine.launch.experiments import check_playable, check_prospects, prepared
from engine.models.catalog import has_price
from engine.store.run import RUNS
from engine.sweeps.axes import label, shortened, spelled
from engine.sweeps.cells import Cell, Sources, cells_of, sources_first
from engine.sweeps.file import Entry, read_entries
from engine.sweeps.plan import TRANSFERS, Plan, Planned, too_few_repeats
from levels.errors import LevelError
from skills.errors import BankError
from skills.seeds import format_seeds

MAX_EPISODES = 1_000_000
_LONGEST_NAME = 180


def make_plan(path: Path, out: Path | None, model: str | None, limits: Data) -> Plan:
    """`model` replaces every entry's models, and `limits` are settings that replace the file's."""
    entries, folder = read_entries(path), out or RUNS / _safe(path.stem)
    limits = {key: value for key, value in limits.items() if value is not None}
    sources = Sources(entries)
    runs: dict[str, Planned] = {}
    axes: dict[str, Data] = {}
    episodes = 0
    for name in sources_first(entries, path):
        entry, values = entries[name], defaultdict[str, Data](dict)
        try:
            for cell in cells_of(entry, path.parent, model, limits):
                planned = _planned(name, entry, cell, sources.of(entry, cell), folder)
                # Two entries can ask for the very same run, above all under --model.
                key = f"{planned.settings.model_dump_json()} {cell.experiment.level_mark}"
                planned = runs.setdefault(key, planned)
                sources.add(name, cell, planned)
                for axis, value in cell.axes.items():
                    values[axis][spelled(value)] = value
                if (episodes := episodes + planned.episodes) > MAX_EPISODES:
                    raise InputError(f"the sweep passes the limit of {MAX_EPISODES:,} episodes.")
        except (InputError, LevelError, BankError) as error:
            raise InputError(f"{path}: entry {name!r}: {error}") from None
        axes[name] = {axis: list(each.values()) for axis, each in values.items()}
    whole = tuple(runs.values())
    caps = whole[0].settings.max_cost, whole[0].settings.max_tokens
    plan = Plan(folder, whole, *caps, axes, too_few_repeats(whole))
    _check_whole(plan, path)
    return plan


def _run_name(entry: str, cell: Cell) -> str:
    settings = cell.settings
    name = "-".join([entry, _safe(settings.level), settings.method, _safe(settings.model)])
    if cell.axes:
        name = f"{name}-{label(cell.axes)}"
        name = shortened(name, _LONGEST_NAME) if len(name) > _LONGEST_NAME else name
    return f"{name}-r{cell.repeat}"


def _planned(
    name: str, entry: Entry, cell: Cell, sources: tuple[Planned, ...], folder: Path
) -> Planned:
    run, experiment, settings = _run_name(name, cell), cell.experiment, cell.settings
    level, transfers = settings.level, bool(entry.transfer_from)
    if sources:
        bank = folder / sources[0].name
        if transfers:
            # Named after its sources too, so that a stored run shows when they have changed.
            digest = sha256(" ".join(source.name for source in sources).encode()).hexdigest()[:8]
            bank = folder / TRANSFERS / f"{run}-{digest}.toml"
        experiment = experiment.changed({"bank": str(bank.absolute())})
        seen = frozenset().union(*(source.shaped_by for source in sources))
        check_playable(experiment, outside=False)
    else:
        experiment, first = prepared(experiment)
        settings = experiment.settings
        if not cell.repeat:
            check_prospects(experiment, first)
        seen = frozenset((at, seed) for at, seeds in first.seen.items() for seed in seeds)
    if transfers and any(at == level for at, _ in seen):
        raise InputError(f"its sources learn from {level} itself, so this would be no transfer.")
    scored = (*settings.seeds, *settings.test_seeds)
    if spoiled := [seed for seed in sorted(scored) if (level, seed) in seen]:
        raise InputError(
            f"seeds {format_seeds(spoiled)} of {level} shape its bank, so a score on them would "
            "mean nothing. Give it other seeds."
        )
    seen |= {(level, seed) for each in schedule(settings) if each.learns for seed in each.seeds}
    return Planned(run, name, cell.repeat, experiment, sources, transfers, seen, cell.axes)


def _check_whole(plan: Plan, path: Path) -> None:
    names: dict[str, Planned] = {}
    for run in plan.runs:
        if names.setdefault(run.name.lower(), run) is not run:
            raise InputError(f"{path}: two runs would share the folder {run.name}. Rename one.")
    for model in sorted({model for run in plan.runs for model in run.models}):
        if plan.max_tokens is None and not has_price(model):
            raise InputError(
                f"The price of {model} is unknown, so --max-cost cannot hold it. Give --max-tokens."
            )


def _safe(name: str) -> str:
    return re.sub(r"[^\w.-]+|^\.+|^$", "_", name, flags=re.ASCII)[:80]
