"""From what a person gave to an experiment. Every check comes before anything is written."""

import logging
from collections.abc import Collection, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from engine.core.errors import InputError
from engine.core.settings import BUILTIN, EXTERNAL, PERSON, Schedule, Settings, TaskChoice
from engine.core.task import Task, defines
from engine.core.task_set import Experiment, TaskSet
from engine.core.values import Data
from engine.launch.own_files import with_agents
from engine.models.catalog import CHOICES
from engine.models.weights import lineage_of
from engine.physics.engines import installed
from engine.physics.settings import PAPER_PHYSICS, canonical
from engine.store.run import Run, open_bank
from engine.tasks.catalog import find_tasks, tasks_of
from engine.tasks.loading import ClassTasks
from skills.bank import Bank
from skills.documents import explain
from skills.retrieval import check_pins, overflow, retrieve
from skills.seeds import format_seeds

_SAME = "so the result would be exactly that of no bank"
_log = logging.getLogger(__name__)


def configure(given: Mapping[str, Any]) -> Experiment:
    """Settings in the one spelling that a run stores, and their tasks. None means the default.

    `level` may be a name, a file or a class, and `goal` may come with a puzzle's file.
    """
    given = {key: value for key, value in given.items() if value is not None}
    level, goal = given.get("level", ""), given.pop("goal", None)
    given |= {
        "level": "",
        "shift": canonical(given.get("shift", "")),
        "set": _options(given.get("set", {})),
    }
    given = with_agents(given)
    if given.get("algorithm"):
        given = _for_training(given)
    if given.get("warmup_from"):
        given.setdefault("warmup", ())  # The files name their own seeds.
    is_class = isinstance(level, type) and issubclass(level, Task)
    choice = TaskChoice.of({key: given.get(key) for key in TaskChoice.model_fields})
    tasks = find_tasks(level if is_class else str(level), choice, goal)
    if given.get("algorithm"):
        given = _training_seeds(given, tasks) | given
    elif tasks.seeds is not None:
        given = default_seeds(tasks.seeds) | given
    if isinstance(tasks, ClassTasks):
        given["set"] = tasks.stored_options
    settings = Settings.of(given | {"level": tasks.name})
    _check_seeds(settings, tasks)
    return Experiment(settings.changed({"evolver": settings.evolver_model}), tasks)


def _for_training(given: Data) -> Data:
    """The authors' three variants follow from whether a bank and an Evolver are given."""
    without_evolver = "offline" if given.get("bank") else "react"
    method = "online-evolving" if given.get("evolver") else without_evolver
    sources = [Path(each).absolute() for each in given.get("sources", ())]
    return given | {"method": method, "warmup": (), "sources": sources}


def _training_seeds(given: Data, tasks: TaskSet) -> Data:
    """The authors' 1-50 and 51-100; of a task with few seeds, halves. Given ones come first."""
    usual = [seed for seed in range(1, 101) if tasks.has(seed)]
    if len(usual) < 2:
        usual = list(islice(tasks.seeds or (), 100))
    half = -(-len(usual) // 2)
    named: Data = {key: given[key] for key in ("seeds", "test_seeds") if key in given}
    try:
        chosen = Schedule.model_validate(named)
    except ValidationError as error:
        raise InputError(f"{explain(error, Schedule)}.") from None
    taken = {seed for key in named for seed in getattr(chosen, key)}
    seeds, tests = ([s for s in part if s not in taken] for part in (usual[:half], usual[half:]))
    if not (tests or "test_seeds" in named) and taken:
        raise InputError(
            "--seeds takes all the usual test seeds. Give --test-seeds others, or none."
        )
    return {"seeds": seeds or tests, "test_seeds": tests}


def default_seeds(has: Collection[int]) -> Data:
    """The usual ones that exist; failing that, the first ones."""
    usual = Schedule()
    warm, scored = (
        [seed for seed in seeds if seed in has] for seeds in (usual.warmup, usual.seeds)
    )
    warm = warm or [seed for seed in has if seed not in scored][: len(usual.warmup)]
    scored = (
        scored or [seed for seed in has if seed not in warm][: len(usual.seeds)] or [warm.pop()]
    )
    return {"seeds": scored, "warmup": warm}


def prepared(experiment: Experiment, outside: bool = False) -> tuple[Experiment, Bank]:
    """The experiment as a run stores it, and its first bank. No model is called.

    `outside` says that the caller brings the agent.
    """
    settings, tasks = experiment.settings, experiment.tasks
    check_playable(experiment, outside)
    check_weights(experiment)
    bank = _first_bank(experiment)
    if settings.warmup_from:
        from engine.formats.warmups import with_recorded_seeds

        settings = with_recorded_seeds(experiment)
        bank = bank.having_seen(tasks.name, settings.warmup)
    needed = (*settings.warmup_seeds, *settings.seeds, *settings.test_seeds)
    if weights := lineage_of(settings.model):  # A copy of the level is known by those scenes.
        needed += (*weights.seen.get(tasks.name, ()),)
    return Experiment(settings, tasks.only([*needed, *bank.seen.get(tasks.name, ())])), bank


def check_playable(experiment: Experiment, outside: bool) -> None:
    settings, tasks = experiment.settings, experiment.tasks
    installed(settings.engine)
    if EXTERNAL in (settings.model, settings.evolver) and not outside:
        raise InputError("An outside agent plays through `hexa-lab mcp` or the Python API.")
    if settings.model == PERSON and not outside:
        raise InputError("A person plays in the lab: use `hexa-lab play`, or the lab's Play tab.")
    if settings.rules.play == "random":
        if not defines(tasks.task_class, "random_call"):
            raise InputError(
                f"--method random needs {tasks.name} to define random_call(self, rng)."
            )
    elif tasks.recipes is None:
        models = {"model": settings.model, "evolver": settings.evolves and settings.evolver}
        for role, model in models.items():
            if model == BUILTIN:
                raise InputError(
                    f"The built-in agent knows only physics puzzles, and {tasks.name} is none. "
                    f"Give --{role} a language model: {CHOICES}."
                )


def check_weights(experiment: Experiment) -> None:
    settings = experiment.settings
    for name in dict.fromkeys([settings.model, *settings.language_models]):
        if lineage := lineage_of(name):
            check_unseen(experiment, lineage.as_bank, f"the weights of {name}")


def check_unseen(experiment: Experiment, bank: Bank, what: str) -> None:
    tasks = experiment.tasks
    seen = tasks.seeds_seen(bank)
    if spoiled := sorted(seen & {*experiment.settings.scored_seeds}):
        raise InputError(
            f"Seeds {format_seeds(spoiled)} of {tasks.name} shaped {what}, so a score on "
            f"them would mean nothing. Choose seeds outside {format_seeds(sorted(seen))}."
        )


def check_prospects(experiment: Experiment, bank: Bank) -> None:
    """Refuses a run whose memory cannot matter, and warns of options that cannot."""
    settings = experiment.settings
    if settings.rules.memory == "bank" and not (settings.bank or settings.evolves):
        raise InputError(f"With no warm-up and no --bank nothing is learned, {_SAME}. Give one.")
    if settings.bank and (problem := why_unread(experiment, bank)):
        # A run that learned nothing is one of its method's repeats: leaving it out would flatter.
        learned_nothing = not bank.entries or (bank.author == "evolver" and not bank.skills)
        if not (settings.evolves or learned_nothing):
            raise InputError(problem)
        _log.warning(problem.replace(_SAME, "so it starts from nothing"))
    if settings.evolves and (too_many := overflow(bank, settings)):
        _log.warning(too_many)
    for warning in _doubtful_options(settings):
        _log.warning(warning)


def why_unread(experiment: Experiment, bank: Bank) -> str:
    """Why the Actor would get nothing from the bank, if it would not."""
    settings, recipes = experiment.settings, experiment.tasks.recipes
    skills, mistakes = retrieve(bank, settings)
    if not (skills or (mistakes and settings.mistakes)):
        return (
            f"The Retriever would give no entry of {settings.bank}, {_SAME}. "
            "Give a bank with entries that are not muted, and --top-skills above 0."
        )
    if settings.retriever == "scene":
        skills = [skill for skill in bank.skills if not skill.muted]
    written = (skill.recipe or {} for skill in skills)
    if settings.model == BUILTIN and recipes and not any(map(recipes.fits, written)):
        return (
            f"The built-in agent reads only recipes, and {settings.bank} gives it none for "
            f"{settings.level}, {_SAME}. Give --model a language model, or give a skill a recipe."
        )
    return ""


def marked_bank(path: Path) -> Bank:
    """Format 1 stored no marks, but a run's copy of its level tells them."""
    if path.is_dir() and (run := Run(path)).is_puzzle and run.header.level:
        return tasks_of(run).marked(run.bank())
    return open_bank(path)


def _first_bank(experiment: Experiment) -> Bank:
    settings, tasks = experiment.settings, experiment.tasks
    if not settings.bank:
        return Bank(level=tasks.name, author="evolver")
    bank = marked_bank(Path(settings.bank))
    check_unseen(experiment, bank, "this bank")
    seen = tasks.seeds_seen(bank)
    check_pins(bank.entries.values(), settings)
    bank = tasks.marked(bank.having_seen(tasks.name, seen)) if seen else bank
    return bank.model_copy(update={"version": 0, "level": tasks.name, "changes": ()})


def _options(given: object) -> object:
    """From a table, or from KEY=VALUE once or in a list."""
    if isinstance(given, Mapping):
        return dict(given)
    options: dict[str, str] = {}
    for pair in map(str, given if isinstance(given, list | tuple) else [given]):
        key, equals, value = (part.strip() for part in pair.partition("="))
        if not equals or options.setdefault(key.replace("-", "_"), value) != value:
            raise InputError(f"--set {pair[:80]!r}: give each option once, as KEY=VALUE.")
    return options


def _check_seeds(settings: Settings, tasks: TaskSet) -> None:
    if tasks.seeds is not None:
        played = {*settings.warmup_seeds, *settings.seeds, *settings.test_seeds}
        if missing := sorted(seed for seed in played if not tasks.has(seed)):
            raise InputError(
                f"{tasks.name} has no scene for seeds {format_seeds(missing):.100}; "
                f"choose from {format_seeds(tasks.seeds):.100}."
            )
        if settings.gate:
            raise InputError(
                f"The gate needs fresh scenes, and {tasks.name} has none; leave out --gate."
            )
    tasks.check(settings)


def _doubtful_options(settings: Settings) -> Iterator[str]:
    if settings.bank and settings.engine == PAPER_PHYSICS.engine and Path(settings.bank).is_dir():
        learned_on = Run(Path(settings.bank)).settings.engine
        if learned_on != settings.engine:
            yield f"{settings.bank} ran on {learned_on}. To stay on it, give --engine {learned_on}."
    if settings.interventions and settings.model == BUILTIN:
        yield "Only a language model calls the what-if tool, so --interventions changes nothing."
    if settings.prompts and settings.model == settings.evolver_model == BUILTIN:
        yield "The built-in agent reads no prompt, so --prompts changes nothing."
    if settings.rules.memory == "bank" and not settings.top_skills:
        yield "With --top-skills 0 the Actor is given no skill."
    one_round = len(settings.seeds) <= settings.round_size and not settings.test_seeds
    if one_round and settings.evolves and not (settings.warmup_seeds or settings.bank):
        yield "All seeds are in the first round, so none is played with a bank. Give more --seeds."
