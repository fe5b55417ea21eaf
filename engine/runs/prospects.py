"""An experiment that cannot show anything says so before it runs."""

import logging
from collections.abc import Iterator

from engine.errors import InputError
from engine.models.catalog import BUILTIN
from engine.runs.memory import from_bank
from engine.runs.settings import Settings
from engine.runs.tasks import puzzle_for
from skills.bank import Bank

_SAME = "so the result would be exactly that of no bank"


def check_prospects(settings: Settings, bank: Bank) -> None:
    """Refuses a run whose memory cannot matter, and warns of options that cannot."""
    rules = settings.rules
    if rules.memory == "bank" and not (settings.bank or settings.evolves):
        raise InputError(f"With no warm-up and no --bank nothing is learned, {_SAME}. Give one.")
    if problem := why_unread(settings, bank):
        # A run that learned nothing is one of its method's repeats: leaving it out would flatter.
        learned_nothing = not bank.entries or (bank.author == "evolver" and not bank.skills)
        if not (settings.evolves or learned_nothing):
            raise InputError(problem)
        logging.getLogger(__name__).warning(problem.replace(_SAME, "so it starts from nothing"))
    for warning in _idle_options(settings):
        logging.getLogger(__name__).warning(warning)


def why_unread(settings: Settings, bank: Bank) -> str:
    """Why the Actor would get nothing from the bank that the run is given, if it would not."""
    if not settings.bank:
        return ""
    tasks = (puzzle_for(settings, seed) for seed in settings.seeds[:20])
    memories = [from_bank(settings, bank, task) for task in tasks]
    if not any(memory.retrieved for memory in memories):
        return (
            f"The Retriever would give no entry of {settings.bank}, {_SAME}. "
            "Give a bank with entries that are not muted, and --top-skills above 0."
        )
    offers = [offer for memory in memories for offer in memory.offers]
    names = {shape.name for shape in puzzle_for(settings, settings.seeds[0]).scene.objects}
    if settings.model == BUILTIN and not any(o.recipe.get("anchor") in names for o in offers):
        return (
            f"The built-in agent reads only recipes, and {settings.bank} gives it none for "
            f"{settings.level}, {_SAME}. Give --model a language model, or give a skill a recipe."
        )
    return ""


def _idle_options(settings: Settings) -> Iterator[str]:
    if settings.interventions and settings.model == BUILTIN:
        yield "Only a language model calls the what-if tool, so --interventions changes nothing."
    if settings.rules.memory == "bank" and not settings.top_skills:
        yield "With --top-skills 0 the Actor is given no skill."
    one_round = len(settings.seeds) <= settings.round_size and not settings.test_seeds
    if one_round and settings.evolves and not (settings.warmup_seeds or settings.bank):
        yield "All seeds are in the first round, so none is played with a bank. Give more --seeds."
