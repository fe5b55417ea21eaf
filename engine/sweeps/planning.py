"""From a sweep's entries to its runs. Whatever can be refused is refused here."""

import re
from collections.abc import Iterator, Mapping
from hashlib import sha256
from itertools import product
from pathlib import Path

from engine.errors import InputError
from engine.models.catalog import BUILTIN, has_price
from engine.runs.launch import RUNS, prepared
from engine.runs.schedule import schedule
from engine.runs.settings import PERSON, Settings
from engine.runs.tasks import level_name, with_needed_scenes
from engine.sweeps.file import MAX_RUNS, Entry, read_entries
from engine.sweeps.plan import TRANSFERS, Plan, Planned
from engine.sweeps.sources import sources_first, sources_for
from engine.values import Data
from levels.errors import LevelError
from skills.errors import BankError
from skills.seeds import format_seeds

MAX_EPISODES = 1_000_000


def make_plan(path: Path, out: Path | None, model: str | None, limits: Data) -> Plan:
    """`model` replaces every entry's models, and `limits` are settings that replace the file's."""
    entries, folder = read_entries(path), out or RUNS / _safe(path.stem)
    limits = {key: value for key, value in limits.items() if value is not None}
    sizes = (len(e.levels) * len(e.methods) * len(e.models) * e.repeats for e in entries.values())
    if sum(sizes) > MAX_RUNS:
        raise InputError(f"{path} has more than {MAX_RUNS:,} runs, the limit. Split it.")
    by_entry: dict[str, list[Planned]] = {}
    runs: dict[str, Planned] = {}
    episodes = 0
    for name in sources_first(entries, path):
        entry, by_entry[name] = entries[name], []
        try:
            for repeat, settings in _cells(entry, model, limits):
                planned = _planned(name, entry, repeat, settings, by_entry, folder)
                # Two entries can ask for the very same run, above all under --model.
                key = f"{planned.settings.model_dump_json()} {settings.level_mark}"
                planned = runs.setdefault(key, planned)
                by_entry[name].append(planned)
                if (episodes := episodes + planned.episodes) > MAX_EPISODES:
                    raise InputError(f"the sweep passes the limit of {MAX_EPISODES:,} episodes.")
        except (InputError, LevelError, BankError) as error:
            raise InputError(f"{path}: entry {name!r}: {error}") from None
    first = next(iter(runs.values())).settings
    plan = Plan(folder, tuple(runs.values()), first.max_cost, first.max_tokens)
    _check_whole(plan, path)
    return plan


def _cells(entry: Entry, model: str | None, limits: Data) -> Iterator[tuple[int, Settings]]:
    # Until its source is known, any name says that the run has a bank, and so no warm-up.
    given = entry.settings | limits | ({"bank": "pending"} if entry.sources else {})
    for level, method, actor in product(
        entry.levels, entry.methods, [model] if model else entry.models
    ):
        actor = BUILTIN if method.strip().lower() == "random" else actor
        settings = Settings.of(given | {"level": level, "method": method, "model": actor})
        if settings.model == PERSON:
            raise InputError("a person cannot play in a sweep; choose a model.")
        named = {"level": level_name(settings), "evolver": settings.evolver_model}
        for repeat in range(entry.repeats):
            yield repeat, settings.changed(named | {"rng": settings.rng + repeat})


def _planned(
    name: str,
    entry: Entry,
    repeat: int,
    settings: Settings,
    by_entry: Mapping[str, list[Planned]],
    folder: Path,
) -> Planned:
    level, transfers = settings.level, bool(entry.transfer_from)
    run = "-".join([name, _safe(level), settings.method, _safe(settings.model), f"r{repeat}"])
    sources = sources_for(entry, repeat, settings, by_entry)
    if sources:
        bank = folder / sources[0].name
        if transfers:
            # Named after its sources too, so that a stored run shows when they have changed.
            digest = sha256(" ".join(source.name for source in sources).encode()).hexdigest()[:8]
            bank = folder / TRANSFERS / f"{run}-{digest}.toml"
        settings = settings.changed({"bank": str(bank.absolute())})
        seen = frozenset().union(*(source.shaped_by for source in sources))
        settings = with_needed_scenes(settings, (seed for at, seed in seen if at == level))
    else:
        settings, first = prepared(settings)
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
    return Planned(run, name, repeat, settings, sources, transfers, seen)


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
