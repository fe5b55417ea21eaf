"""Transfer: a bank for a level that was never played, written from the banks of others."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from statistics import fmean
from typing import TypeVar

from engine.agents.actors import Ask
from engine.agents.answers import answer_schema, edits_in
from engine.agents.evolver import ATTEMPTS, room_in
from engine.agents.lesson import NoUsableAnswer
from engine.agents.prompts import entry_text, prompt
from engine.errors import InputError, LastingFault
from engine.models.bounds import estimate_tokens
from engine.models.catalog import BUILTIN
from engine.models.chat import Limits, Request, UserMessage
from engine.runs.seen import seeds_seen
from engine.runs.settings import Settings
from engine.runs.tasks import level_name, puzzle_for
from levels.catalog import find_level
from levels.errors import LevelError
from levels.placement import RED_BALL
from skills.bank import MAX_ENTRIES, Ancestor, Bank
from skills.edits import Edit, revise
from skills.entries import Skill
from skills.retrieval import Policy, ranked

Named = TypeVar("Named", Skill, Ancestor)

_NUMBER = r"[-−+]?(?:\d+\.?\d*|\.\d+)"
_COORDINATE = re.compile(
    rf"(?:\b|_)[xy](?:[- ](?:position|coordinate|value))?\b"
    rf"(?:\W|\b(?:of|at|is|to|in|about|around|near|between|from|above|below)\b)*?{_NUMBER}"
    rf"|[(\[]\s*{_NUMBER}\s*[,;]\s*{_NUMBER}|\d\.\d+\s*,\s*{_NUMBER}",
    re.IGNORECASE,
)
_OBJECT = re.compile(r"\b(?:red|green|blue|purple|black|gray|grey)_\w+", re.IGNORECASE)


def check_transfer(sources: Sequence[Bank], settings: Settings) -> None:
    if settings.evolver_model == BUILTIN:
        raise InputError(
            "Transfer needs a language model: the built-in agent's recipes name one level's "
            "objects. Give --model claude or --model ollama:NAME."
        )
    level = level_name(settings)
    settings = settings.changed({"level": level})
    if any(level == bank.level or seeds_seen(bank, settings) for bank in sources):
        raise InputError(
            f"One of these banks has learned from {level} itself, so this would be no transfer. "
            "Leave it out, or go on from it with `run --bank`."
        )
    if not any(not skill.muted for bank in sources for skill in bank.skills):
        raise InputError("These banks hold no skill to transfer. Train one with `hexa-lab run`.")


async def transfer(sources: Sequence[Bank], settings: Settings, ask: Ask, limits: Limits) -> Bank:
    check_transfer(sources, settings)
    pool, puzzle = _pooled(sources), puzzle_for(settings, settings.seeds[0])
    own = {RED_BALL, *(shape.name for shape in puzzle.scene.objects)}
    foreign = _foreign_names(sources, own, puzzle.description)
    system = prompt("transfer", task=puzzle.description, objects=", ".join(sorted(own)))
    best: list[Edit] = []
    problems = ""
    for _ in range(ATTEMPTS):
        reply = await ask(_request(system, pool, settings, limits, problems))
        try:
            edits = edits_in(reply, ["skill"])
        except NoUsableAnswer as error:
            problems = str(error)
            continue
        faults = [_fault_in(edit, pool, own, foreign) for edit in edits]
        best = max(best, [e for e, fault in zip(edits, faults, strict=True) if not fault], key=len)
        problems = "; ".join(filter(None, faults))[:800] if edits else "it holds no skill."
        if not problems:
            break
    if not best:
        raise LastingFault(f"The model wrote no usable skill in {ATTEMPTS} tries: {problems}")
    return _bank_of(best[: settings.max_skills], pool, level_name(settings))


def _pooled(sources: Sequence[Bank]) -> Bank:
    """One bank of them all, in which each id begins with the level that it came from."""
    pool = Bank(
        curated=any(bank.curated for bank in sources),
        rehearsal_rollouts=sum(bank.rehearsal_rollouts for bank in sources),
        marks={level: text for bank in sources for level, text in bank.marks.items()},
        history_known=all(bank.history_known for bank in sources),
    )
    skills: list[Skill] = []
    ancestors: list[Ancestor] = []
    for number, bank in enumerate(sources, start=1):
        is_alone = bank.level and [each.level for each in sources].count(bank.level) == 1
        origin = bank.level if is_alone else f"{bank.level or 'bank'}{number}"
        skills += [_under(origin, skill) for skill in bank.skills if not skill.muted]
        ancestors += [_under(origin, ancestor) for ancestor in bank.ancestors]
        for level, seeds in bank.seen.items():
            pool = pool.having_seen(level, seeds)
    return pool.model_copy(update={"skills": tuple(skills), "ancestors": tuple(ancestors)})


def _under(origin: str, entry: Named) -> Named:
    parents = tuple(f"{origin}/{id}" for id in entry.parents)
    return entry.model_copy(update={"id": f"{origin}/{entry.id}", "parents": parents})


def _request(system: str, pool: Bank, settings: Settings, limits: Limits, problems: str) -> Request:
    """With as many of the best skills as fit."""
    best = ranked(pool.skills, settings)
    for kept in range(min(len(best), 100), 0, -1):
        shown = "\n".join(f"{entry_text(skill)}\n  (skill {skill.id})" for skill in best[:kept])
        text = prompt("transfer_sources", skills=shown, most=settings.max_skills)
        text += "\n\n" + prompt("ask_again", problem=problems) if problems else ""
        schema = answer_schema(["skill"], pool.holding(best[:kept]), (), limits.reply)
        if estimate_tokens(f"{system} {text} {schema}") <= room_in(limits):
            return Request(system=system, messages=(UserMessage(text=text),), answer_schema=schema)
    raise LastingFault("Not even one skill fits the model's window. Raise --window.")


def _foreign_names(sources: Sequence[Bank], own: Collection[str], description: str) -> set[str]:
    """The source levels' objects, less any name that is also a plain word for something here."""
    names: set[str] = set()
    for bank in sources:
        with suppress(LevelError):
            names |= {shape.name for shape in find_level(bank.level).scene(0).objects}
    return names - {*own} - {*re.findall(r"[a-z]+", " ".join([*own, description]))}


def _fault_in(edit: Edit, pool: Bank, own: Collection[str], foreign: Collection[str]) -> str:
    words, title = "\n".join(map(str, edit.content.values())), edit.content.get("title")
    named = {name.lower() for name in _OBJECT.findall(words)} - {*own}
    named |= {n for n in foreign if re.search(rf"\b{n.replace('_', '[ _]')}\b", words, re.I)}
    if edit.op != "add" or not edit.targets:
        return f"{title!r} cites no source skill"
    if named:
        return f"{title!r} names {', '.join(sorted(named))}, which this level does not have"
    if found := _COORDINATE.search(words):
        return f"{title!r} holds a coordinate ({found[0]})"
    return "".join(revise(pool, [edit], "transfer", Policy()).rejected)


def _bank_of(edits: Sequence[Edit], pool: Bank, level: str) -> Bank:
    scores = {skill.id: skill.score for skill in pool.skills}
    scored = [
        edit.model_copy(
            update={"content": edit.content | {"prior": fmean(scores[t] for t in edit.targets)}}
        )
        for edit in edits
    ]
    bank = revise(pool, scored, "transfer", Policy(max_skills=MAX_ENTRIES)).bank
    new = [skill for skill in bank.skills if skill.id not in scores]
    return bank.holding(new).model_copy(update={"level": level})
